import pytest

from flipbench.core.errors import BadInput
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.orders import command_orders
from tests.planned import planned

REMOTE = {"target": {"kind": "nfs", "server": "nas.example.com", "export": "/bench"}}


def jobs(plan, arm=0):
    return [workload.cells[arm].jobs[0] for workload in plan.workloads]


def test_lists_multiply_out_and_name_their_results_whatever_the_order_of_keys():
    keys = {"iodepth": [1, 8], "bs": ["4k", "1m"], "rw": "randread"}
    for workload in (keys, dict(reversed(keys.items()))):
        assert [(w.name, w.metric) for w in planned(workloads=[workload]).workloads] == [
            ("randread-4k-iodepth1", "iops"),
            ("randread-4k-iodepth8", "iops"),
            ("randread-1m-iodepth1", "bandwidth"),
            ("randread-1m-iodepth8", "bandwidth"),
        ]


def test_entries_that_would_share_a_name_are_told_apart():
    plan = planned(workloads=[{"rw": "read", "numjobs": 1}, {"rw": "read", "numjobs": 4}])
    assert [workload.name for workload in plan.workloads] == ["read-4k-numjobs1", "read-4k-numjobs4"]


def test_later_wins_from_trial_to_arm():
    plan = planned(
        trial={"runtime": "3s"},
        fio={"size": "8m", "iodepth": 2, "fsync": 1},
        workloads=[{"preset": "crystaldiskmark", "size": ["1g", "2g"]}],
        arms=["a", {"name": "b", "fio": {"iodepth": 4}}],
    )
    assert [workload.name for workload in plan.workloads[:2]] == ["SEQ1MQ8T1-read-size1g", "SEQ1MQ8T1-read-size2g"]
    assert len(plan.workloads) == 16
    assert jobs(plan)[0].items() >= {"runtime": "60s", "fsync": 1, "iodepth": 8, "size": "1g"}.items()
    assert jobs(plan, arm=1)[0]["iodepth"] == 4
    random_write = plan.cell("RND4KQ1T1-write-size1g", "a")
    assert (random_write.pause_seconds, random_write.ramp_seconds) == (30, 5)


@pytest.mark.parametrize(
    ("preset", "count"),
    [("block-size-sweep", 10), ("mix-sweep", 11), ("queue-depth-sweep", 8), ("ingest", 1), ("small-files", 2)],
)
def test_every_preset_plans(preset, count):
    assert len(planned(workloads=[{"preset": preset}]).workloads) == count


def test_a_list_multiplies_an_arm_and_baselines_match_value_for_value():
    arms = [{"name": "off", "fio": {"numjobs": [1, 4]}}, {"name": "on", "baseline": "off", "fio": {"numjobs": [1, 4]}}]
    assert [(arm.name, arm.baseline) for arm in planned(arms=arms).arms] == [
        ("off-1", None),
        ("off-4", "off-1"),
        ("on-1", "off-1"),
        ("on-4", "off-4"),
    ]


def test_a_target_of_another_kind_replaces_the_studys_and_arms_share_clients_where_they_can():
    arms = [{"name": "nas", "clients": {"count": [1, 3]}}, {"name": "disk", "target": {"kind": "ebs", "size": "100g"}}]
    plan = planned(**REMOTE, arms=arms)
    assert [(plan.target_of(arm).kind, arm.fleet, arm.clients) for arm in plan.arms] == [
        ("nfs", 0, 1),
        ("nfs", 0, 3),
        ("ebs", 0, 1),
    ]
    assert plan.rig.fleets[0].size == 3


@pytest.mark.parametrize(
    ("platform", "depths", "engine"),
    [("linux", [1], "psync"), ("linux", [1, 8], "libaio"), ("darwin", [8], "posixaio"), ("windows", [1], "windowsaio")],
)
def test_the_engine_follows_the_platform_and_is_the_same_in_every_arm(platform, depths, engine):
    plan = planned(platform, arms=[{"name": "q", "fio": {"iodepth": depths}}])
    assert {cell.jobs[0]["ioengine"] for cell in plan.workloads[0].cells} == {engine}


def test_a_working_set_and_a_total_rate_are_shared_over_jobs_and_clients():
    workload = {"rw": "randrw", "rwmixread": 75, "numjobs": 4, "working_set": "8g", "total_rate_iops": 8000}
    (job,) = jobs(planned(**REMOTE, clients={"count": 2}, workloads=[workload]))
    assert (job["size"], job["rate_iops"]) == ("1g", "750,250")


def test_workloads_share_files_but_pure_reads_never_use_one_that_is_written():
    workloads = [{"rw": ["read", "randread"], "size": "4m", "numjobs": 2}, {"rw": ["write", "randrw"], "size": "8m"}]
    plan = planned(workloads=workloads)
    assert [(pool.name, pool.job_bytes) for pool in plan.file_sets[0].pools] == [
        ("set0-read", [4 << 20] * 2),
        ("set0-write", [8 << 20]),
    ]
    orders = command_orders(plan, [Block(kind="counted", phase=0, arm=0, workloads=[0, 1, 2, 3])], "00002", 0)
    assert [order.needs for order in orders] == [["set0-read"]] * 2 + [["set0-write"]] * 2
    assert [order.writes for order in orders] == [[]] * 2 + [["set0-write.*"]] * 2
    assert len({order.seed for order in orders}) == 4


