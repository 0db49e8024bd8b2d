"""The CloudWatch metrics of an FSx for Lustre file system. A share is that of its busiest server or target."""

from collections.abc import Iterator

from flipbench.core.formats.metric_sources import MetricSource
from flipbench.targets.fsx_server import IO_METRICS

# Each is a query, and a study's files are spread evenly.
_MOST_TARGETS = 64


def metric_sources(file_system: str, targets: int) -> Iterator[MetricSource]:
    """Yields the sources. A server's number is below the count of targets; one that does not exist has no points."""
    whole, numbers = {"FileSystemId": file_system}, range(min(targets, _MOST_TARGETS))
    for name, metric in IO_METRICS.items():
        yield MetricSource(name, "AWS/FSx", metric, "Sum", [whole])
    servers = [whole | {"FileServer": f"OSS{number:04x}"} for number in numbers]
    disks = [whole | {"StorageTargetId": f"OST{number:04x}"} for number in numbers]
    for name, metric, places in (
        ("network_percent", "NetworkThroughputUtilization", servers),
        ("disk_throughput_percent", "FileServerDiskThroughputUtilization", servers),
        ("disk_iops_percent", "DiskIopsUtilization", disks),
    ):
        yield MetricSource(name, "AWS/FSx", metric, "Average", places, max)
