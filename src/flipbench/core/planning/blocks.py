"""Blocks: trials that run one after another under one arm, and how long they take."""

import math
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple, TypeVar

from flipbench.core import units
from flipbench.core.fio.options import block_sizes, read_share
from flipbench.core.fio.pacing import offered_bytes_per_second
from flipbench.core.formats.trials import BlockKind, Timing, TrialSummary
from flipbench.core.models import StoredModel
from flipbench.core.planning import metadata
from flipbench.core.planning.added_jobs import with_jobs
from flipbench.core.planning.capacity import at_rate
from flipbench.core.planning.commands import ASSUMED_SECONDS
from flipbench.core.planning.plan import Cell, Plan
from flipbench.core.planning.size_limits import MAX_OUTPUT_UNITS, output_units
from flipbench.core.study.model import FULL_RUNTIME_SECONDS

# An hour, less room to connect and to hand in results.
LONGEST_BLOCK_SECONDS = 3300
FIO_START_SECONDS = 0.3
# Between trials that start at agreed times: fio's start, and syncing what was written.
SLACK_SECONDS = 3
# A diagnosis trial covers one clock minute, with this much to spare on each side.
MINUTE_MARGIN_SECONDS = 6
DIAGNOSIS_RUNTIME_SECONDS = 60 + 2 * MINUTE_MARGIN_SECONDS
# Speeds to assume where only the bytes are known.
FAST_BYTES_PER_SECOND = units.GIB
SLOW_BYTES_PER_SECOND = 32 * units.MIB
# A soak goes from target to target in turns as long as a default trial, so that none rests for longer before its first
# round than between two. On AWS each turn is a command, so there are fewer and longer ones.
_SOAK_TURN_SECONDS = FULL_RUNTIME_SECONDS
# For one target, and for all of them.
_MOST_REMOTE_SOAK_TURNS, _MOST_REMOTE_SOAK_BLOCKS = 16, 64
T = TypeVar("T")


class AssumedSpeed(NamedTuple):
    bytes_per_second: float
    io_seconds: float
    sync_seconds: float


_FAST = AssumedSpeed(FAST_BYTES_PER_SECOND, io_seconds=20e-6, sync_seconds=0.0005)
_SLOW = AssumedSpeed(SLOW_BYTES_PER_SECOND, io_seconds=0.003, sync_seconds=0.01)


class TimeCase(Enum):
    """Which end of an estimate: fast storage and the first look, or slow storage and the last."""

    BEST = "best"
    WORST = "worst"

    def pick(self, best: T, worst: T) -> T:
        return best if self is TimeCase.BEST else worst


class Block(StoredModel):
    kind: BlockKind
    phase: int
    round: int = 0
    arm: int
    workloads: list[int] = []
    # In place of each workload's own, for a soak or a diagnosis.
    runtime_seconds: float | None = None
    # By workload, where its trials are short ones or, if the block is `long`, long ones.
    timings: dict[int, Timing] = {}
    long: bool = False
    # Whether it is a soak of a few seconds that only finds out what the I/O costs.
    is_probe: bool = False
    # Whether each trial is timed to cover a clock minute, for server metrics.
    on_the_minute: bool = False
    # A wait before its first trial, which keeps rounds apart.
    rest_seconds: float = 0
    # By workload, the IOPS that a `capacity` workload offers, and the jobs that it has. Both are over all clients.
    rates: dict[int, float] = {}
    job_counts: dict[int, int] = {}
    # By workload, how long the trials of a shell command have been taking, once one has run.
    command_seconds: dict[int, float] = {}


