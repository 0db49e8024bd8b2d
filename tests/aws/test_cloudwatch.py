from datetime import UTC, datetime

import pytest

from flipbench.aws.cloudwatch import read_series
from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.plugins.target_registry import target_class
from tests.core.diagnosis.cases import START, fsx_facts
from tests.doubles.aws import Refusal

WHOLE = {"FileSystemId": "fs-0123456789abcdef0"}


def put(aws, namespace, dimensions, at=START, **metrics):
    named = [{"Name": name, "Value": value} for name, value in dimensions.items()]
    when = datetime.fromtimestamp(at, UTC)
    data = [{"MetricName": name, "Dimensions": named, "Timestamp": when, "Value": v} for name, v in metrics.items()]
    aws.client("cloudwatch").put_metric_data(Namespace=namespace, MetricData=data)


def read(aws, kind, facts):
    sources = target_class(kind).model_construct().metric_sources(facts)
    found = read_series(aws.client("cloudwatch"), 0, sources, START + 20, START + 600)
    return {series.name: {at - START: value for at, value in series.points.items()} for series in found}


def test_fsx_counts_become_rates_and_a_missing_minute_stays_missing(aws):
    for at in (START, START + 120):
        put(aws, "AWS/FSx", WHOLE, at, DataReadOperations=6000, DataReadOperationTime=3, CPUUtilization=40)
    put(aws, "AWS/FSx", WHOLE, START + 300, FileServerDiskIopsBalance=80)
    put(aws, "AWS/FSx", WHOLE | {"StorageTier": "SSD", "DataType": "All"}, StorageUsed=5e9)
    assert read(aws, "fsx-ontap", fsx_facts()) == {
        "cpu_percent": {0: 40, 120: 40},
        "read_iops": {0: 100, 120: 100},
        "read_latency_us": {0: pytest.approx(500), 120: pytest.approx(500)},
        "disk_iops_balance_percent": {300: 80},
        "ssd_used_bytes": {0: 5e9},
    }


def test_in_the_second_generation_the_busiest_server_and_aggregate_count(aws):
    put(aws, "AWS/FSx", WHOLE, CPUUtilization=28, DiskIopsUtilization=50)
    for number, percent in enumerate((10, 3, 96, 3), start=1):
        put(aws, "AWS/FSx", WHOLE | {"FileServer": f"FsxId0123456789abcdef0-0{number}"}, CPUUtilization=percent)
    put(aws, "AWS/FSx", WHOLE | {"Aggregate": "aggr2"}, DiskIopsUtilization=99)
    found = read(aws, "fsx-ontap", fsx_facts(3072, deployment_type="SINGLE_AZ_2", pairs=2))
    assert found == {"cpu_percent": {0: 96}, "ssd_iops_percent": {0: 99}}


def test_efs_operations_are_the_sample_counts_of_its_bytes(aws):
    for _ in range(3):
        put(aws, "AWS/EFS", WHOLE, DataWriteIOBytes=1200)
    found = read(aws, "efs", TargetFacts(resources={"file_system": WHOLE["FileSystemId"]}))
    assert found == {"write_iops": {0: 0.05}, "write_bytes_per_second": {0: 60}}


class Paged:
    """Keeps the limit on queries, and gives each query's two points on two pages."""

    service = "cloudwatch"

    def GetMetricData(self, request):
        if len(request["MetricDataQueries"]) > 500:
            raise Refusal("ValidationError")
        later = "NextToken" not in request
        point = {"Timestamps": [datetime.fromtimestamp(START + 60 * later, UTC)], "Values": [60.0]}
        results = [{"Id": query["Id"], **point} for query in request["MetricDataQueries"]]
        return {"MetricDataResults": results} | ({"NextToken": "more"} if later else {})


def test_the_volumes_of_a_hundred_clients_are_summed_over_batches_and_pages(aws):
    aws.add(Paged())
    found = read(aws, "ebs", TargetFacts(volumes={f"i-{n}": [f"vol-{n}a", f"vol-{n}b"] for n in range(100)}))
    assert found["write_iops"] == {0: 200, 60: 200}


@pytest.mark.parametrize("kind", ["ebs", "efs"])
def test_storage_that_was_never_created_is_not_asked_about(aws, kind):
    assert (read(aws, kind, TargetFacts()), aws.calls) == ({}, [])


def test_a_minute_that_one_of_several_volumes_skipped_is_missing_and_not_a_smaller_sum(aws):
    for volume, minutes in {"vol-1": (0, 1, 2), "vol-2": (0, 2)}.items():
        for minute in minutes:
            put(aws, "AWS/EBS", {"VolumeId": volume}, at=START + 60 * minute, VolumeReadOps=6000)

    found = read(aws, "ebs", TargetFacts(volumes={"i-1": ["vol-1", "vol-2"]}))

    assert found["read_iops"] == {0: 200, 120: 200}
