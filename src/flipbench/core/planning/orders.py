"""Turns a command's blocks into the runner's orders: job files, seeds and agreed start times."""

import hashlib
import math
from collections.abc import Callable

from flipbench.core import units
from flipbench.core.fio import jobs as job_files
from flipbench.core.fio.options import block_sizes, read_share
from flipbench.core.fio.pacing import has_random_gaps, with_scattered_rates
from flipbench.core.formats.commands import ShellCommand
from flipbench.core.formats.tasks import TrialOrder
from flipbench.core.models import Options
from flipbench.core.planning import blocks, metadata
from flipbench.core.planning.added_jobs import place_copies
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.common_files import of_one_client, on_common_files
from flipbench.core.planning.cpu import least_rest_seconds
from flipbench.core.planning.files import FRESH, working_set_bytes
from flipbench.core.planning.plan import Cell, Plan
from flipbench.core.planning.ramps import lead_in_seconds, ramps_apart, staggered
from flipbench.core.planning.spans import spans_of

# A trial that overruns by this much has stalled.
_STALL_SECONDS = 120
_CRAWL = blocks.AssumedSpeed(128 * units.KIB, io_seconds=0.1, sync_seconds=0.1)
_CRAWL_OPERATION_SECONDS = 0.1
_LONGEST_TRIAL_SECONDS = 12 * 3600


def trials_of(command: list[Block]) -> list[tuple[str, Block, int]]:
    """Returns each trial of a command, in order: its name, its block and its workload."""
    trials = [(block, workload) for block in command for workload in block.workloads]
    return [(f"trial-{number:03}", block, workload) for number, (block, workload) in enumerate(trials)]


def command_orders(
    plan: Plan,
    command: list[Block],
    name: str,
    earliest: float,
    job_limits: Callable[[int, int], list[int] | None] = lambda workload, arm: None,
) -> list[TrialOrder]:
    """Returns an order for each trial. `earliest` is when every client should be connected and ready.

    Given a workload and an arm, `job_limits` returns the most bytes that each job may write, if it has a limit.
    """
    orders = []
    for number, (trial_name, block, workload) in enumerate(trials_of(command)):
        arm, cell = plan.arms[block.arm], blocks.cell_of(plan, block, workload)
        if cell.command:
            orders.append(_shell_order(trial_name, cell, cell.command))
            continue
        planned = plan.workloads[workload].cells[block.arm]
        placed = place_copies(cell, planned, arm.file_set)
        if cell.files == "common":
            placed = on_common_files(placed, plan.file_sets[arm.file_set], arm.clients)
        runtime = cell.runtime_seconds
        timing: Options = {"time_based": 1, "runtime": units.fio_duration(runtime)} if runtime else {}
        start_at = earliest + metadata.making_seconds(cell, metadata.SLOW_SECONDS) + cell.pause_seconds
        if block.on_the_minute:
            before_minute = cell.ramp_seconds + blocks.MINUTE_MARGIN_SECONDS
            start_at = math.ceil((start_at + before_minute) / 60) * 60 - before_minute
        longest = runtime or min(blocks.size_bound_seconds(cell, _CRAWL), _LONGEST_TRIAL_SECONDS)
        longest += metadata.handling_seconds(cell, _CRAWL_OPERATION_SECONDS)
        seed = hashlib.sha256(f"{plan.seed} {name} {number}".encode()).digest()
        jobs = [job.options | timing for job in placed]
        if workload in block.rates and not has_random_gaps(jobs[0]):
            jobs = with_scattered_rates(jobs, int.from_bytes(seed))
        jobs, ramps = _jobs_and_ramps(plan, block, workload, cell, jobs, job_limits(workload, block.arm))
        # Where all the data fits in a cache that starts empty, the ramp must be able to fill it.
        cache_bytes = plan.target_of(arm).own_cache_bytes(arm.settings)
        moves = working_set_bytes(of_one_client(planned, arm.clients)) > cache_bytes
        orders.append(
            TrialOrder(
                name=trial_name,
                job=job_files.render(jobs, ramps),
                seed=int.from_bytes(seed[:4]) >> 2,
                ramp_seconds=cell.ramp_seconds,
                pause_seconds=cell.pause_seconds,
                timeout_seconds=cell.ramp_seconds + longest + _STALL_SECONDS,
                start_at=start_at if arm.clients > 1 or block.on_the_minute else None,
                may_start_minutes_later=block.on_the_minute and arm.clients == 1,
                needs=sorted({job.pool for job in placed} - {FRESH}),
                writes=sorted({f"{job.pool}.*" for job in placed if read_share(job.options) < 1}),
                spans=spans_of(cell, jobs, ramps, f"{workload}.{block.arm}.{len(jobs)}") if moves else [],
                folders=metadata.folders_to_make(cell),
                least_rest_seconds=least_rest_seconds(cell),
            )
        )
        if block.on_the_minute:
            earliest = start_at + cell.ramp_seconds + longest + blocks.SLACK_SECONDS
        else:
            earliest += blocks.trial_seconds(plan, block, workload)
    return orders


