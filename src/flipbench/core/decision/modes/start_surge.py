"""The surge with which paced fio jobs start a trial, and how far it can move a capacity.

When its ramp ends, a job forgets its schedule and sends its next I/O at once. Without `ramp_time`, all jobs send their
first at the same moment. Either way, the storage gets one extra I/O from each job, and others queue behind those. That
matters once the jobs are more than a small share of the I/Os that lie beyond the bound's percentile.
"""

from dataclasses import dataclass
from typing import Self

from flipbench.core.formats.metrics import Metric, percentile_of
from flipbench.core.planning.plan import Cell

# The most jobs for each I/O beyond the percentile. Past this, the surge can decide the percentile by itself.
_MAX_SHARE = 0.25
# The error in the logarithm of a capacity, for each unit of that share. These are the worst of simulated queues.
_ERROR_AFTER_RAMP, _ERROR_TOGETHER = 0.15, 0.5
# A mean or a low percentile is treated like p90, since a few slow I/Os can move a mean.
_WIDEST_TAIL = 0.1


@dataclass(frozen=True)
class StartSurge:
    # The rate at which a trial has as many I/Os beyond the percentile as it has jobs.
    equal_at_iops: float = 0
    # Whether all jobs send their first measured I/O at the same moment.
    together: bool = False

    @classmethod
    def of(cls, cell: Cell, clients: int, metric: Metric, ramp_apart: bool) -> Self:
        if not cell.runtime_seconds:
            return cls()
        tail = min(1 - float(percentile_of(metric) or 0) / 100, _WIDEST_TAIL)
        return cls(cell.job_count * clients / (tail * cell.runtime_seconds), ramp_apart or not cell.ramp_seconds)

    @property
    def min_iops(self) -> float:
        """The lowest rate at which a trial's latency is the storage's, and not the surge's."""
        return self.equal_at_iops / _MAX_SHARE

    def allowance(self, iops: float) -> float:
        """Returns what to add to the half-width of a capacity near that rate, as a logarithm."""
        share = min(self.equal_at_iops / iops, _MAX_SHARE)
        return share * (_ERROR_TOGETHER if self.together else _ERROR_AFTER_RAMP)
