"""Limits that CloudWatch shows no share of. The loads at 6,144 MBps were measured by others; the rest are made up."""

import pytest

from flipbench.core.plugins.storage import StorageUse
from flipbench.core.plugins.target_registry import parse_target
from flipbench.core.pricing.tariff import Tariff
from tests.core.diagnosis.cases import FSX, HUGE, SMB, Ran, fsx_facts, only

IDLE = {"cpu_percent": 35, "ssd_iops_percent": 20, "write_iops": 1}
C5N_9XLARGE = {"network_baseline_gbps": 50, "network_peak_gbps": 50}
DEEP = {"bs": "1m", "numjobs": 16, "iodepth": 32, "size": "1g"}


def system(mbps, deployment_type, ssd_gib=16_384, region="ap-northeast-1", pairs=1, **capacities):
    facts = fsx_facts(mbps, region, deployment_type, pairs)
    facts.capacities |= {"ssd_gib": ssd_gib, "ssd_iops": 3 * ssd_gib} | capacities
    return facts


def limit_of(rw, mibps, facts, server=IDLE, target=FSX, connection=None, **workload):
    keys = {"target": target, "facts": facts, "client": C5N_9XLARGE, "connection": connection or {"nfs.nconnect": 16}}
    return only(Ran(mibps, server=server), DEEP | {"rw": rw} | workload, **keys).limit


MEASURED = system(6144, "SINGLE_AZ_2", 4096, ssd_iops=200_000)


@pytest.mark.parametrize(
    ("rw", "mibps", "keys", "limit"),
    [
        ("write", 2047, {}, "write-ceiling"),
        ("write", 2047, {"server": {}}, "write-ceiling"),
        ("read", 592, {"connection": {"nfs.nconnect": 1}}, "single-flow"),
        ("read", 574, {"target": SMB, "connection": {"smb.connections": 1}}, "single-flow"),
        ("read", 500, {"target": {"kind": "efs"}, "facts": None, "server": {}}, "efs-client-throughput"),
    ],
)
def test_loads_that_were_measured_on_real_systems_have_their_limit_named(rw, mibps, keys, limit):
    assert limit_of(rw, mibps, **{"facts": MEASURED} | keys).name == limit


@pytest.mark.parametrize(
    ("facts", "ceiling"),
    [
        (system(2048, "SINGLE_AZ_1"), 750),
        (system(2048, "MULTI_AZ_1"), 1300),
        (system(2048, "SINGLE_AZ_1", region="us-east-1"), 1000),
        (system(4096, "MULTI_AZ_1", region="us-east-1"), 1800),
        (system(12288, "SINGLE_AZ_3"), 4500),
        (system(6144, "SINGLE_AZ_2", pairs=2, volume_pairs=1), 2048),
        (system(6144, "SINGLE_AZ_2", pairs=2, volume_pairs=2), 4096),
    ],
)
def test_the_write_ceiling_goes_by_generation_region_and_the_pairs_under_the_volume(facts, ceiling):
    names = [limit_of("write", mibps, facts).name for mibps in (ceiling, 0.85 * ceiling, ceiling / 2)]
    assert names == ["write-ceiling", "unknown", "latency-bound"]


def test_buffered_writes_meet_the_ceiling_as_the_server_counted_them():
    server = IDLE | {"write_bytes_per_second": 2047 * 2**20}
    assert limit_of("write", 2047, MEASURED, server, direct=0).name == "write-ceiling"


@pytest.mark.parametrize(
    ("from_disk", "ssd_iops", "limit"),
    [(765e6, 3072, "ssd-throughput"), (50e6, 3072, "latency-bound"), (1200e6, 50_000, "latency-bound")],
)
def test_a_small_ssd_tier_holds_back_reads_that_reach_it(from_disk, ssd_iops, limit):
    facts = system(3072, "SINGLE_AZ_2", 1024, ssd_iops=ssd_iops)
    assert limit_of("read", 1200, facts, IDLE | {"disk_read_bytes_per_second": from_disk}).name == limit


def test_the_third_generation_has_its_own_network_and_the_seconds_prices():
    at_the_burst = IDLE | {"network_percent": 100 * 2500 / 521}
    assert limit_of("read", 2380, system(384, "SINGLE_AZ_3"), at_the_burst).name == "server-network"
    target = parse_target(FSX)
    prices = Tariff(None, target.price_items())
    second, third = (target.storage_model(system(384, f"MULTI_AZ_{n}", 1024), StorageUse()) for n in (2, 3))
    assert third.monthly_usd(1, prices) == second.monthly_usd(1, prices) == 384 * 2.5 + 1024 * 0.25


@pytest.mark.parametrize("facts", [system(6144, "SINGLE_AZ_4"), system(6144, "SINGLE_AZ_2", pairs=4)])
def test_no_limit_is_ruled_out_for_a_newer_generation_or_a_volume_on_unknown_pairs(facts):
    assert limit_of("write", 2047, facts).name == "unknown"


@pytest.mark.parametrize("server", [{}, {"io_limit_percent": 10, "write_iops": 50_000}])
def test_efs_elastic_is_held_at_its_quota_of_writes(server):
    workload = {"rw": "randwrite", "bs": "4k", "numjobs": 16, "iodepth": 16}
    found = only(Ran(50_000, server=server), workload, target={"kind": "efs"}, client=HUGE).limit
    assert (found.name, "50,000 writes a second" in found.evidence) == ("efs-iops", True)
