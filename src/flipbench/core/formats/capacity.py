"""What a `capacity` workload found under one arm, as it stands in `result.json`."""

from typing import Literal

from flipbench.core.formats.metrics import Metric
from flipbench.core.models import StoredModel

# What keeps a capacity from being higher: the bound, the storage's peak, the limit on jobs, the clients' CPU, or the
# size of fresh files.
Ceiling = Literal["bound", "peak", "depth", "client-cpu", "fresh-files"]
# Under these, the storage may carry any amount more.
CLIENT_CEILINGS: tuple[Ceiling, ...] = ("depth", "client-cpu", "fresh-files")


class CurvePoint(StoredModel):
    """One trial."""

    # None is a trial with no rate.
    offered_iops: float | None
    iops: float
    # In the capacity's `metric`.
    latency_us: float
    # Whether it reached its rate, and was within the bound.
    within: bool
    # False for the trials that only looked for the crossing.
    counted: bool


class Capacity(StoredModel):
    # The highest rate within the bound, over all clients. Zero where no rate met it; None where it is not known.
    # Under a client's ceiling it is the least that the storage carries, and has no interval.
    iops: float | None
    interval: tuple[float, float] | None
    # By rate.
    curve: list[CurvePoint]
    # The latency that is bounded. `capacity: peak` has no bound, and its curve is of the mean.
    metric: Metric
    bound_us: float | None = None
    ceiling: Ceiling | None = None
    # These describe, and have no interval. The knee is the point with the most IOPS for its mean latency.
    knee: CurvePoint | None = None
    peak: CurvePoint | None = None
    monthly_usd_per_1000_iops: float | None = None
    # Those of the last trial, over all clients. None where the study's own were used as they stood, as in 0.1.0.
    jobs: int | None = None

    @property
    def is_lower_bound(self) -> bool:
        return self.ceiling in CLIENT_CEILINGS