def cell_of(plan: Plan, block: Block, workload: int) -> Cell:
    """Returns a workload's cell, with the jobs, the rate, the ramp and the run time that it has in this block."""
    cell = plan.workloads[workload].cells[block.arm]
    if workload in block.job_counts:
        cell = with_jobs(cell, block.job_counts[workload] // plan.arms[block.arm].clients)
    if workload in block.rates:
        cell = at_rate(cell, plan.arms[block.arm].clients, block.rates[workload])
    if rest_seconds := _rest_seconds(block, workload):
        cell = cell.model_copy(update={"pause_seconds": cell.pause_seconds + rest_seconds})
    ramp_seconds, runtime_seconds = _timing(cell, block, workload)
    if (ramp_seconds, runtime_seconds) == (cell.ramp_seconds, cell.runtime_seconds):
        return cell
    jobs = cell.jobs
    if ramp_seconds != cell.ramp_seconds:
        jobs = [job | {"ramp_time": units.fio_duration(ramp_seconds)} for job in jobs]
    return cell.model_copy(update={"jobs": jobs, "ramp_seconds": ramp_seconds, "runtime_seconds": runtime_seconds})


def label_trial(trial: TrialSummary, block: Block, workload: int) -> None:
    """Records on a trial the timing, the rate and the jobs that its block gave it."""
    if timing := block.timings.get(workload):
        trial.length = "long" if block.long else "short"
        trial.ramp_seconds, trial.runtime_seconds = timing
    trial.offered_iops, trial.job_count = block.rates.get(workload), block.job_counts.get(workload)


def load_seconds(plan: Plan, block: Block, workload: int) -> float:
    """Returns how long a timed trial loads its target."""
    ramp_seconds, runtime_seconds = _timing(plan.workloads[workload].cells[block.arm], block, workload)
    return ramp_seconds + (runtime_seconds or 0)


def _rest_seconds(block: Block, workload: int) -> float:
    return block.rest_seconds if block.workloads[:1] == [workload] else 0


def _timing(cell: Cell, block: Block, workload: int) -> tuple[float, float | None]:
    if cell.metadata_operation in ("create", "delete"):
        return 0, None
    return block.timings.get(workload) or (cell.ramp_seconds, block.runtime_seconds or cell.runtime_seconds)


def ends_when_full(plan: Plan, block: Block, cell: Cell) -> bool:
    """Returns whether a timed trial ends once its fresh files are full. Going on would overwrite, which is other work.

    A soak and a diagnosis only need their load to last, so they go on where files can be written twice.
    """
    if cell.files != "fresh" or cell.metadata_operation or not cell.runtime_seconds:
        return False
    is_judged = block.long or block.kind not in ("soak", "diagnose")
    return is_judged or plan.target_of(plan.arms[block.arm]).writes_files_once


def trial_bytes(cell: Cell) -> int:
    """Returns the bytes that one client moves in a trial that ends when its bytes are done."""
    return sum(units.parse_size(job.get("io_size", job["size"])) * int(job["numjobs"]) for job in cell.jobs)


def size_bound_seconds(cell: Cell, speed: AssumedSpeed) -> float:
    """Returns how long a trial takes that ends when its bytes are done: those of all its jobs, or its slowest job's."""
    seconds = trial_bytes(cell) / speed.bytes_per_second
    for job in () if cell.metadata_operation else cell.jobs:
        job_bytes = units.parse_size(job.get("io_size", job["size"]))
        ios = job_bytes / max(block_sizes(job))
        every = 1 if job.get("sync") not in (None, 0, "none") else int(job.get("fsync") or job.get("fdatasync") or 0)
        syncs = ios * (1 - read_share(job)) / every if every else 0
        waits = ios / int(job["iodepth"]) * speed.io_seconds * bool(job["direct"] or every) + syncs * speed.sync_seconds
        if "thinktime" in job:
            waits += ios / int(job.get("thinktime_blocks", 1)) * units.parse_seconds(job["thinktime"])
        rate = sum(offered_bytes_per_second(job))
        seconds = max(seconds, waits, job_bytes / rate if rate else 0)
    return seconds


def trial_seconds(plan: Plan, block: Block, workload: int, case: TimeCase = TimeCase.BEST) -> float:
    """Returns the time from the start of one trial's pause to the start of the next one's."""
    cell = plan.workloads[workload].cells[block.arm]
    ramp_seconds, runtime = _timing(cell, block, workload)
    if cell.command:
        runtime = block.command_seconds.get(workload) or case.pick(*ASSUMED_SECONDS)
    elif runtime is None:
        runtime = size_bound_seconds(cell, case.pick(_FAST, _SLOW))
    seconds = _rest_seconds(block, workload) + cell.pause_seconds + ramp_seconds + runtime
    seconds += metadata.handling_seconds(cell, case.pick(metadata.FAST_SECONDS, metadata.SLOW_SECONDS))
    if block.on_the_minute:
        return math.ceil((seconds + SLACK_SECONDS) / 60) * 60
    return seconds + (SLACK_SECONDS if plan.arms[block.arm].clients > 1 else FIO_START_SECONDS)


def block_seconds(plan: Plan, block: Block, case: TimeCase = TimeCase.BEST) -> float:
    return sum(trial_seconds(plan, block, workload, case) for workload in block.workloads)


def room_needed(plan: Plan, block: Block, workload: int) -> float:
    """Returns the most of a command's time that a trial takes. One after which all must wait takes it all."""
    cell = plan.workloads[workload].cells[block.arm]
    unknown_end = cell.runtime_seconds is None or cell.metadata_operation is not None
    if plan.settle or (unknown_end and plan.arms[block.arm].clients > 1):
        return math.inf
    seconds = trial_seconds(plan, block, workload, TimeCase.WORST)
    if not plan.rig.remote:
        return seconds
    # One run of a function must take in all that a command's trials wrote.
    output = output_units(plan.arms[block.arm], cell_of(plan, block, workload) if block.job_counts else cell)
    return max(seconds, LONGEST_BLOCK_SECONDS * output / MAX_OUTPUT_UNITS)


def split(plan: Plan, block: Block) -> list[Block]:
    """Returns a block in parts of at most an hour."""
    parts: list[list[int]] = []
    filled = math.inf
    for workload in block.workloads:
        seconds = room_needed(plan, block, workload)
        if filled + seconds > LONGEST_BLOCK_SECONDS:
            parts.append([])
            filled = 0
        parts[-1].append(workload)
        filled += seconds
    if len(parts) == 1:
        return [block]
    return [block.model_copy(update={"workloads": workloads}) for workloads in parts]


def preparing_blocks(plan: Plan, phase: int, fleets: Iterable[int] | None = None) -> list[Block]:
    """Returns one block to write each set of files, under the settings of its arm with the most clients."""
    chosen: dict[int, int] = {}
    for number, arm in enumerate(plan.arms):
        if arm.phase == phase and (fleets is None or arm.fleet in fleets):
            best = chosen.setdefault(arm.file_set, number)
            chosen[arm.file_set] = number if arm.clients > plan.arms[best].clients else best
    return [Block(kind="prepare", phase=phase, arm=arm) for arm in chosen.values()]


def soaking_blocks(plan: Plan, phase: int) -> list[Block]:
    """Returns the blocks that soak each target with the study's own workloads, in equal shares.

    Several targets take short turns, as in the rounds. Otherwise the first would regain its credits during the next.
    """
    if not plan.soak_seconds:
        return []
    workloads = [*range(len(plan.workloads))]
    sites = {(a.target, a.fleet): n for n, a in reversed([*enumerate(plan.arms)]) if a.phase == phase}
    turns = math.ceil(plan.soak_seconds / len(workloads) / _SOAK_TURN_SECONDS) if len(sites) > 1 else 1
    if plan.rig.remote and turns > 1:
        turns = min(turns, _MOST_REMOTE_SOAK_TURNS, _MOST_REMOTE_SOAK_BLOCKS // len(sites))
    soaks = []
    for share_seconds in _soak_turn_seconds(plan.soak_seconds / len(workloads), turns):
        repeats = math.ceil(share_seconds / (LONGEST_BLOCK_SECONDS - 300))
        runtime = max(round(share_seconds / repeats, 3), 0.1)
        for arm in sorted(sites.values()):
            soaks.append(
                Block(kind="soak", phase=phase, arm=arm, workloads=workloads * repeats, runtime_seconds=runtime)
            )
    return [part for soak in soaks for part in split(plan, soak)]


def _soak_turn_seconds(seconds: float, turns: int) -> list[float]:
    """Divides a soak into turns. Long ones halve towards the end, so that no target has a long rest before round 1."""
    lengths, longest = [], _SOAK_TURN_SECONDS
    for left in range(turns, 1, -1):
        lengths.append(min(longest, seconds / left))
        seconds, longest = seconds - lengths[-1], 2 * longest
    return [seconds, *reversed(lengths)]


def can_diagnose(plan: Plan, workload: int, arm: int) -> bool:
    """Whether a cell can be given an extra trial to collect server metrics.

    A counted trial of two minutes covers a whole minute by itself; a size-bound one cannot be made to.
    """
    cell = plan.workloads[workload].cells[arm]
    if cell.metadata_operation:
        return False
    runtime = cell.runtime_seconds
    return plan.target_of(plan.arms[arm]).has_server_metrics and runtime is not None and runtime < 120


def diagnosis_rounds(plan: Plan) -> int:
    return 1 if plan.diagnose_rounds is None else plan.diagnose_rounds
