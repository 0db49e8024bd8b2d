"""The CloudWatch metrics of an FSx for ONTAP file system."""

from collections.abc import Iterator

from flipbench.core.formats.metric_sources import MetricSource
from flipbench.targets.ontap.fsx_facts import FsxFacts


def metric_sources(facts: FsxFacts) -> Iterator[MetricSource]:
    """Yields the source of each series.

    From the second generation on there are idle standbys and several pairs, so the busiest part counts.
    """
    file_system = facts.file_system
    whole = {"FileSystemId": file_system}
    first_generation = (facts.deployment_type or "_1").endswith("_1")
    pairs = 0 if first_generation else facts.ha_pairs
    stem = file_system.replace("fs-", "FsxId")
    servers = [whole, *(whole | {"FileServer": f"{stem}-{number + 1:02}"} for number in range(2 * pairs))]
    aggregates = [whole, *(whole | {"Aggregate": f"aggr{number + 1}"} for number in range(pairs))]
    for side in ("read", "write"):
        for ours, theirs in (("", "Data"), ("disk_", "Disk"), ("pool_", "CapacityPool")):
            yield MetricSource(f"{ours}{side}_iops", "AWS/FSx", f"{theirs}{side.title()}Operations", "Sum", [whole])
            yield MetricSource(
                f"{ours}{side}_bytes_per_second", "AWS/FSx", f"{theirs}{side.title()}Bytes", "Sum", [whole]
            )
        yield MetricSource(f"{side}_seconds", "AWS/FSx", f"Data{side.title()}OperationTime", "Sum", [whole])
    for name, metric in (
        ("metadata_iops", "MetadataOperations"),
        ("network_sent_bytes_per_second", "NetworkSentBytes"),
        ("network_received_bytes_per_second", "NetworkReceivedBytes"),
    ):
        yield MetricSource(name, "AWS/FSx", metric, "Sum", [whole])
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
        yield MetricSource(name, "AWS/FSx", metric, "Average", places, max)
    for name, metric in (("throughput", "FileServerDiskThroughputBalance"), ("iops", "FileServerDiskIopsBalance")):
        yield MetricSource(f"disk_{name}_balance_percent", "AWS/FSx", metric, "Minimum", servers, min, 300)