def _shell_order(name: str, cell: Cell, command: ShellCommand) -> TrialOrder:
    """Returns the order for a trial of a shell command. `prepare`, the command and each write-back get the limit."""
    timeout_seconds = 4 * command.time_limit_seconds + _STALL_SECONDS
    return TrialOrder(
        name=name,
        job="",
        command=command,
        seed=0,
        ramp_seconds=0,
        pause_seconds=cell.pause_seconds,
        timeout_seconds=timeout_seconds,
    )


def _jobs_and_ramps(
    plan: Plan, block: Block, workload: int, cell: Cell, jobs: list[Options], limits: list[int] | None
) -> tuple[list[Options], list[Options]]:
    """Returns a trial's jobs as fio gets them, and any ramp that runs as jobs of its own."""
    planned, writes_once = plan.workloads[workload], plan.target_of(plan.arms[block.arm]).writes_files_once
    long_timing = block.timings[workload] if block.long else None
    lead_seconds = lead_in_seconds(planned, cell, long_timing) if workload in block.rates else 0
    ramps = []
    if ramps_apart(planned, long_timing) and cell.ramp_seconds > lead_seconds:
        jobs = [_without(job, "ramp_time") for job in jobs]
        ramps = [job | {"runtime": units.fio_duration(round(cell.ramp_seconds - lead_seconds, 6))} for job in jobs]
    if lead_seconds:
        jobs = staggered(jobs, cell, lead_seconds)
    if cell.files == "fresh" and not cell.metadata_operation:
        # The measured jobs must still find no files.
        ramps = [ramp | {"filename_format": f"{ramp['filename_format']}.ramp"} for ramp in ramps]
    elif writes_once:
        # Objects are slow to look up. fio would do that for all jobs in turn, and clients would start seconds apart.
        jobs, ramps = ([job | {"create_serialize": 0} for job in each] for each in (jobs, ramps))
    if blocks.ends_when_full(plan, block, cell):
        jobs = [_without(job, "time_based", "io_size") for job in jobs]
        if writes_once:
            ramps = [_without(ramp, "time_based", "io_size") for ramp in ramps]
    for number, limit_bytes in enumerate(limits or []):
        size_bytes = units.parse_size(jobs[number]["size"])
        if ramps and limit_bytes < 2 * size_bytes:
            ramp_share = cell.ramp_seconds / (cell.ramp_seconds + (cell.runtime_seconds or 0))
            ramp_bytes = _whole_blocks(ramps[number], int(limit_bytes * ramp_share))
            ramps[number], limit_bytes = _ending_at(ramps[number], ramp_bytes), limit_bytes - ramp_bytes
        jobs[number] = _ending_at(jobs[number], _whole_blocks(jobs[number], limit_bytes))
    return jobs, ramps


def _whole_blocks(job: Options, size_bytes: int) -> int:
    block_bytes = max(block_sizes(job))
    return max(size_bytes // block_bytes, 1) * block_bytes


def _ending_at(job: Options, limit_bytes: int) -> Options:
    """Returns a job that ends at its runtime or at these bytes. Its files keep their size, and so their span."""
    if limit_bytes >= units.parse_size(job["size"]):
        return job
    return _without(job, "time_based") | {"io_size": limit_bytes}


def _without(job: Options, *keys: str) -> Options:
    return {key: value for key, value in job.items() if key not in keys}
