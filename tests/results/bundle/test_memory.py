"""A bundle's evidence takes little memory for each trial, and says the same as its files."""

import tracemalloc
from collections import Counter

from benchmarks.synthetic_bundle import write_bundle
from flipbench.core.formats.compact import PackedHistogram


def test_a_packed_histogram_adds_up_as_a_counter_does():
    packed, counter = PackedHistogram(), Counter()
    for more in ({17_112_760_320: 1, 5: 2**40}, {}, {7: 3, 5: 1}):
        packed.update(more)
        counter.update(more)
    assert (dict(packed), packed.total(), 6 in packed, 10**12 in packed) == (counter, counter.total(), False, False)


def test_twenty_thousand_trials_would_take_under_200_mb(tmp_path):
    sizes = [f"{4 * number}k" for number in range(1, 6)]
    keys = {"arms": [*"abcdefgh"], "workloads": [{"rw": "randread", "bs": sizes}], "stop": {"rounds": 6}}
    bundle = write_bundle(tmp_path, keys, bins=300)
    tracemalloc.start()
    evidence = bundle.evidence()
    used_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    trials = [trial for block in evidence.blocks for trial in block.trials]
    assert used_bytes / len(trials) * 20_000 < 200e6
    assert [trial.readings for trial in trials] == [t.readings for block in bundle.blocks() for t in block.trials]
