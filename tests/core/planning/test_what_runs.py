"""A plan's names, metrics, pacing and notices follow what its arms really run."""

import re

import pytest

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.jobs import render
from flipbench.core.planning.blocks import Block, TimeCase, soaking_blocks, trial_seconds
from flipbench.core.planning.files import hook_on_same_files, place_jobs
from flipbench.core.pricing.likely import likely_extent
from tests.planned import planned


def arms(*options):
    return [{"name": f"arm{number}", "fio": fio} for number, fio in enumerate(options)]


@pytest.mark.parametrize(
    ("options", "name", "metric", "bs"),
    [
        (({}, {}), "read-4k", "iops", "4k"),
        (({"bs": "1m"}, {"bs": "1m", "numjobs": 2}), "read-1m", "bandwidth", "1m"),
        (({"bs": "4k"}, {"bs": "8k"}), "read", "bandwidth", None),
        (({}, {"bssplit": "4k/50:8k/50"}), "read", "bandwidth", None),
        (({}, {"rw": "randread"}), "4k", "iops", "4k"),
        (({}, {"rw": "randread", "bs": "8k"}), "workload", "bandwidth", None),
    ],
)
def test_a_name_and_the_default_metric_hold_for_every_arm(options, name, metric, bs):
    (workload,) = planned(arms=arms(*options)).workloads
    assert (workload.name, workload.metric, workload.fio.get("bs")) == (name, metric, bs)


@pytest.mark.parametrize(
    ("workload", "message"),
    [
        ({"rw": "write", "metric": "read.p99"}, "does not read"),
        ({"expect": {"write.iops": "> 5"}}, "does not write"),
        ({"rw": "write", "sync": "dsync", "metric": "sync.p99"}, "only the syncs of `fsync`"),
        ({"rw": "write", "fsync": 1, "iodepth": 4, "metric": "sync.p99"}, "psync or io_uring"),
        ({"metric": "p98"}, "p95, p99, p99.9, p99.99. Put read., write. or sync."),
    ],
)
def test_a_metric_that_a_workload_cannot_have_is_refused(workload, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        planned(workloads=[workload])


def processes(plan):
    return [cell.jobs[0].get("rate_process") for cell in plan.workloads[0].cells]


def test_every_arm_gets_random_gaps_if_one_has_several_paced_jobs():
    paced = [{"total_rate_iops": 160}]
    assert processes(planned(workloads=paced, arms=arms({}, {"numjobs": 16}))) == ["poisson", "poisson"]
    assert processes(planned(workloads=paced)) == [None, None]


def rates_in_job_file(plan):
    text = render(job.options for job in place_jobs(plan.workloads[0].cells[0], 0))
    return [sum(map(units.parse_size, rate.split(","))) for rate in re.findall(r"^rate=(.+)", text, re.MULTILINE)]


def test_jobs_that_ask_for_an_even_pace_keep_it_and_get_a_notice():
    plan = planned(workloads=[{"rate": "1m", "rate_process": "linear", "numjobs": 4}])
    assert rates_in_job_file(plan) == [2**20]
    assert plan.notices[0].startswith("Jobs with an even rate fire together")


@pytest.mark.parametrize(
    "workload",
    [
        {"rate": "400k", "bssplit": "4k/50:8k/50"},
        {"rate_iops": 100, "rw": "write", "fdatasync": 1},
        {"rate_iops": ",100", "rw": "randrw"},
    ],
)
def test_jobs_that_fio_cannot_pace_at_random_get_different_rates_with_the_same_total(workload):
    plan = planned(workloads=[workload | {"numjobs": 4}])
    rates = rates_in_job_file(plan)
    assert processes(plan) == [None, None]
    assert (len(set(rates)), sum(rates)) == (4, pytest.approx(4 * 409_600, abs=4))
    assert rates == pytest.approx([409_600] * 4, rel=0.1)


def test_poisson_is_refused_where_it_crashes_fio():
    with pytest.raises(BadInput, match="fio crashes at a sync"):
        planned(workloads=[{"rw": "write", "fsync": 1, "rate_iops": 10, "rate_process": "poisson"}])


def test_a_random_rate_in_bytes_is_shared_out_in_whole_blocks():
    """fio would round each job's 6.25 blocks a second down to 6."""
    cell = planned(workloads=[{"bs": "1m", "numjobs": 16, "total_rate": "100m"}]).workloads[0].cells[0]
    rates = re.findall(r"^rate=(\d+)", render(job.options for job in place_jobs(cell, 0)), re.MULTILINE)
    assert sorted(int(rate) / 2**20 for rate in rates) == [6] * 12 + [7] * 4


def test_a_preset_that_overrides_the_trial_says_so_unless_the_workload_settles_it():
    def notices(**workload):
        return planned(trial={"runtime": "2s"}, workloads=[{"preset": "crystaldiskmark"} | workload]).notices

    assert notices()[0].startswith("The preset crystaldiskmark sets runtime to 60s, in place of trial.runtime.")
    assert notices(runtime="2s") == []


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ({"trial": {"runtime": None}}, "trial.runtime"),
        ({"workloads": [{"runtime": None}]}, "workloads[0].runtime"),
        ({"fio": {"runtime": None}}, "fio.runtime"),
    ],
)
def test_an_empty_runtime_is_explained(keys, place):
    assert planned(**keys).notices[0].startswith(f"{place} is empty, which is read as `none`")
    assert planned(trial={"runtime": "none"}).notices == []


