from pathlib import Path

import pytest

from flipbench.core.formats.prices import Prices
from flipbench.core.study.document import read_document
from flipbench.results.report.sentences import headline
from tests.core.diagnosis.cases import (
    FSX,
    HUGE,
    START,
    Ran,
    diagnosed,
    evidence_of,
    fsx_facts,
    only,
    result_of,
    series_of,
)

GP2_AND_GP3 = [("gp2", "100g"), ("gp3", "200g")]


def lines(result):
    return {line.item: line.usd for line in result.cost.lines}


@pytest.mark.parametrize(
    ("target", "usd"),
    [
        ({"kind": "ebs"}, 8),
        ({"kind": "ebs", "iops": 10_000, "throughput": 500}, 8 + 35 + 15),
        ({"kind": "ebs", "type": "gp2", "volumes": 3}, 30),
        ({"kind": "ebs", "type": "io2", "iops": 100_000}, 12.5 + 2080 + 1456 + 36_000 * 0.03185),
        ({"kind": "efs", "throughput_mode": "bursting"}, 0.3),
        ({"kind": "efs", "provisioned_mibps": 100}, 0.3 + 6 * (100 - 50 / 1024)),
        # 10,000 writes of 4 KiB a second are metered as 32 KiB each: about 66 USD an hour.
        ({"kind": "efs"}, 0.3 + 730 * 65.91797),
        (FSX, 128 * 0.72 + 1024 * 0.125),
        ({"kind": "nfs", "server": "10.0.0.5", "export": "/data"}, None),
    ],
)
def test_a_month_at_the_measured_load(target, usd):
    found = only(10_000, {"rw": "randwrite"}, target=target, clients={}, facts=fsx_facts() if target is FSX else None)
    assert found.monthly_usd == (usd and pytest.approx(usd, abs=0.01))


def test_clients_are_in_the_monthly_price_only_where_arms_differ_in_them():
    arms = [{"clients": {"instance_type": ["m6i.large", "m6i.xlarge"]}}]
    result = diagnosed(lambda *_: 1000, target={"kind": "ebs"}, arms=arms)
    assert [m.monthly_usd for m in result.measurements] == pytest.approx([8 + 70.08, 8 + 140.16])


def test_the_arms_that_meet_the_expectations_are_ranked_by_price():
    study = read_document((Path(__file__).parents[3] / "examples/cheapest-storage.yaml").read_bytes()).data
    del study["workloads"][0]["capacity"]
    study["workloads"][0] |= {"total_rate_iops": 10_300, "expect": {"iops": ">= 10000", "p99": "< 2ms"}}
    ran = {"gp3-3000": Ran(3000, 10_600), "efs": Ran(10_300, 2700)}
    result = diagnosed(lambda _, arm, __: ran.get(arm, Ran(10_300, 800)), client=HUGE, **study | {"target": {}})
    assert [(c.arm, c.monthly_usd) for c in result.ranking] == [("gp3-striped", 8), ("gp3-11000", 48), ("io2", 727.5)]


def test_new_fsx_sizes_are_ranked_by_price_without_the_one_that_only_bursts():
    study = read_document((Path(__file__).parents[3] / "examples/which-fsx-size.yaml").read_bytes()).data
    del study["workloads"][1], study["settings"]
    result = diagnosed(lambda *_: 240, client=HUGE, **study)
    assert [choice.arm for choice in result.ranking] == ["fsx-256", "fsx-512", "fsx-384"]


@pytest.mark.parametrize(("expected_iops", "ranked"), [(2000, ["gp3"]), (300, ["gp2", "gp3"])])
def test_an_arm_that_needs_burst_credits_for_the_expected_rate_is_not_ranked(expected_iops, ranked):
    arms = [{"name": kind, "target": {"kind": "ebs", "type": kind, "size": size}} for kind, size in GP2_AND_GP3]
    workloads = [{"iodepth": 32, "expect": {"iops": f">= {expected_iops}"}}]
    result = diagnosed(lambda *_: 3000, client=HUGE, target={}, arms=arms, workloads=workloads)
    assert [choice.arm for choice in result.ranking] == ranked
    assert ("'gp2' needs burst credits" in " ".join(headline(result))) == ("gp2" not in ranked)


@pytest.mark.parametrize(
    ("load", "latency", "ranked"),
    [
        ({"total_rate_iops": 3000}, "< 1s", ["gp3"]),
        # At the 300 IOPS that gp2 sustains, these 32 I/Os in flight would take 107 ms.
        ({}, "< 20ms", ["gp3"]),
        ({}, "< 1s", ["gp2", "gp3"]),
    ],
)
def test_an_arm_that_needs_burst_credits_for_the_expected_latency_is_not_ranked(load, latency, ranked):
    arms = [{"name": kind, "target": {"kind": "ebs", "type": kind, "size": size}} for kind, size in GP2_AND_GP3]
    workloads = [{"iodepth": 32, "expect": {"iops": ">= 300", "latency": latency}} | load]
    result = diagnosed(lambda *_: Ran(3000, 10_667), client=HUGE, target={}, arms=arms, workloads=workloads)
    assert [choice.arm for choice in result.ranking] == ranked


def test_storage_that_charges_for_each_io_is_priced_at_the_rate_expected():
    found = only(10_000, {"rw": "randwrite", "expect": {"iops": ">= 100"}}, target={"kind": "efs"}, clients={})
    assert found.monthly_usd == pytest.approx(0.3 + 730 * 0.6591797, abs=0.01)


