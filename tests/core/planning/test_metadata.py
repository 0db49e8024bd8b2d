import pytest

from flipbench.core.errors import BadInput
from flipbench.core.planning import blocks
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.orders import command_orders
from flipbench.results.outlook import build_outlook
from tests.planned import planned

METADATA = {"preset": "metadata"}


def test_only_stat_is_timed_and_only_create_starts_with_empty_folders():
    plan = planned(workloads=[METADATA | {"numjobs": 2, "nrfiles": 7, "runtime": "9s"}], fio={"fsync": 1, "bs": "1m"})
    orders = command_orders(plan, [Block(kind="counted", phase=0, arm=0, workloads=[0, 1, 2])], "00001", 0)

    assert [order.folders for order in orders] == [{"metadata.0": n, "metadata.1": n} for n in (0, 7, 7)]
    assert ["runtime=9s" in order.job for order in orders] == [False, True, False]
    assert not any("fsync" in order.job or "bs=1m" in order.job for order in orders)


def test_a_soak_does_not_delete_files_twice():
    plan = planned(workloads=[METADATA], trial={"soak": "30s"})
    orders = command_orders(plan, blocks.soaking_blocks(plan, 0), "00001", 0)
    assert ["time_based" in order.job for order in orders] == [False, True, False]


def test_several_clients_start_after_their_files_can_have_been_made():
    plan = planned(workloads=[METADATA], target={"kind": "efs"}, clients={"count": 3})
    parts = blocks.split(plan, Block(kind="counted", phase=0, arm=0, workloads=[0, 1, 2]))
    assert [command_orders(plan, [part], "00001", 0)[0].start_at for part in parts] == [0, 20, 20]


def test_efs_meters_each_file_that_is_created_and_deleted_as_4_kib(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    workload = {"ioengine": "filecreate", "numjobs": 4, "nrfiles": 65_536}
    plan = planned(arms=["a"], workloads=[workload], target={"kind": "efs"}, clients={"count": 2}, stop={"rounds": 3})
    (line,) = (line for line in build_outlook(plan, None).cost_lines if "Elastic" in line.item)
    # Each client's files make 1 GiB: written twice, and read once as fio looks them up.
    assert line.usd.min == pytest.approx(2 * 3 * (2 * 0.06 + 0.03), rel=0.2)


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"arms": ["a", {"name": "b", "fio": {"fsync": 1}}]}, "fsync.*changes nothing in 'create'"),
        ({"arms": ["a", {"name": "b", "fio": {"ioengine": "libaio"}}]}, "other work than its create"),
        ({"workloads": [METADATA | {"bs": ["4k", "8k"]}]}, "bs.*changes nothing"),
        ({"workloads": [METADATA | {"rate_iops": 100}]}, "as fast as they can"),
        ({"workloads": [METADATA | {"metric": "bandwidth"}]}, "moves no data"),
        ({"workloads": [METADATA | {"expect": {"read.p99": "< 1ms"}}]}, "moves no data"),
        ({"workloads": [METADATA | {"numjobs": 100, "nrfiles": 100_000}]}, "Keep to 500,000 files"),
        ({"workloads": [METADATA | {"capacity": "peak"}]}, "cannot be offered at a rate"),
        ({"workloads": [{"metric": "ops"}]}, "Use iops"),
    ],
)
def test_what_would_not_act_as_it_reads_is_refused(keys, problem):
    with pytest.raises(BadInput, match=problem):
        planned(**{"workloads": [METADATA]} | keys)


def test_one_engine_alone_is_named_for_its_operation_and_has_the_presets_files():
    (workload,) = planned(workloads=[{"ioengine": "filestat", "expect": {"ops": ">= 1,500 ops/s"}}]).workloads
    assert (workload.name, workload.fio["nrfiles"], workload.bounds[0].limit) == ("stat", 2000, 1500)


def test_the_plan_warns_of_cached_stats_and_of_too_few_files_for_a_percentile(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    arms = ["cached", {"name": "uncached", "settings": {"nfs.actimeo": 0}}]
    plan = planned(arms=arms, workloads=[METADATA | {"metric": "p99.99"}], target={"kind": "efs"})
    assert [finding.message for finding in build_outlook(plan, None).findings] == [
        "create, delete: A trial has about 8,000 I/Os at most, and p99.99 needs 50,000.",
        "stat under cached: The client's cache is likely to answer its stats.",
    ]
