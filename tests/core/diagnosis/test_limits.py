import pytest

from flipbench.core.units import MIB
from tests.core.diagnosis.cases import HUGE, LARGE, Ran, codes, diagnosed, message, only

NFS = {"target": {"kind": "nfs", "server": "10.0.0.5", "export": "/data"}, "clients": {}}


def ebs(ran, workload=None, client=HUGE, clients=None, **target):
    workload = {"rw": "randwrite", "numjobs": 16} | (workload or {})
    keys = {"target": {"kind": "ebs"} | target, "clients": clients or {}, "diagnose": {"rounds": 1}}
    return only(ran, workload, client=client, **keys)


@pytest.mark.parametrize(
    ("iops", "keys"),
    [
        (12_000, {"volumes": 4}),
        (3000, {"volumes": 2, "raid": 1}),
        (6000, {"volumes": 4, "raid": 10}),
        (15_000, {"clients": {"count": 5}}),
        (750, {"throughput": 750, "workload": {"bs": "1m"}}),
    ],
)
def test_volume_iops_count_volumes_mirrors_clients_and_split_blocks(iops, keys):
    limit = ebs(iops, **keys).limit
    assert (limit.name, limit.share_used) == ("volume-iops", pytest.approx(1))


def test_parity_and_buffered_writes_are_judged_only_by_what_the_volumes_counted():
    counted = {"write_iops": 6000, "read_iops": 6000, "write_bytes_per_second": 24e6}
    assert ebs(12_000, volumes=4, raid=5).limit.name == "unknown"
    assert ebs(3000, {"direct": 0}).limit.name == "unknown"
    assert ebs(Ran(3000, server=counted), volumes=4, raid=5).limit.name == "volume-iops"


def test_gp2_at_its_burst_says_its_baseline_and_when_the_credits_end():
    found = ebs(Ran(3000, server={"burst_balance_percent": 50, "write_iops": 3000}), type="gp2", size="100g")
    assert found.limit.name == "volume-iops"
    assert "above the 300 IOPS" in message(found, "bursting")
    assert "about 17 min more" in message(found, "bursting")


def test_a_small_client_is_the_limit_of_a_fast_volume_once_its_credits_are_gone():
    def at_baseline(**server):
        return ebs(Ran(3600, server={"write_iops": 3600} | server), client=LARGE, iops=16_000)

    spent = at_baseline(client_ebs_iops_balance_percent=0)
    assert (spent.limit.name, codes(spent)) == ("client-ebs", {"client-bound"})
    assert at_baseline(client_ebs_iops_balance_percent=99).limit.name == "latency-bound"
    assert "about the baseline of the client's EBS IOPS" in at_baseline().limit.evidence


@pytest.mark.parametrize(
    ("mibps", "held_packets", "limit"),
    [(1450, 0, "client-network"), (93, 90_000, "client-network"), (93, 12, "unknown"), (700, 90_000, "unknown")],
)
def test_the_clients_network_is_the_limit_at_its_peak_or_when_ena_holds_it_at_its_baseline(mibps, held_packets, limit):
    load = {
        "network_received_bytes": mibps * MIB * 15,
        "allowances_exceeded": {"bw_in_allowance_exceeded": held_packets},
    }
    assert only(Ran(mibps, load=load), {"bs": "1m", "numjobs": 8}, client=LARGE, **NFS).limit.name == limit


def test_efs_counts_reads_as_a_third_and_caps_each_client():
    def efs(mibps, provisioned):
        target = {"kind": "efs", "provisioned_mibps": provisioned}
        return only(mibps, {"bs": "1m", "numjobs": 8}, target=target, client=HUGE).limit.name

    assert [efs(300, 100), efs(100, 100), efs(500, 1000)] == [
        "efs-throughput",
        "latency-bound",
        "efs-client-throughput",
    ]


def test_a_local_limit_is_unknown_until_another_depth_shows_it():
    iops = {1: 5000, 4: 19_000, 16: 40_000, 64: 41_000}
    workloads = [{"rw": "randread", "iodepth": [*iops]}]
    result = diagnosed(lambda name, *_: iops[int(name.rpartition("iodepth")[2])], workloads=workloads)
    assert [m.limit.name for m in result.measurements[::2]] == ["latency-bound", "latency-bound", "unknown", "unknown"]
    assert ["capped" in codes(c) for c in result.comparisons] == [False, False, True, True]
    assert "limits are not known" in only(5000, {"rw": "randread"}).limit.evidence


def test_arms_at_different_limits_of_one_name_are_not_capped():
    arms = [{"name": "a"}, {"name": "b", "target": {"iops": 6000}}]
    keys = {"target": {"kind": "ebs"}, "client": HUGE, "arms": arms, "workloads": [{"rw": "randread", "numjobs": 16}]}
    result = diagnosed(lambda _, arm, __: {"a": 3000, "b": 6000}[arm], **keys)
    assert [m.limit.name for m in result.measurements] == ["volume-iops"] * 2
    assert "capped" not in codes(result.comparisons[0])


@pytest.mark.parametrize(
    ("cores", "fio_share", "limit", "found"),
    [
        ([0.99, 0.1], 0.98, "client-cpu", {"client-bound"}),
        ([0.55, 0.5], 0.99, "client-cpu", {"client-bound"}),
        ([0.85, 0.1], 0.8, "unknown", set()),
        ([1.0, 0.2], 0.1, "unknown", set()),
        ([1.0, 1.0], 0.1, "unknown", {"client-bound"}),
    ],
)
def test_a_busy_core_on_this_machine_is_the_limit_only_if_it_is_busy_with_fio(cores, fio_share, limit, found):
    measurement = only(Ran(9000, load={"cpu_busy_shares": cores}, more={"job_cpu_share": fio_share}), {})
    assert (measurement.limit.name, codes(measurement)) == (limit, found)


@pytest.mark.parametrize(("tls", "limit"), [(False, "single-flow"), (True, "latency-bound")])
def test_one_connection_to_the_tls_proxy_of_efs_is_no_single_flow(tls, limit):
    keys = {"target": {"kind": "efs", "tls": tls}, "client": HUGE, "connection": {"nfs.nconnect": 1}}
    assert only(600, {"bs": "1m", "numjobs": 8}, **keys).limit.name == limit


def test_a_load_is_latency_bound_only_if_the_clients_limits_are_known_too():
    ran = Ran(1000, server={"write_iops": 1000})
    assert ebs(ran).limit.name == "latency-bound"
    limit = ebs(ran, client={}).limit
    assert (limit.name, "client's own limits are not known" in limit.evidence) == ("unknown", True)


@pytest.mark.parametrize("mount", [{"nfs.nconnect": 1}, {"dialect": "3.1.1"}])
@pytest.mark.parametrize(
    ("cores", "fio_share", "limit", "said"),
    [
        ([1.0, 0.2], 0.1, "unknown", "One core of the client was busy"),
        ([1.0, 1.0], 0.1, "unknown", "Every core of the client was busy"),
        ([1.0, 0.2], 0.98, "client-cpu", "The core of fio's busiest job"),
        ([0.8, 0.2], 0.1, "unknown", ""),
    ],
)
def test_a_busy_core_beside_a_network_mount_may_be_another_programs(mount, cores, fio_share, limit, said):
    ran = Ran(9000, load={"cpu_busy_shares": cores}, more={"job_cpu_share": fio_share})
    measurement = only(ran, {}, connection=mount)
    assert (measurement.limit.name, codes(measurement)) == (limit, {"client-bound"} if said else set())
    assert said in measurement.limit.evidence