def test_a_latency_that_cannot_include_a_closing_sync_says_so():
    closing = {"rw": "write", "fsync_on_close": 1}
    assert planned(workloads=[closing]).notices == []
    (notice,) = planned(workloads=[closing | {"expect": {"p99": "< 1ms"}}]).notices
    assert notice.startswith("fio does not time the opening and closing of files")


def test_targets_take_turns_in_a_soak_so_that_none_rests_for_longer_than_in_a_round():
    arms = [{"name": name, "target": {"kind": "directory", "path": f"/{name}"}} for name in "ab"]
    soaks = soaking_blocks(planned(arms=arms, trial={"soak": "11m"}), 0)
    assert [(block.arm, block.runtime_seconds) for block in soaks] == [(0, 15), (1, 15)] * 44


def test_the_time_of_a_trial_that_ends_with_its_bytes_counts_its_syncs():
    """On storage with writes of 2 ms and syncs of 4 ms, such a trial took 22 s."""
    plan = planned(
        workloads=[{"rw": "write", "bs": 2300, "size": "8m", "fdatasync": 1, "direct": 0, "runtime": "none"}]
    )
    block = Block(kind="counted", phase=0, arm=0, workloads=[0])
    assert 1 < trial_seconds(plan, block, 0, TimeCase.BEST) < 22 < trial_seconds(plan, block, 0, TimeCase.WORST)
    likely = likely_extent(plan)
    assert 22 / 3 < likely.seconds / likely.trials < 22 * 3


@pytest.mark.parametrize(
    ("stated", "file_sets", "doubted"), [(None, 1, "hook.size"), (False, 1, None), (True, 2, None)]
)
def test_each_value_of_a_hook_that_changes_storage_has_its_own_files(stated, file_sets, doubted):
    hooks = {"size": {"get": "true", "set": "true", "changes_storage": stated}}
    plan = planned(hooks=hooks, arms=[{"name": "record", "settings": {"hook.size": ["128k", "16k"]}}])
    assert (len(plan.file_sets), hook_on_same_files(plan, 0, 1, 0)) == (file_sets, doubted)


@pytest.mark.parametrize("targets", [2, 16])
def test_a_soak_on_aws_ends_with_short_turns_and_leaves_room_for_the_rounds(targets):
    arms = [{"name": f"v{n}", "target": {"kind": "ebs", "size": f"{100 + n}g"}} for n in range(targets)]
    plan = planned(arms=arms, target=None, clients={}, trial={"soak": "30m"})
    turns = [block.runtime_seconds for block in soaking_blocks(plan, 0) if block.arm == 0]
    assert (sum(turns), turns[-2:]) == (pytest.approx(1800, abs=0.1), [30, 15])


def test_a_job_sleeps_where_it_would_spin_since_fio_can_hang_there():
    plan = planned(workloads=[{"thinktime": "1ms", "thinktime_spin": "10us"}])
    job_file = render(plan.workloads[0].cells[0].jobs)
    assert ("thinktime=" in job_file, "thinktime_spin" in job_file) == (True, False)
    assert [notice.split()[0] for notice in plan.notices] == ["thinktime_spin"]
