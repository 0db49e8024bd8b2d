"""The CloudWatch metrics of EBS volumes and of their clients."""

from collections.abc import Iterator

from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.formats.metric_sources import MetricSource


def metric_sources(facts: TargetFacts) -> Iterator[MetricSource]:
    volumes = [{"VolumeId": volume} for own in facts.volumes.values() for volume in own]
    clients = [{"InstanceId": client} for client in facts.volumes]
    for side in ("read", "write"):
        yield MetricSource(f"{side}_iops", "AWS/EBS", f"Volume{side.title()}Ops", "Sum", volumes)
        yield MetricSource(f"{side}_bytes_per_second", "AWS/EBS", f"Volume{side.title()}Bytes", "Sum", volumes)
        yield MetricSource(f"{side}_seconds", "AWS/EBS", f"VolumeTotal{side.title()}Time", "Sum", volumes)
    yield MetricSource("queue_length", "AWS/EBS", "VolumeQueueLength", "Average", volumes)
    yield MetricSource("burst_balance_percent", "AWS/EBS", "BurstBalance", "Minimum", volumes, min, 300)
    for name, metric in (("iops", "EBSIOBalance%"), ("bytes", "EBSByteBalance%")):
        yield MetricSource(f"client_ebs_{name}_balance_percent", "AWS/EC2", metric, "Minimum", clients, min, 300)
