"""Which workloads can have a capacity, and how a rate is offered to them."""

import configparser

import pytest

from benchmarks.capacity_model import Queue, one_server, plan_of, simulate
from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.pacing import offered_iops
from flipbench.core.planning.blocks import Block, TimeCase
from flipbench.core.planning.capacity import at_rate
from flipbench.core.planning.extent import extent
from flipbench.core.planning.job_count import JobCount
from flipbench.core.planning.orders import command_orders
from flipbench.core.planning.ramps import ramps_apart
from flipbench.core.planning.size_limits import MAX_OUTPUT_UNITS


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


def sections(jobs, **keys):
    """Returns by name the sections of a paced trial's job file, in which two planned jobs have become that many."""
    plan = plan_of(1, **{"numjobs": 2, "size": "1m"} | keys)
    block = Block(kind="search", phase=0, arm=0, workloads=[0], rates={0: 1000}, job_counts={0: jobs})
    parser = configparser.ConfigParser(default_section="global", interpolation=None)
    parser.read_string(command_orders(plan, [block], "command", 0)[0].job)
    return {name: dict(parser[name]) for name in parser.sections()}


@pytest.mark.parametrize("rw", ["randread", "read"])
def test_added_jobs_share_out_the_planned_files_and_the_rate(rw):
    jobs, blocks = sections(14, rw=rw).values(), []
    for job in jobs:
        start, size = int(job["offset"]), int(job["size"])
        blocks += [(job["filename_format"], offset) for offset in range(start, start + size, 4096)]
    assert set(blocks) == {(f"set0-read.{n}.$filenum", offset) for n in (0, 1) for offset in range(0, 2**20, 4096)}
    assert len(blocks) < 1.02 * len(set(blocks))
    assert (sum(offered_iops(job)[0] for job in jobs), {job["iodepth"] for job in jobs}) == (1000, {"1"})


def test_added_jobs_keep_a_skewed_jobs_whole_file_and_its_one_hot_spot():
    jobs = sections(14, random_distribution="zipf:1.2").values()
    assert {(job["size"], job["random_distribution"]) for job in jobs} == {("1m", "zipf:1.2:0.6180")}


def test_added_jobs_on_fresh_files_take_no_more_space():
    jobs = sections(14, rw="write", files="fresh").values()
    assert len({job["filename_format"] for job in jobs}) == 2 * 14
    assert 3.8 * 2**20 < sum(int(job["size"]) for job in jobs) <= 4 * 2**20


@pytest.mark.parametrize(("ramp", "apart"), [("5s", None), ("60s", "55s")])
def test_the_ramps_of_paced_jobs_end_one_by_one_and_their_trials_together(ramp, apart):
    found = sections(10, ramp_time=ramp)
    jobs = [job for name, job in found.items() if name.startswith("job")]
    ramps, runtimes = ([units.parse_seconds(job[key]) for job in jobs] for key in ("ramp_time", "runtime"))
    assert ramps == [5 - number / 4 for number in range(10)]
    assert {sum(pair) for pair in zip(ramps, runtimes, strict=True)} == {20}
    assert found.get("ramp0", {}).get("runtime") == apart


def test_added_jobs_keep_within_the_limits_on_jobs_memory_and_output():
    def most(study_keys=None, **keys):
        plan = plan_of(1, study_keys, **keys)
        return JobCount.of(plan, plan.workloads[0], 0).for_rate(1e8, 0.001)

    assert (most(), most(bs="4m")) == (1024, 128)
    assert 4000 < most({"target": {"kind": "efs"}, "clients": {"count": 20}}) < MAX_OUTPUT_UNITS / 4


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, None),
        ({"ramp_time": "0s"}, "no verdict on a capacity under about 4"),
        ({"capacity": {"p99.9": "< 2ms"}}, "under about 333 IOPS"),
        ({"rw": "read", "nrfiles": 4, "numjobs": 1}, "cannot be given enough jobs"),
        ({"numjobs": 256, "rw": "randrw", "rwmixread": 95}, "under about 5,120 IOPS"),
    ],
)
def test_a_plan_says_which_capacities_its_trials_cannot_judge(keys, said):
    notices = [notice for notice in plan_of(1, **keys).notices if notice.startswith("'oltp'")]
    assert [said in notice for notice in notices] == [True] * bool(said)


def test_a_plan_says_which_rate_would_fill_fresh_files():
    assert "fresh files above 12,233 IOPS" in " ".join(
        plan_of(1, numjobs=1, rw="write", files="fresh", size="1g").notices
    )
