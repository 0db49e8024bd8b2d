"""Limits that keep planning to seconds, and a block's output to what one function can take in."""

from flipbench.core.errors import BadInput
from flipbench.core.planning.files import distinct_layouts
from flipbench.core.planning.plan import Arm, Cell, Workload
from flipbench.core.study.workloads import ResolvedWorkload

MAX_FIO_RUNS = 20_000
MAX_REMOTE_BLOCKS = 250
MAX_JOB_ENTRIES = 10_000
MAX_LAID_OUT_JOBS = 100_000
# Of one command on AWS, counted by `output_units`. `python -m benchmarks.collecting` shows that this many fit.
MAX_OUTPUT_UNITS = 20_000
# Storing one client's files of a trial takes about as long as reading this many jobs.
_UNITS_PER_RUN = 4
MAX_JOBS_ON_A_CLIENT = 1024
# However many jobs a capacity adds, a command has room for this many of its trials.
_TRIALS_WITH_ADDED_JOBS = 4


def limit_passed_by(fio_runs: int, blocks: int, remote: bool) -> str | None:
    """Returns, as words, the limit that a study of this size passes, if there is one."""
    if fio_runs > MAX_FIO_RUNS:
        return f"{fio_runs:,} fio runs, over the limit of {MAX_FIO_RUNS:,}"
    if remote and blocks > MAX_REMOTE_BLOCKS:
        return f"{blocks:,} blocks, over the limit of {MAX_REMOTE_BLOCKS} on AWS"
    return None


def refuse_too_many_entries(arms: int, workloads: list[ResolvedWorkload]) -> None:
    """Refuses a study before its cells are planned: each entry of `jobs` is checked under each arm."""
    entries = sum(len(workload.jobs) or 1 for workload in workloads)
    if arms * entries > MAX_JOB_ENTRIES:
        raise BadInput(
            "workloads",
            f"{arms} arms and {entries:,} entries of `jobs` in all workloads make {arms * entries:,}, "
            f"over the limit of {MAX_JOB_ENTRIES:,}. Use fewer, or split the study.",
        )


def refuse_too_many_jobs(arms: list[Arm], workloads: list[Workload], remote: bool) -> None:
    """Refuses a study before its files are planned, job by job."""
    laid_out = 0
    for file_set in {arm.file_set for arm in arms}:
        users = [number for number, arm in enumerate(arms) if arm.file_set == file_set]
        cells = distinct_layouts(workload.cells[user] for workload in workloads for user in users)
        laid_out += sum(cell.job_count for cell in cells)
    if laid_out > MAX_LAID_OUT_JOBS:
        raise BadInput(
            "workloads",
            f"The workloads that differ in their files have {laid_out:,} jobs in all, over the limit of "
            f"{MAX_LAID_OUT_JOBS:,}. Use fewer sizes or jobs, or split the study.",
        )
    for workload in workloads:
        for arm, cell in zip(arms, workload.cells, strict=True):
            if remote and output_units(arm, cell) > MAX_OUTPUT_UNITS:
                most = MAX_OUTPUT_UNITS // arm.clients - _UNITS_PER_RUN
                raise BadInput(
                    "workloads",
                    f"{arm.clients} clients with {cell.job_count:,} jobs each would write more than one step can read "
                    f"({workload.name}). Use at most {most:,} jobs, with a greater iodepth, or fewer clients.",
                )


def most_added_jobs(clients: int, remote: bool) -> int:
    """Returns up to how many jobs a capacity may give each client."""
    if not remote:
        return MAX_JOBS_ON_A_CLIENT
    return min(MAX_OUTPUT_UNITS // _TRIALS_WITH_ADDED_JOBS // clients - _UNITS_PER_RUN, MAX_JOBS_ON_A_CLIENT)


def output_units(arm: Arm, cell: Cell) -> int:
    """Returns the work of collecting one trial, in jobs: fio writes about 35 KB for each."""
    return arm.clients * (cell.job_count + _UNITS_PER_RUN)
