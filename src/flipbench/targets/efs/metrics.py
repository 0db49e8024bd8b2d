"""The CloudWatch metrics of an EFS file system."""

from collections.abc import Iterator

from flipbench.core.formats.metric_sources import MetricSource


def metric_sources(file_system: str) -> Iterator[MetricSource]:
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
        yield MetricSource(name, "AWS/EFS", metric, statistic, [{"FileSystemId": file_system}])
