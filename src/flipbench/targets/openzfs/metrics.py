"""The CloudWatch metrics of an FSx for OpenZFS file system. It reports no operation times, and so no latency."""

from collections.abc import Iterator

from flipbench.core.formats.metric_sources import MetricSource
from flipbench.targets.fsx_server import IO_METRICS

_COUNTS = {
    **IO_METRICS,
    "disk_read_iops": "DiskReadOperations",
    "disk_write_iops": "DiskWriteOperations",
    "disk_read_bytes_per_second": "DiskReadBytes",
    "disk_write_bytes_per_second": "DiskWriteBytes",
}
_SHARES = {
    "cpu_percent": "CPUUtilization",
    "network_percent": "NetworkThroughputUtilization",
    "disk_throughput_percent": "FileServerDiskThroughputUtilization",
    "disk_iops_percent": "FileServerDiskIopsUtilization",
    "ssd_iops_percent": "DiskIopsUtilization",
    "cache_hit_percent": "FileServerCacheHitRatio",
}
_BALANCES = {
    "disk_throughput_balance_percent": "FileServerDiskThroughputBalance",
    "disk_iops_balance_percent": "FileServerDiskIopsBalance",
}


def metric_sources(file_system: str) -> Iterator[MetricSource]:
    places = [{"FileSystemId": file_system}]
    for name, metric in _COUNTS.items():
        yield MetricSource(name, "AWS/FSx", metric, "Sum", places)
    for name, metric in _SHARES.items():
        yield MetricSource(name, "AWS/FSx", metric, "Average", places)
    for name, metric in _BALANCES.items():
        yield MetricSource(name, "AWS/FSx", metric, "Minimum", places, min, 300)
