"""A gauge is one limit and how much of it a load used."""

from collections.abc import Mapping
from typing import NamedTuple

from flipbench.core import units

# Throttles let a little more through than they promise; far more means that this one is not in the way.
_REACHED = (0.93, 1.15)
_REPORTED_REACHED = 0.9
_NEAR = 0.8
_ABOVE_BASELINE = 1.15
_SPENT_PERCENT = 5


class Gauge(NamedTuple):
    # The limit's name in the result, such as `volume-iops`.
    name: str
    # For a sentence: "the volumes' IOPS".
    subject: str
    unit: str
    used: float
    ceiling: float
    # The sustained rate, where the ceiling is a burst.
    baseline: float | None = None
    # Whether the credits are known to be gone (True) or left (False), and how long they would last.
    spent: bool | None = None
    seconds_left: float | None = None
    # The service reported this use itself, as a share of its limit.
    reported: bool = False
    # A load can also pass this figure, so meeting it counts only where throughput stays level.
    soft: bool = False

    @property
    def at_baseline(self) -> bool:
        return self.baseline is not None and _NEAR <= self.used / self.baseline <= _ABOVE_BASELINE

    @property
    def limit(self) -> float:
        """The limit in force: the baseline once the credits are spent, and otherwise the ceiling.

        A load that happens to equal the baseline is not held by it while credits are left.
        """
        held = self.spent or (self.spent is None and self.reported)
        return self.baseline if self.baseline and held and not self.bursting else self.ceiling

    @property
    def share(self) -> float:
        return self.used / self.limit

    @property
    def reached(self) -> bool:
        return self.share >= _REPORTED_REACHED if self.reported else _REACHED[0] <= self.share <= _REACHED[1]

    @property
    def near(self) -> bool:
        return (self.share >= _NEAR and not self.soft) or (self.at_baseline and self.spent is None)

    @property
    def bursting(self) -> bool:
        return self.baseline is not None and _ABOVE_BASELINE * self.baseline < self.used <= _REACHED[1] * self.ceiling

    def shown(self, value: float) -> str:
        if self.unit == "B/s":
            return f"{units.format_bytes(round(value))}/s"
        return f"{value:.0f}%" if self.unit == "%" else f"{units.format_number(value)} {self.unit}"

    def sentence(self) -> str:
        subject = self.subject[0].upper() + self.subject[1:]
        if self.unit == "%" and self.limit == 100:
            return f"{subject} was {self.used:.0f}% used."
        kind = " in a burst" if self.baseline and self.limit > self.baseline else ""
        return f"{subject} allows {self.shown(self.limit)}{kind}, and {self.shown(self.used)} was used."


def burst_from(baseline: float, ceiling: float) -> float | None:
    return baseline if ceiling > baseline else None


def is_spent(values: Mapping[str, float], balance: str) -> bool | None:
    return values[balance] < _SPENT_PERCENT if balance in values else None