def test_the_bill_uses_the_bundles_prices_and_the_time_that_the_clients_ran():
    evidence = evidence_of(lambda *_: 1000, target={"kind": "ebs", "size": "730g"}, clients={"count": 2})
    item = "client/c7i.large/linux"
    evidence.inventory.prices = Prices(region="ap-northeast-1", usd={item: 0.5}, listed=[item])
    evidence.inventory.torn_down_at = START + 1800
    result = result_of(evidence)
    assert [*lines(result).values()][:2] == [0.5, 0.096]
    assert result.cost.usd == pytest.approx(sum(lines(result).values()))
    assert result.cost.prices.startswith("Prices are from the Price List API for ap-northeast-1; those of ebs/gp3/gib")


@pytest.mark.parametrize(
    ("zone", "deployment_type", "gib"),
    [("b", "SINGLE_AZ_1", 8 * 20 + 1), ("a", "SINGLE_AZ_1", 0), ("b", "MULTI_AZ_1", 0)],
)
def test_traffic_between_zones_is_billed_with_ramps_and_preparation(zone, deployment_type, gib):
    keys = {"clients": {"subnet": "subnet-01234567"}, "workloads": [{"bs": "1m"}], "diagnose": {"rounds": 0}}
    result = diagnosed(lambda *_: 1024, target=FSX, facts=fsx_facts(deployment_type=deployment_type), zone=zone, **keys)
    assert lines(result).get("Traffic between zones", 0) == pytest.approx(0.02 * gib)


def test_a_raised_capacity_is_billed_until_the_study_has_put_it_back():
    target, arms = FSX | {"accept_slow_changes": True}, [{"settings": {"fsx.throughput_capacity": [128, 512]}}]
    evidence = evidence_of(lambda *_: 1000, target=target, facts=fsx_facts(), arms=arms)
    raised_at = max(trial.ended_at for block in evidence.blocks if block.phase == 0 for trial in block.trials)
    assert lines(result_of(evidence, raised_at + 7.3 * 3600))["FSx capacity changes"] == pytest.approx(2.7648)


def test_pool_requests_are_cloudwatchs_count_where_it_has_one():
    keys = {"workloads": [{"rw": "write", "bs": "4m", "files": "fresh"}], "diagnose": {"rounds": 0}}
    evidence = evidence_of(
        lambda *_: 100, target=FSX, facts=fsx_facts(), settings={"ontap.tiering_policy": "all"}, **keys
    )
    assert lines(result_of(evidence))["Capacity pool requests"] == pytest.approx(16 * 0.0054)
    evidence.server.series = [series_of("pool_write_iops", {START: 1000})]
    assert lines(result_of(evidence))["Capacity pool requests"] == pytest.approx(60 * 0.005)


def test_a_local_study_has_no_cost():
    result = diagnosed(lambda *_: 1000)
    assert (result.cost, result.ranking, result.measurements[0].monthly_usd) == (None, [], None)


@pytest.mark.parametrize(
    ("policy", "settings", "usd"),
    [("all", {}, 16 * 0.0054), ("auto", {}, 0), ("all", {"ontap.tiering_policy": "none"}, 0)],
)
def test_a_volume_that_tiers_already_is_billed_its_pool_requests(policy, settings, usd):
    facts = fsx_facts()
    facts.resources["tiering_policy"] = policy
    keys = {"workloads": [{"rw": "write", "bs": "4m", "files": "fresh"}], "diagnose": {"rounds": 0}}
    result = diagnosed(lambda *_: 100, target=FSX, facts=facts, settings=settings, **keys)
    assert lines(result).get("Capacity pool requests", 0) == pytest.approx(usd)


def on_elastic_efs(engine, ran):
    workload = {"ioengine": engine, "numjobs": 4, "nrfiles": 65_536, "runtime": "16s"}
    return diagnosed(lambda *_: ran, arms=["a"], workloads=[workload], target={"kind": "efs"}, clients={"count": 2})


# In each of the four rounds, each of the two clients has 1 GiB of files at 4 KiB: created, looked up and deleted.
HANDLING_USD = 4 * 2 * (0.06 + 0.03 + 0.06)


@pytest.mark.parametrize(("engine", "stats_gib"), [("filecreate", 0), ("filedelete", 0), ("filestat", 4)])
def test_efs_bills_every_create_stat_and_delete_of_a_trial(engine, stats_gib):
    result = on_elastic_efs(engine, Ran(16_384, 1000))
    assert lines(result)["EFS Elastic throughput"] == pytest.approx(HANDLING_USD + stats_gib * 0.03)
    usd_per_gib = 0.03 if stats_gib else 0.06
    assert result.measurements[0].monthly_usd == pytest.approx(730 * 3600 / 16 * usd_per_gib, rel=0.001)


def test_efs_does_not_bill_the_stats_that_the_clients_cache_answered():
    result = on_elastic_efs("filestat", Ran(4_000_000, 2))
    assert lines(result)["EFS Elastic throughput"] == pytest.approx(HANDLING_USD, abs=0.01)
    assert result.measurements[0].monthly_usd < 200


@pytest.mark.parametrize(
    ("target", "arm"),
    [
        ({"kind": "s3-mountpoint"}, {"settings": {"mountpoint.write_part_size": ["16m", "32m", "64m"]}}),
        ({"kind": "efs"}, {"clients": {"subnet": ["subnet-0000000a", "subnet-0000000b"]}}),
    ],
)
def test_an_arm_is_priced_for_its_own_files_and_not_for_the_other_arms_copies(target, arm):
    keys = {"target": target, "workloads": [{"bs": "1m", "size": "50g"}]}
    alone, among = (diagnosed(lambda *_: 1, arms=arms, **keys).measurements[0] for arms in (["a"], [arm]))
    assert among.monthly_usd == alone.monthly_usd
