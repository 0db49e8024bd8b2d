"""Blocks: what one command to the clients does, and how long it takes."""

import math
from collections.abc import Iterable

from flipbench.core import units
from flipbench.core.formats.trials import BlockKind
from flipbench.core.models import StoredModel
from flipbench.core.planning.plan import Cell, Plan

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


class Block(StoredModel):
    kind: BlockKind
    phase: int
    round: int = 0
    arm: int
    workloads: list[int] = []
    # In place of each workload's own, for a soak or a diagnosis.
    runtime_seconds: float | None = None


def trial_bytes(cell: Cell) -> int:
    """What one client moves in a trial that ends when its bytes are done."""
    return sum(units.parse_size(job.get("io_size", job["size"])) * int(job["numjobs"]) for job in cell.jobs)


def trial_seconds(plan: Plan, block: Block, workload: int, most: bool = False) -> float:
    """From the start of one trial's pause to the start of the next one's."""
    cell = plan.workloads[workload].cells[block.arm]
    runtime = block.runtime_seconds or cell.runtime_seconds
    if runtime is None:
        runtime = trial_bytes(cell) / (SLOW_BYTES_PER_SECOND if most else FAST_BYTES_PER_SECOND)
    seconds = cell.pause_seconds + cell.ramp_seconds + runtime
    if block.kind == "diagnose":
        return math.ceil((seconds + SLACK_SECONDS) / 60) * 60
    return seconds + (SLACK_SECONDS if plan.arms[block.arm].clients > 1 else FIO_START_SECONDS)


def block_seconds(plan: Plan, block: Block, most: bool = False) -> float:
    return sum(trial_seconds(plan, block, workload, most) for workload in block.workloads)


def split(plan: Plan, block: Block) -> list[Block]:
    """Parts of at most an hour. A trial after which all must wait is a part by itself."""
    parts: list[Block] = []
    filled = math.inf
    for workload in block.workloads:
        seconds = trial_seconds(plan, block, workload, most=True)
        unknown_end = plan.workloads[workload].cells[block.arm].runtime_seconds is None
        if plan.settle or (unknown_end and plan.arms[block.arm].clients > 1):
            seconds = math.inf
        if filled + seconds > LONGEST_BLOCK_SECONDS:
            parts.append(block.model_copy(update={"workloads": []}))
            filled = 0
        parts[-1].workloads.append(workload)
        filled += seconds
    return parts


def preparing_blocks(plan: Plan, phase: int, fleets: Iterable[int] | None = None) -> list[Block]:
    """One per set of files, under the settings of the arm with the most clients among its users."""
    chosen: dict[int, int] = {}
    for number, arm in enumerate(plan.arms):
        if arm.phase == phase and (fleets is None or arm.fleet in fleets):
            best = chosen.setdefault(arm.file_set, number)
            chosen[arm.file_set] = number if arm.clients > plan.arms[best].clients else best
    return [Block(kind="prepare", phase=phase, arm=arm) for arm in chosen.values()]


def soaking_blocks(plan: Plan, phase: int) -> list[Block]:
    """The study's own workloads, in equal shares, on each target in turn."""
    if not plan.soak_seconds:
        return []
    workloads = [*range(len(plan.workloads))]
    repeats = math.ceil(plan.soak_seconds / len(workloads) / (LONGEST_BLOCK_SECONDS - 300))
    runtime = max(round(plan.soak_seconds / len(workloads) / repeats, 3), 0.1)
    sites = {(a.target, a.fleet): n for n, a in reversed([*enumerate(plan.arms)]) if a.phase == phase}
    soaks = (
        Block(kind="soak", phase=phase, arm=arm, workloads=workloads * repeats, runtime_seconds=runtime)
        for arm in sorted(sites.values())
    )
    return [part for soak in soaks for part in split(plan, soak)]


def can_diagnose(plan: Plan, workload: int, arm: int) -> bool:
    """A counted trial of two minutes covers a whole minute by itself; a size-bound one cannot be made to."""
    runtime = plan.workloads[workload].cells[arm].runtime_seconds
    return plan.target_of(plan.arms[arm]).has_server_metrics and runtime is not None and runtime < 120


def diagnosis_rounds(plan: Plan) -> int:
    return 1 if plan.diagnose_rounds is None else plan.diagnose_rounds
