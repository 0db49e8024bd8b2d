import pytest

from flipbench.core.analysis import verdicts
from flipbench.core.decision.tally import Tally
from flipbench.core.errors import BadInput
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import extent
from flipbench.core.planning.orders import command_orders
from flipbench.core.planning.size_limits import MAX_FIO_RUNS, MAX_REMOTE_BLOCKS
from flipbench.core.planning.stages import Stage
from flipbench.core.study.model import Study
from tests.planned import LOCAL, planned

AUTO = {"trial": {"runtime": "auto"}}
NAS = {"target": {"kind": "nfs", "server": "nas.example.com", "export": "/bench"}, "clients": {"count": 1}}
FLIPPED = {"arms": ["a", {"name": "b", "settings": {"nfs.nconnect": 4}}]}


def shortest(**keys):
    return planned(**AUTO | keys).workloads[0].short_trials[0]


def test_auto_is_read_in_any_case_and_wherever_a_runtime_goes_and_is_stored_as_typed():
    assert '"runtime": "auto"' in Study.parse(LOCAL | {"trial": {"runtime": " Auto"}}).as_json()
    plan = planned(workloads=[{"name": "own", "runtime": "auto"}, {"name": "usual"}])
    assert [(w.auto, w.cells[0].runtime_seconds) for w in plan.workloads] == [(True, 15), (False, 15)]
    with pytest.raises(BadInput, match="`auto` and `none` will do"):
        planned(trial={"runtime": "atuo"})


def test_short_rounds_fill_half_the_time_of_the_full_length_ones_unless_rounds_are_stated():
    assert shortest().max_rounds == 418
    assert (shortest(stop={"max_rounds": 10}).max_rounds, shortest(stop={"rounds": 3}).max_rounds) == (10, 3)


def test_a_trial_is_never_shorter_than_the_wait_around_it():
    assert shortest(trial={"runtime": "auto", "pause": "2s"}).timing.runtime_seconds == 2
    assert shortest(**NAS | {"clients": {"count": 2}}).timing.runtime_seconds == 4
    assert shortest(**NAS | FLIPPED, workloads=[{"bs": ["4k", "8k", "16k"]}]).timing.runtime_seconds == 2


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"arms": ["only"]}, "spread over time"),
        ({"workloads": [{"expect": {"iops": ">= 100"}}]}, "spread over time"),
        ({"trial": {"runtime": "auto", "pause": "30s"}}, "time between trials"),
        ({"arms": ["a", {"name": "b", "fio": {"ramp_time": "1s"}}]}, "different ramps"),
        (NAS | {"clients": {"count": 2}, "workloads": [{"rw": "write", "direct": 0}]}, "out of step"),
    ],
)
def test_a_workload_that_short_trials_do_not_suit_keeps_its_full_length_and_says_why(keys, reason):
    plan = planned(**AUTO | keys)
    chosen = verdicts.auto_runtime(plan, Tally.of(plan), 0)
    assert (chosen.runtime_seconds, reason in chosen.reason) == (15, True)


@pytest.mark.parametrize("keys", [NAS | FLIPPED, NAS | {"clients": {"count": 20}}, {"arms": list("abcdefgh")}])
def test_short_rounds_are_cut_to_the_limits_on_blocks_and_fio_runs(keys):
    plan = planned(**AUTO | keys, workloads=[{"size": [f"{n}m" for n in range(1, 11)]}])
    most = extent(plan, TimeCase.WORST)
    assert plan.workloads[0].short_trials[0].max_rounds >= 16
    assert most.fio_runs <= MAX_FIO_RUNS
    assert most.blocks <= MAX_REMOTE_BLOCKS or not plan.rig.remote


def test_the_longest_estimate_allows_for_short_trials_that_give_way_to_full_length_ones():
    plan = planned(**AUTO, stop={"max_rounds": 100})
    short_then_full_seconds = 100 * 2 * ((3 + 6) + (5 + 15))
    assert extent(plan, TimeCase.WORST).seconds >= short_then_full_seconds


def test_the_shortest_estimate_allows_for_the_wait_before_several_windows_clients_start():
    target = {"kind": "smb", "server": "nas.example.com", "share": "bench", "smb_secret": "flipbench/smb-user"}
    arms = ["a", {"name": "b", "settings": {"smb.signing": True}}]
    plan = planned(target=target, clients={"os": "windows", "count": 2}, arms=arms, stop={"rounds": 50})
    assert extent(plan, TimeCase.BEST).seconds >= 100 * (75 + 20)


def test_a_short_trial_has_its_own_ramp_and_a_long_one_is_measured_in_its_second_half():
    plan = planned(**AUTO, workloads=[{"rw": "randread"}])
    short = Stage("counted", 0, {0: {0}}, timings={0: plan.workloads[0].first_timing}).one_round(plan)
    long = Stage("diagnose", 0, {0: {0}}, long=True).one_round(plan)
    short_order, long_order = command_orders(plan, short + long, "00002", 0)
    assert {"runtime=1s", "ramp_time=250ms"} <= set(short_order.job.split())
    assert {"runtime=10s", "ramp_time=10s"} <= set(long_order.job.split())


def test_the_ramp_of_a_paced_long_trial_is_a_job_of_its_own():
    plan = planned(workloads=[{"rw": "randread", "rate_iops": 100}])
    (order,) = command_orders(plan, Stage("diagnose", 0, {0: {0}}, long=True).one_round(plan), "00002", 0)
    assert ("[ramp" in order.job, "ramp_time" in order.job) == (True, False)


@pytest.mark.parametrize(
    ("keys", "seconds"),
    [
        ({}, 120),
        (AUTO, 20),
        ({"trial": {"runtime": "15s"}}, 0),
        ({"workloads": [{"runtime": "15s"}]}, 0),
        ({"fio": {"runtime": "15s"}}, 0),
        ({"workloads": [{"preset": "crystaldiskmark"}]}, 0),
        ({"trial": {"runtime": "15s", "sustain": "1m"}}, 60),
        ({"trial": {"sustain": "0s"}}, 0),
        ({"trial": {"runtime": "none", "sustain": "1m"}}, 0),
        ({"stop": {"time": "10m"}}, 75),
    ],
)
def test_the_long_trial_follows_from_how_the_runtime_was_given(keys, seconds):
    assert planned(**keys).workloads[0].sustain_seconds == seconds


def test_two_folders_are_separate_storage_unless_they_are_on_one_device(tmp_path):
    def timing(*paths):
        arms = [{"name": f"arm{n}", "target": {"path": str(path)}} for n, path in enumerate(paths)]
        return planned(**AUTO, arms=arms).workloads[0].first_timing

    for name in "ab":
        (tmp_path / name).mkdir()
    assert timing(tmp_path / "a", tmp_path / "b").runtime_seconds == 1
    assert timing(tmp_path / "a", "/dev") is None
