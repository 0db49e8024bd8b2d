"""How many jobs a capacity's trials get, and how far that number can move the capacity.

A fio job sends nothing while it waits, so with few jobs part of a queue stays in the client, and the capacity reads
high. Each job also sends one extra I/O as its measured time starts, so with many it reads low. The constants are
fitted to queues that are simulated one I/O at a time. `python -m benchmarks.job_error` prints the true error beside the
allowed one, on both sides of each limit, and `python -m benchmarks.capacity_jobs` checks whole studies.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple, Self

from flipbench.core import units
from flipbench.core.fio.options import SYNC_ENGINES, block_sizes, read_share
from flipbench.core.fio.pacing import has_random_gaps
from flipbench.core.formats.metrics import operation_of, percentile_of
from flipbench.core.planning.added_jobs import most_copies
from flipbench.core.planning.plan import Plan, Workload
from flipbench.core.planning.ramps import lead_in_seconds, stagger_seconds
from flipbench.core.planning.size_limits import most_added_jobs

# With J jobs, and C I/Os in service, the logarithm of a capacity is too high by at most (2 + 0.7 √C) / J.
_HIDDEN, _HIDDEN_BY_SERVICE = 2, 0.7
# Even gaps add 1.5 Q / J, where a queue of Q I/Os breaks the bound, since J jobs then send at most J in any one gap.
# A long queue builds only near the peak, so this is at most 2 / √J.
_EVEN_BY_QUEUE, _MOST_EVEN = 1.5, 2
# Jobs are added until all that is this small, and there are this many for each I/O in service. A stripe needs 3.
_WANTED_ERROR, _WANTED_PER_IO, _LEAST_PER_IO = 0.006, 4, 3
# The most extra I/Os for each I/O beyond the percentile, and the error for each unit of that share.
_MAX_SURGE_SHARE = 0.25
_ERROR_AFTER_RAMP, _ERROR_TOGETHER = 0.15, 0.5
# Where the ramps end one by one: the most that extra I/Os may add to the rate. The error grows as its square.
_MAX_EXTRA_LOAD, _ERROR_STAGGERED = 0.4, 1.5
# A low percentile is treated like p90, and a mean like p96, since a few slow I/Os can move a mean.
_WIDEST_TAIL, _MEAN_TAIL = 0.1, 0.04
# Past this, with both errors together, a capacity gets no interval.
_MAX_ERROR = 0.3
# fio can lose a job's figures if a gap lasts from its ramp to its `runtime`, so a trial is at least so many mean gaps.
_LEAST_GAPS = 30
# For each client. A trial with no rate starts with the first number of I/Os in flight.
_FIRST_IN_FLIGHT, _MOST_IN_FLIGHT = 64, 8192
_MOST_BUFFER_BYTES = 512 * units.MIB
# A trial may fill this share of its fresh files. The rest is for jobs that run ahead by chance, and for higher rounds.
_FRESH_SHARE = 0.7


class JobError(NamedTuple):
    """How far the logarithm of a capacity may be too high, and how far too low."""

    high: float
    low: float

    @property
    def shift(self) -> float:
        """What moves an estimate to the middle of its range."""
        return (self.low - self.high) / 2

    @property
    def allowance(self) -> float:
        return (self.low + self.high) / 2


@dataclass(frozen=True)
class JobCount:
    """The rule for one workload under one arm. All counts are over all clients, and multiples of `planned`."""

    planned: int
    most_paced: int
    first_unthrottled: int
    most_unthrottled: int
    # The longest mean gap between the I/Os of an added job.
    longest_gap_seconds: float
    # A trial has this many I/Os beyond the percentile, for each I/O a second.
    tail_seconds: float
    # A job sends an extra I/O in each of its directions.
    directions: int
    # The time over which the jobs' ramps end. With 0, all jobs send their first measured I/O at the same moment.
    stagger_seconds: float
    # The bound, if the jobs' gaps are even and not random.
    even_bound_seconds: float = 0
    # The highest rate at which fresh files last for a whole trial. None for other files.
    fresh_iops: float | None = None

    @classmethod
    def of(cls, plan: Plan, workload: Workload, arm: int) -> Self:
        cell, clients = workload.cells[arm], plan.arms[arm].clients
        job, runtime_seconds = cell.jobs[0], cell.runtime_seconds or 0
        depth = 1 if job["ioengine"] in SYNC_ENGINES else int(job["iodepth"])
        buffers = _MOST_BUFFER_BYTES // max(block_sizes(job))

        def jobs_within(each_client: int) -> int:
            copies = min(each_client, most_added_jobs(clients, plan.rig.remote)) // cell.job_count
            return max(min(copies, most_copies(cell)), 1) * cell.job_count * clients

        most_unthrottled = jobs_within(min(buffers, _MOST_IN_FLIGHT) // int(job["iodepth"]))
        first_copies = math.ceil(_FIRST_IN_FLIGHT / (cell.job_count * depth))
        bound = workload.latency_bound
        metric = bound.metric if bound else "latency"
        reads = read_share(job)
        shares = [share for share in (reads, 1 - reads) if share]
        bounded_share = {None: 1, "read": reads}.get(operation_of(metric), 1 - reads)
        percentile = percentile_of(metric)
        tail = min(1 - float(percentile) / 100, _WIDEST_TAIL) if percentile else _MEAN_TAIL
        blocks = units.parse_size(job["size"]) / max(block_sizes(job)) * cell.job_count * clients
        return cls(
            planned=cell.job_count * clients,
            most_paced=jobs_within(buffers),
            first_unthrottled=min(first_copies * cell.job_count * clients, most_unthrottled),
            most_unthrottled=most_unthrottled,
            # fio offers at least one I/O a second in each direction.
            longest_gap_seconds=min(*shares, runtime_seconds / _LEAST_GAPS),
            tail_seconds=tail * bounded_share * runtime_seconds,
            directions=len(shares),
            stagger_seconds=stagger_seconds(cell, lead_in_seconds(workload, cell)),
            even_bound_seconds=bound.limit / 1e6 if bound and not has_random_gaps(job) else 0,
            fresh_iops=_FRESH_SHARE * blocks / runtime_seconds if cell.files == "fresh" else None,
        )

    def for_rate(self, iops: float, idle_seconds: float) -> int:
        """Returns the jobs that offer a rate. `idle_seconds` is the storage's mean latency under a light load."""

        def is_best(jobs: int) -> bool:
            more = jobs + self.planned
            now, then = (self.error(count, iops, idle_seconds) for count in (jobs, more))
            has_enough = jobs >= _WANTED_PER_IO * iops * idle_seconds
            more_is_no_better = now.high <= _WANTED_ERROR or then.allowance >= now.allowance
            return (has_enough and more_is_no_better) or not self._surge_is_small(more, iops)

        most = max(min(self.most_paced, int(iops * self.longest_gap_seconds)), self.planned)
        counts = range(self.planned, most + 1, self.planned)
        return counts[bisect_left(counts[:-1], True, key=is_best)]

    def highest_iops(self, idle_seconds: float) -> float:
        """Returns the highest rate for which there can be enough jobs, and enough room in any fresh files."""
        return min(self.most_paced / (_WANTED_PER_IO * idle_seconds), self.fresh_iops or math.inf)

    def error(self, jobs: int, iops: float, idle_seconds: float) -> JobError:
        high = (_HIDDEN + _HIDDEN_BY_SERVICE * math.sqrt(iops * idle_seconds)) / jobs
        queued = iops * max(self.even_bound_seconds - idle_seconds, 0)
        high += min(_EVEN_BY_QUEUE * queued / jobs, _MOST_EVEN / math.sqrt(jobs))
        share = self._surge_share(jobs, iops)
        if not self.stagger_seconds:
            return JobError(high, share * _ERROR_TOGETHER)
        staggered = _ERROR_STAGGERED * self._extra_load(jobs, iops) ** 2
        return JobError(high, min(staggered, share * _ERROR_AFTER_RAMP) if share <= _MAX_SURGE_SHARE else staggered)

    def can_judge(self, jobs: int, iops: float, idle_seconds: float) -> bool:
        """Returns whether `error` holds for such a trial, and is small enough for an interval."""
        has_enough = jobs >= _LEAST_PER_IO * iops * idle_seconds
        return (
            has_enough and self._surge_is_small(jobs, iops) and sum(self.error(jobs, iops, idle_seconds)) <= _MAX_ERROR
        )

    def may_fail_by_itself(self, jobs: int, iops: float) -> bool:
        """Returns whether the jobs' start alone could break a bound. After a ramp it at most doubles a light load."""
        return not self.stagger_seconds and not self._surge_is_small(jobs, iops)

    def least_judged_iops(self) -> float | None:
        """Returns about the lowest capacity that gets an interval, however quick the storage. None if none does."""
        rates = (self.planned * 1.1**step for step in range(150))
        return next((iops for iops in rates if self.can_judge(self.for_rate(iops, 0), iops, 0)), None)

    def _surge_is_small(self, jobs: int, iops: float) -> bool:
        return self._surge_share(jobs, iops) <= _MAX_SURGE_SHARE or self._extra_load(jobs, iops) <= _MAX_EXTRA_LOAD

    def _surge_share(self, jobs: int, iops: float) -> float:
        return jobs * self.directions / (iops * self.tail_seconds)

    def _extra_load(self, jobs: int, iops: float) -> float:
        return jobs * self.directions / (iops * self.stagger_seconds) if self.stagger_seconds else math.inf
