"""Which workloads can have a capacity, and how a rate is offered to them."""

import pytest

from benchmarks.capacity_model import Queue, one_server, plan_of, simulate
from flipbench.core.errors import BadInput
from flipbench.core.fio.pacing import offered_iops
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.capacity import at_rate
from flipbench.core.planning.extent import extent
from flipbench.core.planning.ramps import ramps_apart


@pytest.mark.parametrize(
    ("keys", "place", "fix"),
    [
        ({"capacity": "2ms"}, "capacity", "Write one bound"),
        ({"capacity": None}, "capacity", "Write one bound"),
        ({"capacity": {"p99": "< 2"}}, "capacity.p99", "no unit"),
        ({"capacity": {"p99": "> 2ms"}}, "capacity.p99", "upper bound"),
        ({"capacity": {"iops": "< 2000"}}, "capacity.iops", "upper bound on a latency"),
        ({"capacity": {"write.p99": "< 2ms"}}, "capacity", "does not write"),
        ({"total_rate_iops": 1600}, "capacity", "chooses its own rates"),
        ({"runtime": "none"}, "capacity", "runtime"),
        ({"metric": "p99"}, "metric", "Remove metric"),
        ({"expect": {"iops": ">= 100"}}, "expect.iops", "capacity"),
        ({"jobs": [{"bs": "4k"}, {"bs": "8k"}]}, "jobs", "different jobs"),
    ],
)
def test_a_capacity_that_cannot_be_found_is_refused_with_its_place_and_its_fix(keys, place, fix):
    with pytest.raises(BadInput) as refusal:
        plan_of(1, **keys)
    where, message, _ = refusal.value.problems[0]
    assert (where, fix in message) == (f"workloads[0].{place}", True)


def test_a_rate_is_shared_among_clients_jobs_and_directions():
    (job,) = at_rate(plan_of(1, rw="randrw", rwmixread=70, bs="8k").workloads[0].cells[0], 2, 3200).jobs
    assert (offered_iops(job), job["rate_process"]) == (pytest.approx([70, 30]), "poisson")


def test_a_long_ramp_runs_apart_as_it_does_for_any_job_with_a_rate():
    assert [ramps_apart(plan_of(1, ramp_time=ramp).workloads[0]) for ramp in ("5s", "10s")] == [False, True]


def test_jobs_that_sync_get_no_random_gaps_since_those_crash_fio():
    (job,) = at_rate(plan_of(1, rw="randwrite", iodepth=1, fsync=1).workloads[0].cells[0], 1, 1600).jobs
    assert (offered_iops(job), "rate_process" in job) == ([0, 100], False)


def test_the_worst_case_of_a_plan_covers_storage_that_keeps_slowing_and_is_searched_again():
    plan = plan_of(1)
    queues = [Queue(one_server(500), speed_at=lambda trial, every=every: 0.4 ** (trial // every)) for every in (12, 15)]
    most = max(len(simulate(plan, seed, [queue])[1].blocks) for queue in queues for seed in range(2))
    assert 14 + 24 < most <= extent(plan, TimeCase.WORST).trials
