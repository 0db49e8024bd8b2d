"""A volume's own running totals, as its server gave them while a block ran."""

from typing import NamedTuple


class OperationTotals(NamedTuple):
    operations: int
    bytes: int
    # Summed over the operations.
    latency_us: int


class CounterSample(NamedTuple):
    # When it was asked for by our clock, and when it was counted by the server's. Both are seconds since 1970.
    at: float
    counted_at: float
    read: OperationTotals
    write: OperationTotals
    other: OperationTotals


# The figures that come from them, with their labels and units.
COUNTER_FIGURES: dict[str, tuple[str, str]] = {
    "volume_read_iops": ("Volume's reads", "IOPS"),
    "volume_write_iops": ("Volume's writes", "IOPS"),
    "volume_other_iops": ("Volume's other operations", "IOPS"),
    "volume_read_bytes_per_second": ("Volume's read throughput", "B/s"),
    "volume_write_bytes_per_second": ("Volume's write throughput", "B/s"),
    "volume_read_latency_us": ("Read latency in the volume", "µs"),
    "volume_write_latency_us": ("Write latency in the volume", "µs"),
    "latency_in_server_us": ("Latency: the server's share", "µs"),
    "latency_elsewhere_us": ("Latency: the rest", "µs"),
}
