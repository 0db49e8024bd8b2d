"""The I/O of one direction, as totals that add up exactly across jobs, clients and trials."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, get_args

from flipbench.core.models import StoredModel

Direction = Literal["read", "write", "trim"]
DIRECTIONS: tuple[Direction, ...] = get_args(Direction)
Operation = Literal[Direction, "sync", "metadata"]
OPERATIONS: tuple[Operation, ...] = (*DIRECTIONS, "sync", "metadata")
Histogram = dict[int, int]
PERCENTILES = ("50", "90", "95", "99", "99.9", "99.99")
# fio's bins are a 64th of a power of two wide, and the last one takes all from about 17.1 s up.
BIN_WIDTH_SHARE = 1 / 64
LAST_BIN_US = 17.0e6
# They keep the 7 highest bits of a time in nanoseconds.
_BIN_BITS = 7


class Flow(StoredModel):
    ios: int
    bytes: int
    seconds: float
    # Summed over the I/Os. It includes what fio's own latency leaves out: fsync, opening files, and being held back.
    latency_total_us: float | None = None
    # Completion latency in nanoseconds to count. It includes the same.
    histogram: Histogram = {}
    # Whether the histogram also has the time to submit, which only asynchronous engines time apart.
    includes_submission: bool = False
    # Percentile to microseconds, for imported output that has no histogram.
    percentiles_us: dict[str, float] = {}

    @property
    def iops(self) -> float:
        return self.ios / self.seconds

    @property
    def bytes_per_second(self) -> float:
        return self.bytes / self.seconds

    @property
    def latency_mean_us(self) -> float | None:
        return self.latency_total_us / self.ios if self.latency_total_us is not None and self.ios else None


def merge_histograms(histograms: Iterable[Mapping[int, int]]) -> Histogram:
    merged: Counter[int] = Counter()
    for histogram in histograms:
        merged.update(histogram)
    return dict(merged)


def bin_of(time_ns: int) -> int:
    """Returns the middle of the bin that fio would put a time in."""
    lost_bits = max(time_ns.bit_length() - _BIN_BITS, 0)
    return (time_ns >> lost_bits << lost_bits) + (1 << lost_bits) // 2


def whole_counts(weights: Mapping[int, float]) -> Histogram:
    """Rounds the running total, so that no percentile moves by more than half an I/O."""
    counts, total, given = {}, 0.0, 0
    for time in sorted(weights):
        total += weights[time]
        if count := round(total) - given:
            counts[time] = count
            given += count
    return counts


def concurrent(flows: list[Flow]) -> Flow:
    """Merges flows that ran at the same time: all their bytes over the time that the slowest took."""
    latencies = [flow.latency_total_us for flow in flows]
    return Flow(
        ios=sum(flow.ios for flow in flows),
        bytes=sum(flow.bytes for flow in flows),
        seconds=max(flow.seconds for flow in flows),
        latency_total_us=None if None in latencies else sum(total or 0 for total in latencies),
        histogram=merge_histograms(flow.histogram for flow in flows),
        includes_submission=any(flow.includes_submission for flow in flows),
        percentiles_us=flows[0].percentiles_us if len(flows) == 1 else {},
    )


def percentiles_us(histogram: Mapping[int, int], wanted: Iterable[str] = PERCENTILES) -> dict[str, float]:
    """Returns the `wanted` percentiles of a histogram, or none if it is empty. `wanted` must be in ascending order."""
    total, seen = sum(histogram.values()), 0
    pending, found = list(wanted), {}
    if total:
        for latency_ns in sorted(histogram):
            seen += histogram[latency_ns]
            while pending and seen >= total * float(pending[0]) / 100 - 1e-9:
                found[pending.pop(0)] = latency_ns / 1000
    return found
