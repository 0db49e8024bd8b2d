"""Estimates a plan's trials, blocks and time, in the best case and in the worst."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

from flipbench.core.formats.trials import BlockKind
from flipbench.core.planning import blocks, turns
from flipbench.core.planning.blocks import Block, TimeCase
from flipbench.core.planning.capacity import MIN_SEARCH_TRIALS, SEARCH_BUDGET
from flipbench.core.planning.plan import Plan, ShortTrial, Timing
from flipbench.core.study.clients import Clients

# What AWS adds, least and most. These are estimates; none was measured on an account.
LAUNCH_SECONDS = {"linux": (90, 180), "windows": (240, 480)}
BLOCK_OVERHEAD_SECONDS = {"linux": (10, 25), "windows": (20, 45)}
# How far ahead the agreed start of several clients is set; and from their last trial to the next command.
_LEAD_SECONDS = {"linux": 15, "windows": 75}
_HAND_IN_SECONDS = 5
CLEAN_UP_SECONDS = (60, 420)
SETTLE_SECONDS = (60, 900)
# Under `runtime: auto`, the most full-length pilot trials of one workload under one arm.
MAX_PILOTS = 12


@dataclass
class Extent:
    trials: int = 0
    fio_runs: int = 0
    # Commands to the clients.
    blocks: int = 0
    # All but writing the files, which `preparing_seconds` has apart.
    seconds: float = 0
    preparing_seconds: float = 0
    # (workload, arm) to the seconds of load that it puts on its target.
    load_seconds: dict[tuple[int, int], float] = field(default_factory=dict)

    def add_rounds(self, plan: Plan, round_blocks: list[Block], looks: list[int], case: TimeCase) -> None:
        """Adds `looks[-1]` rounds, each of one block for each arm. No command goes past a look."""
        round_blocks = [block for block in round_blocks if block.workloads]
        if not (round_blocks and looks[-1]):
            return
        for block in round_blocks:
            self._add_trials(plan, block, looks[-1], case)
        if (together := turns.rounds_per_command(plan, round_blocks)) > 1:
            commands = sum(math.ceil((end - start) / together) for start, end in pairwise([0, *looks]))
            self._add_commands(plan, round_blocks[0].arm, commands, case)
            return
        by_arm = {block.arm: block for block in round_blocks}
        for group in turns.arm_groups(plan, [*by_arm]):
            queue = [part for arm in group for part in blocks.split(plan, by_arm[arm])]
            while queue:
                self._add_commands(plan, group[0], looks[-1], case)
                queue = queue[len(turns.first_command(plan, queue)) :]

    def add_command(self, plan: Plan, command: list[Block], case: TimeCase) -> None:
        """Adds blocks that go to the clients together."""
        for block in command:
            self._add_trials(plan, block, 1, case)
        self._add_commands(plan, command[0].arm, 1, case)

    def _add_commands(self, plan: Plan, arm: int, count: int, case: TimeCase) -> None:
        self.blocks += count
        self.seconds += count * overhead_seconds(plan, arm, case)

    def _add_trials(self, plan: Plan, block: Block, times: int, case: TimeCase) -> None:
        self.trials += times * len(block.workloads)
        self.fio_runs += times * len(block.workloads) * plan.arms[block.arm].clients
        for workload in block.workloads:
            seconds = times * blocks.trial_seconds(plan, block, workload, case)
            self.seconds += seconds
            self.load_seconds[workload, block.arm] = self.load_seconds.get((workload, block.arm), 0) + seconds


def extent(plan: Plan, case: TimeCase) -> Extent:
    """Returns what a whole study runs, if it stops at its first look or at its last."""
    total = Extent()
    for phase in range(plan.phases):
        for block in (*blocks.preparing_blocks(plan, phase), *blocks.soaking_blocks(plan, phase)):
            total.add_command(plan, [block], case)
        _add_measuring(total, plan, phase, case)
    for number, arm in enumerate(plan.arms):
        if case is TimeCase.WORST or plan.diagnose_rounds or arm.baseline is None:
            diagnosis = Block(
                kind="diagnose",
                phase=arm.phase,
                arm=number,
                workloads=[w for w in range(len(plan.workloads)) if blocks.can_diagnose(plan, w, number)],
                runtime_seconds=blocks.DIAGNOSIS_RUNTIME_SECONDS,
            )
            total.add_rounds(plan, [diagnosis], [blocks.diagnosis_rounds(plan)], case)
    speed = case.pick(blocks.FAST_BYTES_PER_SECOND, blocks.SLOW_BYTES_PER_SECOND)
    total.preparing_seconds = sum(files.prepared_bytes * files.clients for files in plan.file_sets) / speed
    if plan.rig.remote:
        total.seconds += max(case.pick(*LAUNCH_SECONDS[fleet.os]) for fleet in plan.rig.fleets if fleet)
        total.seconds += case.pick(*CLEAN_UP_SECONDS)
    total.seconds += slow_flip_seconds(plan, case)
    return total


def rounds(plan: Plan, case: TimeCase) -> int:
    """Returns the fewest or the most rounds that one comparison counts."""
    counts = []
    for workload in plan.workloads:
        looks = plan.short_looks(workload.short_trials[0]) if workload.short_trials else plan.looks
        counts.append(case.pick(looks[0], looks[-1]))
    return case.pick(min(counts), max(counts))


def slow_flip_seconds(plan: Plan, case: TimeCase) -> float:
    """Returns the time of the flips between phases. The first may already have its values; restoring comes after."""
    slow = [setting for name in plan.rig.setting_names if (setting := plan.rig.setting(name)).slow_seconds]
    if not slow:
        return 0
    flips = case.pick(plan.phases - 1, plan.phases)
    cooldown = max(setting.cooldown_seconds for setting in slow)
    return flips * max(setting.slow_seconds for setting in slow) + max(flips - 1, 0) * cooldown


def overhead_seconds(plan: Plan, arm: int, case: TimeCase) -> float:
    """Returns what one command takes besides its trials."""
    seconds = 0.0
    if fleet := plan.rig.fleets[plan.arms[arm].fleet]:
        seconds = case.pick(*BLOCK_OVERHEAD_SECONDS[fleet.os])
        if plan.arms[arm].clients > 1:
            seconds = max(seconds, usual_lead_seconds(fleet) + _HAND_IN_SECONDS)
    if plan.settle:
        seconds += case.pick(*SETTLE_SECONDS)
    return seconds


def usual_lead_seconds(fleet: Clients) -> float:
    """Returns the time that a task is given to reach a fleet's clients and connect."""
    return _LEAD_SECONDS[fleet.os] + fleet.size / 10


