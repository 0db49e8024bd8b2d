"""Where a target's series are found in CloudWatch."""

from collections.abc import Callable
from typing import NamedTuple

Dimensions = dict[str, str]


class MetricSource(NamedTuple):
    """Where one series comes from. Counts become rates; several places become one by `combine`."""

    name: str
    namespace: str
    metric: str
    statistic: str
    places: list[Dimensions]
    combine: Callable[[list[float]], float] = sum
    period_seconds: int = 60
