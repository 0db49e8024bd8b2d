"""The least and the most that a plan can run: trials, blocks and time."""

from dataclasses import dataclass, field

from flipbench.core.planning import blocks
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.plan import Plan

# What AWS adds, least and most. These are estimates; none was measured on an account.
LAUNCH_SECONDS = {"linux": (90, 180), "windows": (240, 480)}
BLOCK_OVERHEAD_SECONDS = {"linux": (10, 25), "windows": (20, 45)}
CLEAN_UP_SECONDS = (60, 420)
SETTLE_SECONDS = (60, 900)


@dataclass
class Extent:
    trials: int = 0
    fio_runs: int = 0
    blocks: int = 0
    # All but writing the files, which `preparing_seconds` has apart.
    seconds: float = 0
    preparing_seconds: float = 0
    # (workload, arm) to the seconds of load that it puts on its target.
    load_seconds: dict[tuple[int, int], float] = field(default_factory=dict)


def extent(plan: Plan, most: bool) -> Extent:
    total = Extent()
    rounds = plan.warmup_rounds + plan.looks[-1 if most else 0]
    everything = [*range(len(plan.workloads))]
    for phase in range(plan.phases):
        for block in (*blocks.preparing_blocks(plan, phase), *blocks.soaking_blocks(plan, phase)):
            _add(total, plan, block, 1, most)
    for number, arm in enumerate(plan.arms):
        _add(
            total,
            plan,
            Block(kind="counted", phase=arm.phase, arm=number, workloads=everything),
            rounds,
            most,
        )
        if most or plan.diagnose_rounds or arm.baseline is None:
            diagnosis = Block(
                kind="diagnose",
                phase=arm.phase,
                arm=number,
                workloads=[workload for workload in everything if blocks.can_diagnose(plan, workload, number)],
                runtime_seconds=blocks.DIAGNOSIS_RUNTIME_SECONDS,
            )
            _add(total, plan, diagnosis, blocks.diagnosis_rounds(plan), most)
    speed = blocks.SLOW_BYTES_PER_SECOND if most else blocks.FAST_BYTES_PER_SECOND
    total.preparing_seconds = sum(files.prepared_bytes * files.clients for files in plan.file_sets) / speed
    if plan.rig.remote:
        total.seconds += max(LAUNCH_SECONDS[fleet.os][most] for fleet in plan.rig.fleets if fleet)
        total.seconds += CLEAN_UP_SECONDS[most]
    total.seconds += slow_flip_seconds(plan, most)
    return total


def slow_flip_seconds(plan: Plan, most: bool) -> float:
    """Flips between phases. The first phase may already have its values; restoring them comes after."""
    slow = [setting for name in plan.rig.setting_names if (setting := plan.rig.setting(name)).slow_seconds]
    if not slow:
        return 0
    flips = plan.phases if most else plan.phases - 1
    cooldown = max(setting.cooldown_seconds for setting in slow)
    return flips * max(setting.slow_seconds for setting in slow) + max(flips - 1, 0) * cooldown


def overhead_seconds(plan: Plan, arm: int, most: bool) -> float:
    """What one block takes besides its trials."""
    fleet = plan.rig.fleets[plan.arms[arm].fleet]
    return (BLOCK_OVERHEAD_SECONDS[fleet.os][most] if fleet else 0) + plan.settle * SETTLE_SECONDS[most]


def deadline_seconds(plan: Plan) -> float:
    """Generous, since it is there to end a study that hangs, not one that is slow."""
    if plan.max_seconds:
        return plan.max_seconds
    most = extent(plan, most=True)
    size_bound = any(cell.runtime_seconds is None for workload in plan.workloads for cell in workload.cells)
    return (20 if size_bound else 2) * most.seconds + 8 * most.preparing_seconds + 3600


def _add(total: Extent, plan: Plan, block: Block, times: int, most: bool) -> None:
    parts = len(blocks.split(plan, block)) if block.kind != "prepare" else 1
    total.blocks += times * parts
    total.seconds += times * parts * overhead_seconds(plan, block.arm, most)
    total.trials += times * len(block.workloads)
    total.fio_runs += times * len(block.workloads) * plan.arms[block.arm].clients
    for workload in block.workloads:
        seconds = times * blocks.trial_seconds(plan, block, workload, most)
        total.seconds += seconds
        total.load_seconds[workload, block.arm] = total.load_seconds.get((workload, block.arm), 0) + seconds
