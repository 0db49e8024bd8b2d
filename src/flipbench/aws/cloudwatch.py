"""Reads a target's series from CloudWatch. All arithmetic is done here, none by metric math."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.formats.server_metrics import SERIES, Series

_QUERIES_PER_CALL = 500
Dimensions = dict[str, str]
Points = dict[int, float]


class Source(NamedTuple):
    """Where one series comes from. Counts become rates; several places become one by `combine`."""

    name: str
    namespace: str
    metric: str
    statistic: str
    places: list[Dimensions]
    combine: Callable[[list[float]], float] = sum
    period_seconds: int = 60


def read_series(cloudwatch: Any, target: int, kind: str, facts: TargetFacts, start: float, end: float) -> list[Series]:
    """The series that have any point. A target that was never created has none."""
    sources = [*_SOURCES[kind](facts)] if facts.volumes or "file_system" in facts.resources else []
    periods = {source.name: source.period_seconds for source in sources}
    found = _fetch(cloudwatch, sources, start, end)
    for side in ("read", "write"):
        busy, iops = found.pop(f"{side}_seconds", {}), found.get(f"{side}_iops", {})
        found[f"{side}_latency_us"] = {at: busy[at] / iops[at] * 1e6 for at in busy if iops.get(at)}
    return [
        Series(target=target, name=name, label=label, unit=unit, period_seconds=periods.get(name, 60), points=points)
        for name, (label, unit) in SERIES.items()
        if (points := found.get(name))
    ]


def _fetch(cloudwatch: Any, sources: list[Source], start: float, end: float) -> dict[str, Points]:
    asked = [(source, place) for source in sources for place in source.places]
    queries = [{"Id": f"q{number}", "MetricStat": _statistic(*pair)} for number, pair in enumerate(asked)]
    # Periods are counted from the start, which must therefore be one of the five-minute points.
    window = {
        "StartTime": datetime.fromtimestamp(start - start % 300, UTC),
        "EndTime": datetime.fromtimestamp(end, UTC),
    }
    found: list[Points] = [{} for _ in asked]
    for first in range(0, len(queries), _QUERIES_PER_CALL):
        batch = queries[first : first + _QUERIES_PER_CALL]
        for page in cloudwatch.get_paginator("get_metric_data").paginate(MetricDataQueries=batch, **window):
            for result in page["MetricDataResults"]:
                moments = (round(at.timestamp()) for at in result["Timestamps"])
                found[int(result["Id"][1:])].update(zip(moments, result["Values"], strict=True))
    by_source: dict[str, list[Points]] = defaultdict(list)
    for (source, _), points in zip(asked, found, strict=True):
        by_source[source.name].append(points)
    return {source.name: _combined(source, by_source[source.name]) for source in sources}


def _combined(source: Source, places: list[Points]) -> Points:
    """A place may be silent for as long as it is idle or gone. But if it skips one point, the whole is missing."""
    step = source.period_seconds
    skipped = {at + step for points in places for at in points if at + step not in points and at + 2 * step in points}
    seconds = step if source.statistic in ("Sum", "SampleCount") else 1
    return {
        at: source.combine([points[at] for points in places if at in points]) / seconds
        for at in sorted({at for points in places for at in points} - skipped)
    }


def _statistic(source: Source, place: Dimensions) -> dict[str, object]:
    dimensions = [{"Name": name, "Value": value} for name, value in place.items()]
    metric = {"Namespace": source.namespace, "MetricName": source.metric, "Dimensions": dimensions}
    return {"Metric": metric, "Period": source.period_seconds, "Stat": source.statistic}


def _fsx(facts: TargetFacts) -> Iterator[Source]:
    """From the second generation on there are idle standbys and several pairs, so the busiest part counts."""
    file_system = facts.resources["file_system"]
    whole = {"FileSystemId": file_system}
    first_generation = facts.resources.get("deployment_type", "_1").endswith("_1")
    pairs = 0 if first_generation else int(facts.capacities.get("ha_pairs", 1))
    stem = file_system.replace("fs-", "FsxId")
    servers = [whole, *(whole | {"FileServer": f"{stem}-{number + 1:02}"} for number in range(2 * pairs))]
    aggregates = [whole, *(whole | {"Aggregate": f"aggr{number + 1}"} for number in range(pairs))]
    for side in ("read", "write"):
        for ours, theirs in (("", "Data"), ("disk_", "Disk"), ("pool_", "CapacityPool")):
            yield Source(f"{ours}{side}_iops", "AWS/FSx", f"{theirs}{side.title()}Operations", "Sum", [whole])
            yield Source(f"{ours}{side}_bytes_per_second", "AWS/FSx", f"{theirs}{side.title()}Bytes", "Sum", [whole])
        yield Source(f"{side}_seconds", "AWS/FSx", f"Data{side.title()}OperationTime", "Sum", [whole])
    for name, metric in (
        ("metadata_iops", "MetadataOperations"),
        ("network_sent_bytes_per_second", "NetworkSentBytes"),
        ("network_received_bytes_per_second", "NetworkReceivedBytes"),
    ):
        yield Source(name, "AWS/FSx", metric, "Sum", [whole])
    for name, metric, places in (
        ("cpu_percent", "CPUUtilization", servers),
        ("network_percent", "NetworkThroughputUtilization", servers),
        ("disk_throughput_percent", "FileServerDiskThroughputUtilization", servers),
        ("disk_iops_percent", "FileServerDiskIopsUtilization", servers),
        ("ssd_iops_percent", "DiskIopsUtilization", aggregates),
        ("cache_hit_percent", "FileServerCacheHitRatio", [whole]),
        ("ssd_used_bytes", "StorageUsed", [whole | {"StorageTier": "SSD", "DataType": "All"}]),
        ("pool_used_bytes", "StorageUsed", [whole | {"StorageTier": "StandardCapacityPool", "DataType": "All"}]),
    ):
        yield Source(name, "AWS/FSx", metric, "Average", places, max)
    for name, metric in (("throughput", "FileServerDiskThroughputBalance"), ("iops", "FileServerDiskIopsBalance")):
        yield Source(f"disk_{name}_balance_percent", "AWS/FSx", metric, "Minimum", servers, min, 300)


def _ebs(facts: TargetFacts) -> Iterator[Source]:
    volumes = [{"VolumeId": volume} for own in facts.volumes.values() for volume in own]
    clients = [{"InstanceId": client} for client in facts.volumes]
    for side in ("read", "write"):
        yield Source(f"{side}_iops", "AWS/EBS", f"Volume{side.title()}Ops", "Sum", volumes)
        yield Source(f"{side}_bytes_per_second", "AWS/EBS", f"Volume{side.title()}Bytes", "Sum", volumes)
        yield Source(f"{side}_seconds", "AWS/EBS", f"VolumeTotal{side.title()}Time", "Sum", volumes)
    yield Source("queue_length", "AWS/EBS", "VolumeQueueLength", "Average", volumes)
    yield Source("burst_balance_percent", "AWS/EBS", "BurstBalance", "Minimum", volumes, min, 300)
    for name, metric in (("iops", "EBSIOBalance%"), ("bytes", "EBSByteBalance%")):
        yield Source(f"client_ebs_{name}_balance_percent", "AWS/EC2", metric, "Minimum", clients, min, 300)


def _efs(facts: TargetFacts) -> Iterator[Source]:
    for name, metric, statistic in (
        ("read_iops", "DataReadIOBytes", "SampleCount"),
        ("write_iops", "DataWriteIOBytes", "SampleCount"),
        ("metadata_iops", "MetadataIOBytes", "SampleCount"),
        ("read_bytes_per_second", "DataReadIOBytes", "Sum"),
        ("write_bytes_per_second", "DataWriteIOBytes", "Sum"),
        ("metered_bytes_per_second", "MeteredIOBytes", "Sum"),
        ("permitted_bytes_per_second", "PermittedThroughput", "Average"),
        ("io_limit_percent", "PercentIOLimit", "Average"),
        ("burst_credit_bytes", "BurstCreditBalance", "Minimum"),
    ):
        yield Source(name, "AWS/EFS", metric, statistic, [{"FileSystemId": facts.resources["file_system"]}])


_SOURCES: dict[str, Callable[[TargetFacts], Iterator[Source]]] = {"fsx-ontap": _fsx, "ebs": _ebs, "efs": _efs}
