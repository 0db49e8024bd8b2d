"""The metrics that a workload can be judged on."""

from typing import Literal, get_args

from flipbench.core import units
from flipbench.core.formats.flows import Operation

# Without a prefix, a metric covers reads and writes together. `sync.` is fsync and fdatasync alone.
Metric = Literal[
    "iops", "bandwidth", "latency", "p50", "p90", "p95", "p99", "p99.9", "p99.99",
    "read.iops", "read.bandwidth", "read.latency",
    "read.p50", "read.p90", "read.p95", "read.p99", "read.p99.9", "read.p99.99",
    "write.iops", "write.bandwidth", "write.latency",
    "write.p50", "write.p90", "write.p95", "write.p99", "write.p99.9", "write.p99.99",
    "sync.iops", "sync.latency",
    "sync.p50", "sync.p90", "sync.p95", "sync.p99", "sync.p99.9", "sync.p99.99",
    # Creates, stats or deletes a second; and the client's CPU time for each I/O.
    "ops", "cpu",
    # The highest rate within a latency. It comes from many trials, so no one trial has it.
    "capacity",
]  # fmt: skip
METRICS: tuple[Metric, ...] = get_args(Metric)
_OPERATIONS: tuple[Operation, ...] = ("read", "write", "sync")
# With fewer I/Os than this beyond a percentile, a trial gives it too low by more than a few percent.
_MIN_TAIL_IOS = 5


def operation_of(metric: Metric) -> Operation | None:
    """Returns `read`, `write` or `sync`, or None for a metric of all I/O."""
    prefix = metric.partition(".")[0]
    return next((operation for operation in _OPERATIONS if operation == prefix), None)


def base_of(metric: Metric) -> str:
    """Returns the metric without its prefix: `p99` for `sync.p99`."""
    return metric.partition(".")[2] if operation_of(metric) else metric


def percentile_of(metric: Metric) -> str | None:
    """Returns `99.9` for `read.p99.9`, and None for a metric that is no percentile."""
    base = base_of(metric)
    return base[1:] if base.startswith("p") else None


def ios_needed(metric: Metric) -> int:
    """Returns the fewest I/Os that a trial needs to show a metric: 500 for `p99`."""
    percentile = percentile_of(metric)
    return round(_MIN_TAIL_IOS / (1 - float(percentile) / 100)) if percentile else 1


def is_latency(metric: Metric) -> bool:
    return base_of(metric) == "latency" or percentile_of(metric) is not None


def higher_is_better(metric: Metric) -> bool:
    return base_of(metric) in ("iops", "ops", "bandwidth", "capacity")


def default_metric(block_bytes: float) -> Metric:
    return "iops" if block_bytes < 64 * units.KIB else "bandwidth"


def parse_metric(value: object) -> Metric:
    """Returns the metric that a user named, or raises ValueError."""
    word = units.normalize(value)
    for metric in METRICS:
        if metric == word:
            return metric
    plain = ", ".join(metric for metric in METRICS if f"read.{metric}" in METRICS)
    prefixes = "Put read., write. or sync. before it for those alone, as in sync.p99; syncs have no bandwidth."
    others = "There are also cpu, and ops for metadata."
    raise ValueError(f"{units.shown(value)} is not known. Use one of: {plain}. {prefixes} {others}")


def format_metric(metric: Metric, value: float) -> str:
    """Returns a value with its unit. Values are I/Os a second, bytes a second, or microseconds."""
    if base_of(metric) in ("iops", "capacity"):
        return f"{units.format_number(value)} IOPS"
    if metric == "ops":
        return f"{units.format_number(value)} ops/s"
    if base_of(metric) == "bandwidth":
        return f"{units.format_bytes(value)}/s"
    return units.format_latency(value)