def deadline_seconds(plan: Plan) -> float:
    """Returns the study's deadline. It is generous: it is there to end a study that hangs, not one that is slow."""
    if plan.max_seconds:
        return plan.max_seconds
    most = extent(plan, TimeCase.WORST)
    size_bound = any(cell.runtime_seconds is None for workload in plan.workloads for cell in workload.cells)
    return (20 if size_bound else 2) * most.seconds + 8 * most.preparing_seconds + 3600


def _add_measuring(total: Extent, plan: Plan, phase: int, case: TimeCase) -> None:
    """Adds a phase's rounds. At worst, short trials run to their last look and then give way to full-length ones."""
    arms = [number for number, arm in enumerate(plan.arms) if arm.phase == phase]

    def add(kind: BlockKind, workloads: list[int], looks: list[int], timings: dict[int, Timing]) -> None:
        one_round = [Block(kind=kind, phase=phase, arm=arm, workloads=workloads, timings=timings) for arm in arms]
        total.add_rounds(plan, one_round, case.pick(looks[:1], looks), case)

    everything = [*range(len(plan.workloads))]
    short = {w: workload.short_trials[0] for w, workload in enumerate(plan.workloads) if workload.short_trials}
    add("warmup", everything, [plan.warmup_rounds], {})
    if plan.resumptions:
        resumed = plan.resumptions[-1]
        going_on = sorted({more.workload for more in resumed.questions.values()})
        looks = [min(2, resumed.more_rounds), resumed.more_rounds]
        full_length = {more.workload for more in resumed.questions.values() if more.full_length}
        still_short = [w for w in going_on if w in short and w not in full_length]
        add("counted", going_on, looks, {w: plan.workloads[w].short_trials[-1].timing for w in still_short})
        # Short trials may yet need pilots, and give way to full-length ones.
        add("pilot", case.pick([], still_short), [*range(1, MAX_PILOTS + 1)], {})
        add("counted", case.pick([], still_short), plan.looks, {})
        return
    seeking = [w for w, workload in enumerate(plan.workloads) if workload.metric == "capacity"]
    add("search", seeking, [*range(MIN_SEARCH_TRIALS, SEARCH_BUDGET + 1)], {})
    if short:
        add("pilot", [*short], [*range(1, MAX_PILOTS + 1)], {})
        looks = plan.short_looks(max(short.values(), key=lambda trial: trial.max_rounds))
        timings = {
            w: case.pick(trial.timing, _slowest_timing(plan.workloads[w].short_trials)) for w, trial in short.items()
        }
        add("counted", [*short], looks, timings)
    add("counted", case.pick([w for w in everything if w not in short], everything), plan.looks, {})


def _slowest_timing(trials: list[ShortTrial]) -> Timing:
    """Returns a timing at which the rounds of the shortest trial last as long as those of any of them.

    Where the rounds are stated, or were cut to a limit, a longer trial has no fewer of them.
    """
    ramp_seconds, rounds = trials[0].timing.ramp_seconds, trials[0].max_rounds
    longest_seconds = max(trial.max_rounds * sum(trial.timing) for trial in trials)
    return Timing(ramp_seconds, longest_seconds / rounds - ramp_seconds)
