"""Short trials on separate storage stay apart, wherever the order of a round puts them."""

from itertools import pairwise

from benchmarks.replay import Trace, replay, steady
from flipbench.core.planning.looks import ROUND_SPACING_SECONDS
from tests.planned import planned


def test_each_workloads_own_trials_are_a_round_apart_where_several_fill_the_round():
    arms = [{"name": name, "target": {"path": f"/missing/{name}"}} for name in "ab"]
    workloads = [{"rw": "randread", "numjobs": [1, 2, 3, 4, 5]}]
    plan = planned(arms=arms, workloads=workloads, trial={"runtime": "auto", "sustain": "0s"}, stop={"rounds": 6})

    blocks = replay(plan, 1, Trace.white(0.01), steady(0)(), separate=True).blocks

    for workload in plan.workloads:
        starts = [t.started_at for b in blocks for t in b.trials if (t.workload, t.arm) == (workload.name, "a")]
        assert len(starts) == 6
        assert min(later - earlier for earlier, later in pairwise(starts)) > 0.75 * ROUND_SPACING_SECONDS
