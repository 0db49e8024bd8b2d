"""The load that a cell offers, and how it is spread in time.

Jobs that are paced evenly start together and stay in step, so the storage gets bursts, and the queue within a burst
is measured as its latency. With random gaps, their I/Os arrive as those of independent users do. Where fio cannot
make those, each job's file gives it a slightly different rate.
"""

from flipbench.core.fio import pacing
from flipbench.core.fio.options import draws_block_sizes, read_share
from flipbench.core.fio.pacing import MAX_SPREAD_IOPS, crashes_at_random, offered_iops
from flipbench.core.formats.flows import Direction
from flipbench.core.models import Options
from flipbench.core.planning.plan import Cell, Plan

_PACING = ("rate", "rate_iops", "thinktime", "latency_target")
_MAX_RATE_ERROR = 0.01
_AT_RANDOM = "Jobs with a rate get random gaps between I/Os (rate_process: poisson), so that they do not fire together."
_DETUNED = (
    "Jobs with a rate get up to 10% more or less of it each, so that they do not fire together."
    " They start in step, so keep a ramp, or give each a thousand I/Os a trial."
)
_IN_STEP = (
    "Jobs with an even rate fire together, so their latency includes the queue that they make for each other."
    " Remove rate_process, and give each client several jobs."
)


def spread_load(cells: list[Cell], clients: list[int]) -> None:
    """Gives paced jobs random gaps, where any arm has several. It does so for all arms or none, to keep them alike."""
    if not any(_paced_jobs(cell) * count > 1 for cell, count in zip(cells, clients, strict=True)):
        return
    undecided = [job for cell in cells for job in cell.jobs if any(offered_iops(job)) and "rate_process" not in job]
    if all(map(_keeps_rate_at_random, undecided)):
        for job in undecided:
            job["rate_process"] = "poisson"


def pacing_notices(plan: Plan, stated: bool) -> list[str]:
    """Returns what a plan says of how its jobs are paced. `stated` is whether the study sets `rate_process`."""
    notices = []
    for cell, arm in (pair for workload in plan.workloads for pair in zip(workload.cells, plan.arms, strict=True)):
        if _paced_jobs(cell) * arm.clients < 2:
            continue
        for job in cell.jobs:
            if job.get("rate_process") == "poisson":
                if not stated:
                    notices.append(_AT_RANDOM)
            elif 0 < max(offered_iops(job)) <= MAX_SPREAD_IOPS:
                detuned = "rate_process" not in job and _paced_jobs(cell) > 1
                notices.append(_DETUNED if detuned else _IN_STEP)
    return list(dict.fromkeys(notices))


def _paced_jobs(cell: Cell) -> int:
    return sum(int(job["numjobs"]) for job in cell.jobs if any(offered_iops(job)))


def _keeps_rate_at_random(job: Options) -> bool:
    """Returns whether fio can offer this group's rate with random gaps. Its jobs share out any fraction of an I/O."""
    if draws_block_sizes(job) or crashes_at_random(job):
        return False
    for rate in filter(None, offered_iops(job)):
        total = rate * int(job["numjobs"])
        if not 1 <= rate <= MAX_SPREAD_IOPS or abs(round(total) / total - 1) > _MAX_RATE_ERROR:
            return False
    return True


def is_paced(cell: Cell) -> bool:
    return any(job.get(option) not in (None, 0, "0", "0s") for job in cell.jobs for option in _PACING)


def offered_bytes_per_second(cell: Cell) -> dict[Direction, float]:
    """Returns one client's offered bytes per second, for each direction in which every job has a rate."""
    offered: dict[Direction, float] = {}
    sides: tuple[Direction, ...] = ("read", "write")
    for side, direction in enumerate(sides if is_paced(cell) else ()):
        jobs = [job for job in cell.jobs if read_share(job) != side]
        rates = [pacing.offered_bytes_per_second(job)[side] * int(job["numjobs"]) for job in jobs]
        if rates and all(rates):
            offered[direction] = sum(rates)
    return offered
