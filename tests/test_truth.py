"""Drawn studies, run with real fio on the test storage. `make bench ONLY=truth` runs many more."""

import pytest

from benchmarks import truth

pytestmark = [pytest.mark.system, pytest.mark.alone]
# Between them, these draw syncs, queues, block sizes, and rates that are and are not reached.
SEEDS = (0, 1, 2, 5, 7, 8, 10, 12)


def test_drawn_studies_say_nothing_that_the_truth_contradicts(tmp_path, storage_shim):
    outcomes = list(truth.run_all(SEEDS, True, tmp_path, storage_shim))

    assert {o.study.seed: o.wrong + o.missed_intervals for o in outcomes if o.wrong or o.missed_intervals} == {}
    # `undecided` is never wrong, so it must not be all that they say.
    assert {"worse", "met", "missed"} <= {verdict for outcome in outcomes for verdict in outcome.verdicts}
