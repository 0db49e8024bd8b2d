"""Experiments that people published, as their figures. What they did not publish is said to be made up."""

import pytest

from flipbench.core.units import MIB
from tests.core.diagnosis.cases import FSX, HUGE, LARGE, SMB, Ran, codes, diagnosed, fsx_facts, message, only

GP3 = {"kind": "ebs", "type": "gp3", "size": "100g"}
EFS = {"kind": "efs", "throughput_mode": "bursting"}


def sixteen_writers(target, bs, iops, latency_ms, **server):
    workload = {"rw": "randwrite", "bs": bs, "numjobs": 16, "size": "1g"}
    return only(Ran(iops, latency_ms * 1000, server), workload, target=target, client=LARGE)


@pytest.mark.parametrize(
    ("target", "bs", "iops", "latency_ms", "limit", "share"),
    [
        (GP3, "16k", 3048, 5.25, "volume-iops", 1.016),
        (GP3, "64k", 1987, 8.05, "volume-throughput", 0.994),
        (EFS, "16k", 1560, 10.25, "latency-bound", None),
        (EFS, "64k", 1614, 9.91, "efs-throughput", 1.009),
    ],
)
def test_the_four_ebs_and_efs_limits_are_named(target, bs, iops, latency_ms, limit, share):
    found = sixteen_writers(target, bs, iops, latency_ms).limit
    assert (found.name, found.share_used) == (limit, share and pytest.approx(share, abs=0.001))


def test_latency_bound_shows_its_arithmetic():
    assert "16 in flight ÷ 10.2 ms is 1,561 IOPS" in sixteen_writers(EFS, "16k", 1560, 10.25).limit.evidence


def test_efs_at_its_burst_gives_the_baseline_and_how_long_the_credits_last():
    server = {"permitted_bytes_per_second": 100 * MIB, "burst_credit_bytes": 2.1 * 1024**4, "write_iops": 1614}
    said = message(sixteen_writers(EFS, "64k", 1614, 9.91, **server), "bursting")
    assert "above the 1 MiB/s" in said
    assert "about 6 h 7 min more" in said


@pytest.mark.parametrize(("iops", "limit"), [(2700, "unknown"), (2000, "latency-bound"), (9000, "unknown")])
def test_a_volume_short_of_its_iops_or_far_past_them_is_not_said_to_be_at_them(iops, limit):
    assert sixteen_writers(GP3, "4k", iops, 16 / iops * 1000).limit.name == limit


SMB_MIBPS = {
    "randwrite-4k": (6471 / 256, 6216 / 256),
    "randwrite-16k": (5335 / 64, 5130 / 64),
    "randwrite-64k": (133, 132),
    "randwrite-256k": (143, 142),
    "randwrite-1m": (144, 145),
    "randread-64k": (529, 415),
    "randread-256k": (566, 566),
    "randread-1m": (571, 568),
}


@pytest.fixture(scope="module")
def smb():
    def ran(workload, arm, _):
        kib = {"4k": 4, "16k": 16, "64k": 64, "256k": 256, "1m": 1024}[workload.split("-")[1]]
        return SMB_MIBPS[workload][arm == "on"] * 1024 / kib

    workloads = [dict(zip(("rw", "bs"), name.split("-"), strict=True)) | {"numjobs": 4} for name in SMB_MIBPS]
    keys = {"target": SMB, "arms": ["off", "on"], "workloads": workloads, "diagnose": {"rounds": 0}}
    return diagnosed(ran, facts=fsx_facts(), client=LARGE, **keys)


def test_the_smb_cells_that_were_level_on_both_sides_are_capped_and_no_others(smb):
    capped = {c.workload for c in smb.comparisons if "capped" in codes(c)}
    assert capped == {"randwrite-64k", "randwrite-256k", "randwrite-1m", "randread-256k", "randread-1m"}


def test_large_smb_writes_met_the_throughput_capacity_and_large_reads_a_limit_that_is_not_guessed(smb):
    limits = {m.workload: m.limit.name for m in smb.measurements if m.arm == "off"}
    assert [limits[name] for name in ("randwrite-1m", "randread-1m", "randwrite-4k")] == [
        "throughput-capacity",
        "unknown",
        "unknown",
    ]


def test_the_smb_reads_fit_the_cache_and_the_writes_are_not_said_to(smb):
    cached = {c.workload for c in smb.comparisons if "fits-in-cache" in codes(c)}
    assert cached == {name for name in SMB_MIBPS if name.startswith("randread")}
    assert "4 GiB fits in the file server's cache of 16 GB" in message(smb, "fits-in-cache")


def test_large_smb_reads_were_a_burst_on_both_the_client_and_the_server(smb):
    said = message(smb.measurements[-1], "bursting")
    assert "143 MiB/s that the file server's network sustains" in said
    assert "93.1 MiB/s that the client's network sustains" in said


@pytest.mark.parametrize(("connections", "limit"), [(1, "single-flow"), (4, "unknown")])
def test_that_read_rate_is_the_single_flow_cap_only_on_one_connection(connections, limit):
    keys = {"target": SMB, "facts": fsx_facts(), "client": LARGE, "connection": {"smb.connections": connections}}
    assert only(571, {"rw": "randread", "bs": "1m", "numjobs": 4}, **keys).limit.name == limit


@pytest.mark.parametrize(("ssd_percent", "limit"), [(99, "ssd-iops"), (85, "unknown"), (50, "latency-bound")])
def test_cloud_write_met_the_provisioned_ssd_iops_while_the_file_server_had_room(ssd_percent, limit):
    # The CPU and the client's IOPS are made up.
    server = {"ssd_iops_percent": ssd_percent, "disk_iops_percent": 16, "disk_write_iops": 3000, "pool_write_iops": 100}
    ran = Ran(2000, server=server | {"cpu_percent": 40, "write_iops": 2000})
    result = diagnosed(
        lambda *_: ran,
        target=FSX,
        facts=fsx_facts(512),
        client=HUGE,
        workloads=[{"rw": "randwrite", "bs": "4k", "numjobs": 64, "size": "64m"}],
    )
    assert [m.limit.name for m in result.measurements] == [limit, limit]
    assert codes(result.comparisons[0]) == ({"capped"} if limit == "ssd-iops" else set())


def test_signing_saturated_one_core_and_only_that_arm_is_client_bound():
    def ran(_, arm, __):
        mibps, cores = {"plain": (875, [0.45, 0.3, 0.2, 0.2]), "signed": (250, [0.05, 1.0, 0.1, 0.05])}[arm]
        return Ran(mibps * 16, load={"cpu_busy_shares": cores}, more={"job_cpu_share": 0.05})

    result = diagnosed(
        ran,
        target={"kind": "smb", "server": "files.example.com", "share": "bench", "smb_secret": "flipbench/smb"},
        clients={"os": "windows"},
        connection={"filesystem": "smb"},
        arms=["plain", "signed"],
        workloads=[{"rw": "read", "bs": "64k", "iodepth": 16, "size": "40g"}],
    )
    assert [(m.limit.name, codes(m)) for m in result.measurements] == [
        ("unknown", set()),
        ("client-cpu", {"client-bound"}),
    ]
    assert codes(result.comparisons[0]) == {"client-bound"}
    assert message(result.comparisons[0], "client-bound").startswith("Under 'signed': ")