def test_only_the_default_most_rounds_is_lowered_to_fit_a_limit():
    big = {**REMOTE, "clients": {"count": 100}, "workloads": [{"preset": "block-size-sweep"}]}
    plan = planned(**big)
    assert (plan.max_rounds, "20,000" in plan.notices[0]) == (10, True)
    with pytest.raises(BadInput, match=r"stop\.max_rounds: .*limit of 20,000"):
        planned(**big, stop={"max_rounds": 16})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"arms": [{"name": "x", "fio": {"numjobs": [*range(1, 18)]}}]}, r"arms\[0\]: .*limit of 16 arms"),
        ({"workloads": [{"numjobs": [*range(1, 99)], "iodepth": [*range(1, 99)]}]}, "limit of 500 workloads"),
        ({**REMOTE, "clients": {"count": 101}}, r"clients\.count: .*1 to 100"),
        ({**REMOTE, "stop": {"rounds": 4000}}, "limit of 250 on AWS"),
        ({"workloads": [{}, {}]}, r"workloads\[1\]: Duplicate workload"),
        ({"workloads": [{"size": "4k", "bs": "1m"}]}, r"workloads\[0\]\.size: .*Raise size"),
        ({"workloads": [{"rw": "read", "files": "fresh"}]}, r"workloads\[0\]\.files: "),
        ({"workloads": [{"size": "1g", "working_set": "2g"}]}, "already sets this"),
        ({"workloads": [{"expect": {"p99": "< 2"}}]}, r"expect\.p99: .*no unit"),
        ({"workloads": [{"preset": "crystal-disk-mark"}]}, "Did you mean 'crystaldiskmark'"),
        ({"arms": ["a", {"name": "b", "fio": {"bs": 100}}]}, r"arms\[1\]\.fio\.bs: Direct I/O"),
        ({"arms": ["a", {"name": "b", "baseline": "c"}]}, r"arms\[1\]\.baseline: No single arm"),
        ({"arms": ["a", {"name": "b", "target": {"pth": "/x"}}]}, r"arms\[1\]\.target\.pth: .*'path'"),
        ({"arms": ["a", {"name": "b", "settings": {"nfs.nconect": 2}}]}, r"arms\[1\]\.settings\..*'nfs\.nconnect'"),
        ({"arms": ["a", {"name": "b", "target": REMOTE["target"]}]}, r"arms\[0\]: .*Add `clients`"),
        ({"settings": {"ontap.smb_encryption": True}}, "needs a target of kind fsx-ontap or ontap"),
        ({"stop": {"margin": 5}}, r"stop\.margin: .*like 5%"),
        ({"stop": {"max_time": 0}}, r"stop\.max_time: .*like 2h"),
        ({"format": 2}, "Upgrade"),
    ],
)
def test_a_study_that_cannot_run_is_refused_with_its_place_and_the_fix(keys, message):
    with pytest.raises(BadInput, match=message):
        planned(**keys)


def test_a_mixed_total_rate_adds_up_to_what_was_asked():
    (job,) = jobs(planned(workloads=[{"rw": "randrw", "rwmixread": 70, "total_rate_iops": 1000}]))
    assert job["rate_iops"] == "700,300"


@pytest.mark.parametrize(
    ("fio", "place", "said"),
    [
        ({"numjobs": [1, 64], "total_rate_iops": 100}, "total_rate_iops", "64 jobs would offer 128"),
        ({"rate_iops": "12,500"}, "rate_iops", "Write 12500"),
        ({"rw": "randrw", "rate_iops": "2,500"}, "rate_iops", "Write 2500"),
        ({"bssplit": "0/100", "working_set": "1g"}, "bssplit", "zero"),
        ({"bsrange": "0-0", "nrfiles": 2}, "bsrange", "zero"),
        ({"bssplit": "4k/80:8k/80"}, "bssplit", "more than 100"),
        ({"rw": "randread", "nrfiles": 8, "openfiles": 2}, "openfiles", "only 2 of the 8 files"),
        ({"rw": "randrw", "nrfiles": 8, "file_service_type": "sequential"}, "file_service_type", "first file"),
        ({"offset": 100}, "offset", "multiple of 512"),
        ({"runtime": ["1s", None]}, "runtime", "a word or a number"),
    ],
)
def test_what_fio_would_not_do_as_meant_is_refused_at_its_place(fio, place, said):
    with pytest.raises(BadInput, match=said) as refusal:
        planned(arms=[{"name": "a", "fio": fio}])
    assert refusal.value.problems[0].place == f"arms[0].fio.{place}"


def test_a_metric_on_one_of_several_jobs_is_refused_rather_than_ignored():
    with pytest.raises(BadInput, match="share one metric"):
        planned(workloads=[{"jobs": [{"metric": "p99"}, {"rw": "write"}]}])
