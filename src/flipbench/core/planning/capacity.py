"""`capacity`, as planned: which workloads can have one, and how a rate is offered to their jobs."""

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.options import block_sizes, draws_block_sizes, is_random, read_share
from flipbench.core.fio.pacing import has_random_gaps
from flipbench.core.formats.metrics import ios_needed, percentile_of
from flipbench.core.models import Options
from flipbench.core.planning.job_count import JobCount
from flipbench.core.planning.plan import Cell, Plan, Workload
from flipbench.core.planning.traps import check_paced_mix
from flipbench.core.study.workloads import ResolvedWorkload

# For one arm: the trials of one search, and how often it is made if the crossing keeps moving.
MIN_SEARCH_TRIALS, MAX_SEARCH_TRIALS = 4, 14
MAX_SEARCHES = 3
# The most trials of all its searches together. Most searches are short, so three usually fit.
SEARCH_BUDGET = 2 * MAX_SEARCH_TRIALS
_PACING = ("rate", "rate_iops", "rate_min", "rate_iops_min", "thinktime", "latency_target")
_DEPTH = ("iodepth_low", "iodepth_batch_submit", "iodepth_batch_complete_min", "iodepth_batch_complete_max")
# A plan names the lowest capacity that it can judge if that is above this, or above what is expected.
_LOW_IOPS = 100


def check_capacity(workload: ResolvedWorkload, cells: list[Cell]) -> None:
    """Refuses a workload whose capacity cannot be found, and `capacity` as a metric of any other."""
    place = workload.place
    if not workload.seeks_capacity:
        if "capacity" in (workload.options.get("metric"), *(bound.metric for bound in workload.bounds)):
            raise BadInput(place, 'Say what its capacity is within: add capacity: {p99: "< 2ms"}, or capacity: peak.')
        return
    if workload.options.get("metric", "capacity") != "capacity":
        raise BadInput(f"{place}.metric", "A workload with `capacity` is judged on that. Remove metric.")
    for bound in workload.bounds:
        if bound.metric != "capacity":
            message = 'Its trials run at many rates, so only their outcome can be expected: {capacity: ">= 10000"}.'
            raise BadInput(f"{place}.expect.{bound.metric}", message)
    for cell in cells:
        if len(cell.jobs) > 1:
            message = "One rate cannot be shared among different jobs. Mix the I/O with rwmixread and bssplit."
            raise BadInput(f"{place}.jobs", message)
        if cell.runtime_seconds is None:
            raise BadInput(f"{place}.capacity", "A rate needs trials of a set length. Give the workload a runtime.")
        if option := next((option for option in _PACING if option in cell.jobs[0]), None):
            message = f"It chooses its own rates. Remove {option}, and any total_rate or total_rate_iops."
            raise BadInput(f"{place}.capacity", message)
        try:
            check_paced_mix(_paced(cell.jobs[0], 1000))
        except BadInput as error:
            raise BadInput(f"{place}.nrfiles", error.problems[0].message) from None
        if draws_block_sizes(cell.jobs[0]) and not has_random_gaps(cell.jobs[0]):
            message = "fio can offer mixed block sizes at a rate only with random gaps, and without fsync or fdatasync."
            raise BadInput(f"{place}.capacity", f"{message} Use one block size, or remove those and rate_process.")


def capacity_notices(plan: Plan) -> list[str]:
    """Returns what a plan says of its `capacity` workloads."""
    workloads = [workload for workload in plan.workloads if workload.metric == "capacity"]
    if not workloads:
        return []
    notices = [
        f"To find a capacity, each arm first runs {MIN_SEARCH_TRIALS} to {MAX_SEARCH_TRIALS} search trials, the first "
        "with no rate. The rounds then offer rates near its crossing. If that moves, the arm searches again."
    ]
    added = "The search adds jobs on the same files, so numjobs and iodepth do not set the capacity."
    if not all(is_random(cell.jobs[0]) for workload in workloads for cell in workload.cells):
        added += " Sequential I/O is then that many streams."
    limits = (check(plan, workload) for workload in workloads for check in (_too_short, _too_small))
    return [*notices, added, *filter(None, limits)]


def _too_small(plan: Plan, workload: Workload) -> str | None:
    """Returns a notice of the highest rate that a workload's fresh files have room for."""
    rates = [iops for arm in range(len(plan.arms)) if (iops := JobCount.of(plan, workload, arm).fresh_iops)]
    if not (rates and workload.latency_bound):
        return None
    return (
        f"'{workload.name}' would fill its fresh files above {units.format_number(min(rates))} IOPS, so a higher "
        "capacity gets only a lower bound. For that, raise size."
    )


def _too_short(plan: Plan, workload: Workload) -> str | None:
    """Returns a notice if a workload's trials could not judge a capacity that it may well have."""
    if workload.latency_bound is None:
        return None
    metric, lowest = workload.latency_bound.metric, 0.0
    for arm, cell in enumerate(workload.cells):
        iops = JobCount.of(plan, workload, arm).least_judged_iops()
        if iops is None:
            return (
                f"'{workload.name}' cannot be given enough jobs for its capacity to get an interval. "
                "Raise numjobs to 32 or more, or use one larger file for each job."
            )
        lowest = max(lowest, lowest_rate(cell, plan.arms[arm].clients))
        lowest = max(lowest, iops, ios_needed(metric) / (cell.runtime_seconds or 1) if percentile_of(metric) else 0)
    if lowest <= min([_LOW_IOPS, *(bound.limit for bound in workload.bounds)]):
        return None
    return (
        f"'{workload.name}' gets no verdict on a capacity under about {units.format_number(lowest)} IOPS. "
        "For that, use longer trials, with a ramp of a third of their length, and no more jobs than its files need."
    )


def lowest_rate(cell: Cell, clients: int) -> float:
    """Returns the lowest total rate that fio can offer: one I/O a second for each job, in each of its directions."""
    reads = read_share(cell.jobs[0])
    return cell.job_count * clients / min(share for share in (reads, 1 - reads) if share)


def at_rate(cell: Cell, clients: int, iops: float) -> Cell:
    """Returns a cell whose jobs, on that many clients, offer that rate in all.

    Each has a depth of 1: a paced job waits for all its I/Os before it rests, so depth cannot stand in for jobs.
    """
    job = {key: value for key, value in cell.jobs[0].items() if key not in _DEPTH} | {"iodepth": 1}
    return cell.model_copy(update={"jobs": [_paced(job, iops / cell.job_count / clients)]})


def _paced(job: Options, iops: float) -> Options:
    """Returns a job with that rate and, if fio can make them, random gaps.

    The rate is in bytes, which lets jobs share out a fraction of an I/O. With random gaps, fio counts each I/O as
    one of the smallest size.
    """
    reads, sizes = read_share(job), block_sizes(job)
    by_side = sizes[:2] if "," in str(job.get("bs", "")) else [min(sizes)] * 2
    rates = [round(iops * share * size) for share, size in zip((reads, 1 - reads), by_side, strict=True) if share]
    paced = job | {"rate": ",".join(map(str, rates))}
    return paced | {"rate_process": "poisson"} if has_random_gaps(job) else paced
