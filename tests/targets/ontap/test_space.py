from datetime import UTC, datetime

import pytest

from flipbench.core.errors import BadInput
from flipbench.core.planning.build import make_plan
from flipbench.core.units import GIB, TIB
from flipbench.results.outlook import build_outlook
from tests.doubles.aws import Refusal
from tests.ontap_bench import BY_ADDRESS, NFS, study_of

pytest_plugins = ["tests.ontap_bench"]
SCRATCH = NFS | {"scratch": True}


class SsdMetrics:
    """CloudWatch, with the two series of an SSD tier. Inexact dimensions find nothing."""

    service = "cloudwatch"

    def __init__(self, size_bytes=None, used_bytes=None):
        self.values = {"StorageCapacity": size_bytes, "StorageUsed": used_bytes}

    def GetMetricData(self, request):
        results = []
        for query in request["MetricDataQueries"]:
            metric = query["MetricStat"]["Metric"]
            exact = {place["Name"] for place in metric["Dimensions"]} == {"FileSystemId", "StorageTier", "DataType"}
            value = self.values.get(metric["MetricName"]) if exact else None
            points = {"Timestamps": [], "Values": []}
            if value is not None:
                points = {"Timestamps": [datetime.now(UTC)], "Values": [float(value)]}
            results.append({"Id": query["Id"], "StatusCode": "Complete"} | points)
        return {"MetricDataResults": results}


class NoPrices:
    service = "pricing"

    def GetProducts(self, request):
        raise Refusal("AccessDeniedException")


def sized(target, size, *settings, **keys):
    workloads = [{"rw": "read", "bs": "64k", "size": size, "ioengine": "psync", "direct": 0}]
    stop = {"rounds": 1, "max_cost_usd": 10_000}
    return study_of(target, *(settings or [{}]), workloads=workloads, stop=stop, **keys)


def warnings_of(bench, study):
    bench.aws.add(NoPrices())
    findings = build_outlook(make_plan(study), bench.aws.client).findings
    return [finding.message for finding in findings if finding.code == "storage-filling"]


def test_plan_refuses_more_than_a_scratch_volume_holds_counting_every_client(bench):
    bench.fsx.ssd_gib = 65_536
    assert warnings_of(bench, sized(SCRATCH, "1t", clients={"count": 4})) == []
    with pytest.raises(BadInput, match=r"need 32(\.0*)? TiB, and a scratch volume holds 4(\.0*)? TiB"):
        warnings_of(bench, sized(SCRATCH, "1t", clients={"count": 32}))


def test_plan_warns_past_80_percent_of_the_ssd_and_refuses_what_cannot_fit(bench):
    bench.aws.add(SsdMetrics(1000 * GIB, 600 * GIB))
    assert warnings_of(bench, sized(NFS, "190g")) == []
    [warning] = warnings_of(bench, sized(NFS, "250g"))
    assert "85% full" in warning
    with pytest.raises(BadInput, match=r"SSD tier of fs-\w+ \(aggr1\) has 400 GiB free"):
        warnings_of(bench, sized(NFS, "401g"))


def test_without_metrics_the_provisioned_size_of_the_volumes_own_ha_pair_counts(bench):
    bench.fsx.ha_pairs, bench.fsx.ssd_gib, bench.fsx.deployment_type = 2, 2048, "SINGLE_AZ_2"
    assert "at least 88% full" in warnings_of(bench, sized(NFS, "900g"))[0]
    with pytest.raises(BadInput, match="Too little space"):
        warnings_of(bench, sized(NFS, "1100g"))


def test_the_scratch_volumes_of_all_arms_share_the_ssd(bench):
    arms = ({"ontap.tiering_policy": policy} for policy in ("none", "auto"))
    with pytest.raises(BadInput, match="SSD tier"):
        warnings_of(bench, sized(SCRATCH, "600g", *arms))


def test_files_that_are_tiered_at_once_may_be_larger_than_the_ssd(bench):
    [warning] = warnings_of(bench, sized(SCRATCH, "2t", {"ontap.cloud_write": True}))
    assert "if tiering falls behind" in warning


def test_plan_warns_that_snapshots_keep_the_files_unless_the_volume_is_scratch(bench):
    bench.ontap.volumes["vol1"]["snapshot_policy"]["name"] = "default"
    assert "snapshot policy `default`" in warnings_of(bench, sized(NFS, "1g"))[0]
    assert warnings_of(bench, sized(SCRATCH, "1g")) == []


@pytest.mark.parametrize("target", [NFS, SCRATCH, BY_ADDRESS, NFS | {"admin_secret": None}])
def test_a_study_that_finds_the_ssd_full_launches_no_client(bench, target):
    bench.put_secret()
    if target["admin_secret"]:
        bench.ontap.aggregate["space"]["block_storage"]["used"] = TIB - 100_000
    else:
        bench.aws.add(SsdMetrics(TIB, TIB - 100_000))
    record = bench.run(sized(target, "256k")).record
    assert (record.status, bench.clients.launched, list(bench.ontap.volumes)) == ("failed", False, ["vol1"])
    assert "Too little space" in record.cause


def test_the_result_says_that_the_ssd_was_nearly_full_and_that_snapshots_keep_the_files(bench):
    bench.put_secret()
    bench.ontap.aggregate["space"]["block_storage"]["used"] = round(0.9 * TIB)
    bench.ontap.volumes["vol1"]["snapshot_policy"]["name"] = "default"
    result = bench.run(sized(BY_ADDRESS, "256k")).bundle.result()
    snapshots, ssd = (finding.message for finding in result.findings if finding.code == "storage-filling")
    assert (result.status, "snapshot" in snapshots, "90% full" in ssd) == ("completed", True, True)
