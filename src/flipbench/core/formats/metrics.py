"""The metrics that a workload can be judged on."""

from typing import Literal, get_args

from flipbench.core import units

Metric = Literal["iops", "bandwidth", "latency", "p99", "p99.9"]
METRICS: tuple[Metric, ...] = get_args(Metric)


def higher_is_better(metric: Metric) -> bool:
    return metric in ("iops", "bandwidth")


def default_metric(block_bytes: float) -> Metric:
    return "iops" if block_bytes < 64 * units.KIB else "bandwidth"


def format_metric(metric: Metric, value: float) -> str:
    """Values are I/Os a second, bytes a second, or microseconds."""
    if metric == "iops":
        return f"{units.format_number(value)} IOPS"
    return f"{units.format_bytes(value)}/s" if metric == "bandwidth" else units.format_latency(value)
