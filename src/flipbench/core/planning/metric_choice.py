"""The metric that a workload is judged on, and whether every arm can give the metrics that it names."""

from typing import cast

from flipbench.core.errors import BadInput
from flipbench.core.fio.options import block_sizes, read_share
from flipbench.core.formats.metrics import Metric, default_metric, is_latency, operation_of
from flipbench.core.planning import traps
from flipbench.core.planning.arms import ResolvedArm
from flipbench.core.planning.capacity import check_capacity
from flipbench.core.planning.metadata import lack_of_metric
from flipbench.core.planning.plan import Cell
from flipbench.core.study.commands import COMMAND_METRICS
from flipbench.core.study.workloads import ResolvedWorkload


def choose_metric(workload: ResolvedWorkload, arms: list[ResolvedArm], cells: list[Cell]) -> Metric:
    """Returns the workload's own metric or, without one, the one that suits what its arms run."""
    metric = cast(Metric | None, workload.options.get("metric")) or _default(cells)
    check_capacity(workload, cells)
    if workload.seeks_capacity:
        metric = "capacity"
    if is_latency(metric):
        traps.check_latency_is_comparable(cells, f"{workload.place}.metric")
    places = {bound.metric: f"expect.{bound.metric}" for bound in workload.bounds if not bound.job} | {metric: "metric"}
    if workload.latency_bound:
        traps.check_latency_is_comparable(cells, f"{workload.place}.capacity")
        places[workload.latency_bound.metric] = "capacity"
    for named, key in places.items():
        for arm, cell in zip(arms, cells, strict=True):
            if lack := _lack(named, cell):
                under = f"Under '{arm.name}', this" if len(arms) > 1 else "This"
                raise BadInput(f"{workload.place}.{key}", f"{under} workload has no {named}: {lack}")
    _check_job_bounds(workload, cells)
    return metric


def _check_job_bounds(workload: ResolvedWorkload, cells: list[Cell]) -> None:
    numbers = {job.get("name"): number for number, job in enumerate(workload.jobs)}
    for bound in workload.bounds:
        if bound.job:
            place = f"{workload.place}.jobs[{numbers[bound.job]}].expect.{bound.metric}"
            if bound.metric == "cpu":
                raise BadInput(place, "The kernel's work cannot be shared out among jobs. Set it on the workload.")
            if bound.metric == "capacity":
                raise BadInput(place, "A capacity is the whole workload's. Set it on the workload.")
            for cell in cells:
                if lack := _lack(bound.metric, cell.of_job(bound.job)):
                    raise BadInput(place, f"Job '{bound.job}' has no {bound.metric}: {lack}")


def _default(cells: list[Cell]) -> Metric:
    """Returns the default metric.

    It is bandwidth where block sizes differ, since such I/Os cannot be compared by count.
    """
    sizes = [[size for job in cell.jobs for size in block_sizes(job)] for cell in cells]
    splits = {frozenset(job.get("bssplit") for job in cell.jobs) for cell in cells}
    if len({frozenset(each) for each in sizes}) > 1 or len(splits) > 1:
        return "bandwidth"
    return default_metric(min(sizes[0]))


def _lack(metric: Metric, cell: Cell) -> str | None:
    """Returns why a cell cannot give a metric, and the fix."""
    if metric in COMMAND_METRICS:
        return "that is for a `command`. Use a metric of I/O, such as iops or latency."
    if lack := lack_of_metric(metric, cell):
        return lack
    operation = operation_of(metric)
    writing = [job for job in cell.jobs if read_share(job) < 1]
    if operation == "read" and not any(map(read_share, cell.jobs)):
        return "it does not read. Leave out `read.`, or change rw."
    if operation == "write" and not writing:
        return "it does not write. Leave out `write.`, or change rw."
    if operation == "sync":
        syncing = [job for job in writing if job.get("fsync") or job.get("fdatasync")]
        if not syncing:
            return "fio times only the syncs of `fsync` and `fdatasync`. Set one of them, or leave out `sync.`."
        if is_latency(metric) and any(job["ioengine"] == "libaio" for job in syncing):
            return "under libaio, some versions of fio time syncs wrongly. Set ioengine: psync or io_uring."
    return None
