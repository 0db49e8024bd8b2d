"""Workloads of create, stat and delete: their options, their folders and their time."""

from dataclasses import replace

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.metadata import BLOCK_BYTES, DEFAULT_FILES, metadata_operation
from flipbench.core.formats.metrics import Metric, higher_is_better, operation_of
from flipbench.core.models import Options
from flipbench.core.planning.arms import ResolvedArm
from flipbench.core.planning.plan import Cell, Workload
from flipbench.core.study.workloads import ResolvedWorkload

FOLDER_PREFIX = "metadata"
# No other option changes what these engines do.
_ACTING = ("numjobs", "nrfiles", "cpus_allowed", "cpus_allowed_policy", "runtime", "pause", "ioengine", "name")
_RATES = ("rate", "rate_iops", "total_rate", "total_rate_iops", "thinktime")
_MAX_FILES = 500_000
# For one operation, on a local disk and on a slow file server.
FAST_SECONDS, SLOW_SECONDS = 0.00005, 0.01


def check_metadata(
    workload: ResolvedWorkload, arms: list[ResolvedArm], groups: list[list[Options]]
) -> ResolvedWorkload:
    """Returns the workload, with `ops` for `iops` if it is one of metadata. Refuses what would not act as it reads.

    `groups` has the options of each arm's jobs.
    """
    jobs = [job for of_arm in groups for job in of_arm]
    operations = {metadata_operation(job) for job in jobs}
    if operations == {None}:
        return workload
    if len(operations) > 1:
        message = "Some of its jobs or arms would do other work than its create, stat or delete."
        raise BadInput(workload.place, f"{message} Give them all the same ioengine, or use separate studies.")
    if workload.seeks_capacity:
        raise BadInput(f"{workload.place}.capacity", "Metadata cannot be offered at a rate. Sweep numjobs instead.")
    for key in _RATES:
        if any(key in job for job in jobs):
            raise BadInput(f"{workload.place}.{key}", "Metadata workloads run as fast as they can. Remove it.")
    stated = [(f"{arm.place}.fio", arm.fio) for arm in arms] + [(workload.place, workload.varied)]
    for place, options in stated:
        if idle := next((key for key in options if key not in (*_ACTING, "metric")), None):
            message = f"It changes nothing in '{workload.name}', where numjobs and nrfiles do."
            raise BadInput(f"{place}.{idle}", f"{message} Remove it, or move the metadata to a study of its own.")
    for of_arm in groups:
        if sum(int(job["numjobs"]) * int(job.get("nrfiles", DEFAULT_FILES)) for job in of_arm) > _MAX_FILES:
            raise BadInput(f"{workload.place}.nrfiles", f"Keep to {_MAX_FILES:,} files on a client, over all its jobs.")
    options = dict(workload.options)
    if options.get("metric", "iops") == "iops":
        options["metric"] = "ops"
    bounds = [b.model_copy(update={"metric": "ops"}) if b.metric == "iops" else b for b in workload.bounds]
    return replace(workload, options=options, bounds=bounds)


def metadata_options(job: Options) -> Options:
    """Returns a metadata job with only the options that act on it. Any other job is returned as it is.

    A file can be created or deleted only once, so those trials end when their files are done.
    """
    operation = metadata_operation(job)
    if operation is None:
        return job
    kept = {key: value for key, value in job.items() if key in _ACTING}
    size = units.fio_size(int(kept.setdefault("nrfiles", DEFAULT_FILES)) * BLOCK_BYTES)
    kept |= {"rw": "read", "bs": "4k", "size": size, "iodepth": 1, "direct": 0, "ramp_time": "0s"}
    kept["files"] = "fresh"
    return kept if operation == "stat" else kept | {"runtime": "none"}


def lack_of_metric(metric: Metric, cell: Cell) -> str | None:
    """Returns why a metric does not suit a cell's kind of work, and the fix."""
    if not cell.metadata_operation:
        return "it counts create, stat and delete. Use iops." if metric == "ops" else None
    if operation_of(metric) or (higher_is_better(metric) and metric != "ops"):
        return "it moves no data. Use ops, latency, a percentile or cpu."
    return None


def file_counts(cell: Cell) -> list[int]:
    """Returns how many files each single job works on. A cell that moves data has none."""
    if not cell.metadata_operation:
        return []
    return [int(job.get("nrfiles", 1)) for job in cell.jobs for _ in range(int(job["numjobs"]))]


def folders_to_make(cell: Cell) -> dict[str, int]:
    """Returns each job's folder, and the files that must be in it when the trial starts."""
    empty = cell.metadata_operation == "create"
    return {f"{FOLDER_PREFIX}.{slot}": 0 if empty else count for slot, count in enumerate(file_counts(cell))}


def making_seconds(cell: Cell, operation_seconds: float) -> float:
    """Returns the time to make those files. The folders are filled at the same time."""
    return max(folders_to_make(cell).values(), default=0) * operation_seconds


def handling_seconds(cell: Cell, operation_seconds: float) -> float:
    """Returns the time to create and delete a trial's files, timed or not, and for fio to look each one up."""
    counts = file_counts(cell)
    return (2 * max(counts, default=0) + sum(counts) / 2) * operation_seconds


def metadata_notices(workloads: list[Workload]) -> list[str]:
    """Returns what a study of metadata should know beforehand."""
    operations = {cell.metadata_operation for workload in workloads for cell in workload.cells}
    notices = []
    if operations - {None}:
        notices.append("Metadata workloads use empty files and no ramp. Options for moving data do not apply to them.")
    if operations & {"create", "delete"}:
        notices.append("A trial of create or delete lasts until each job has done its nrfiles, whatever the runtime.")
    return notices
