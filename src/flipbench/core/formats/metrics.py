"""The metrics that a workload can be judged on."""

from functools import cache
from typing import Literal, NamedTuple, assert_never, get_args

from flipbench.core import units
from flipbench.core.formats.flows import DIRECTIONS, PERCENTILES, Operation
from flipbench.core.models import StoredModel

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
    # A command's time, and a number from its output.
    "seconds", "figure",
]  # fmt: skip
METRICS: tuple[Metric, ...] = get_args(Metric)
_OPERATIONS: tuple[Operation, ...] = ("read", "write", "sync")
# With fewer I/Os than this beyond a percentile, a trial gives it too low by more than a few percent.
_MIN_TAIL_IOS = 5

# What a bare value is in. Exports name it in these words.
MetricUnit = Literal["iops", "operations_per_second", "bytes_per_second", "microseconds", "seconds", "figure"]


class OutputFigure(StoredModel):
    """What a workload says of its metric `figure`. No other metric needs more than its name."""

    better: Literal["higher", "lower"]
    unit: str = ""


class MetricFacts(NamedTuple):
    """All that sets one metric apart from the others."""

    # In a sentence, and as a spreadsheet's column.
    name: str
    column: str
    unit: MetricUnit
    # None where the workload's `OutputFigure` says.
    higher_is_better: bool | None
    # How short trials are pooled: by totals over time, by totals over I/Os, or for None by their logarithms.
    pooled_over: Literal["time", "ios"] | None


# By metric, without its prefix.
_FACTS = {
    "iops": MetricFacts("IOPS", "iops", "iops", True, "time"),
    "bandwidth": MetricFacts("throughput", "bytes_per_second", "bytes_per_second", True, "time"),
    "ops": MetricFacts("operation rate", "operations_per_second", "operations_per_second", True, "time"),
    "capacity": MetricFacts("capacity", "capacity_iops", "iops", True, None),
    "latency": MetricFacts("mean latency", "latency_mean_us", "microseconds", False, "ios"),
    "cpu": MetricFacts("CPU per I/O", "cpu_us_per_io", "microseconds", False, None),
    "seconds": MetricFacts("time", "command_seconds", "seconds", False, None),
    "figure": MetricFacts("figure", "figure", "figure", None, None),
} | {
    f"p{each}": MetricFacts(f"p{each} latency", f"latency_p{each.replace('.', '_')}_us", "microseconds", False, None)
    for each in PERCENTILES
}
_SYMBOLS: dict[MetricUnit, str] = {
    "iops": "IOPS",
    "operations_per_second": "ops/s",
    "bytes_per_second": "B/s",
    "microseconds": "µs",
    "seconds": "s",
    "figure": "",
}


@cache
def facts_of(metric: Metric) -> MetricFacts:
    """Returns a metric's row of the table. Its name and column have its prefix."""
    facts, operation = _FACTS[base_of(metric)], operation_of(metric)
    if operation is None:
        return facts
    return facts._replace(name=f"{operation} {facts.name}", column=f"{operation}_{facts.column}")


def unit_of(name: str) -> MetricUnit | None:
    """Returns the unit of a figure whose name ends in a metric, such as `trim.iops` or `jobs.wal.sync.p99`."""
    return next((facts.unit for base, facts in _FACTS.items() if f".{name}".endswith(f".{base}")), None)


def symbol_of(metric: Metric, figure: OutputFigure | None = None) -> str:
    """Returns the unit of a bare value, as it stands after a number."""
    return figure.unit if figure and metric == "figure" else _SYMBOLS[facts_of(metric).unit]


def operation_of(metric: Metric) -> Operation | None:
    """Returns `read`, `write` or `sync`, or None for a metric of all I/O."""
    prefix = metric.partition(".")[0]
    return next((operation for operation in _OPERATIONS if operation == prefix), None)


def operations_of(metric: Metric) -> tuple[Operation, ...]:
    """Returns the kinds of I/O that a metric covers."""
    operation = operation_of(metric)
    return (operation,) if operation else (*DIRECTIONS, "metadata")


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


def higher_is_better(metric: Metric, figure: OutputFigure | None = None) -> bool:
    """Returns a metric's direction. For `figure` it is never guessed."""
    if (known := facts_of(metric).higher_is_better) is not None:
        return known
    assert figure
    return figure.better == "higher"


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
    others = "There are also cpu, ops for metadata, and seconds and figure for a command."
    raise ValueError(f"{units.shown(value)} is not known. Use one of: {plain}. {prefixes} {others}")


def format_metric(metric: Metric, value: float, figure: OutputFigure | None = None) -> str:
    """Returns a value with its unit. Values are in the unit of the metric's `MetricFacts`."""
    match unit := facts_of(metric).unit:
        case "iops" | "operations_per_second" | "figure":
            return f"{units.format_number(value)} {symbol_of(metric, figure)}".rstrip()
        case "seconds":
            return units.format_latency(value * 1e6)
        case "bytes_per_second":
            return f"{units.format_bytes(value)}/s"
        case "microseconds":
            return units.format_latency(value)
        case _:
            assert_never(unit)
