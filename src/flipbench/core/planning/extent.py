"""Estimates a plan's trials, blocks and time, in the best case and in the worst."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from flipbench.core.formats.trials import Timing
from flipbench.core.planning import blocks, looks, stages, turns
from flipbench.core.planning.blocks import Block, TimeCase
from flipbench.core.planning.plan import Plan, ShortTrial
from flipbench.core.planning.size_limits import limit_passed_by
from flipbench.core.planning.stages import Stage
from flipbench.core.study.clients import Clients

# What AWS adds, least and most. These are estimates; none was measured on an account.
LAUNCH_SECONDS = {"linux": (90, 180), "windows": (240, 480)}
BLOCK_OVERHEAD_SECONDS = {"linux": (10, 25), "windows": (20, 45)}
# How far ahead the agreed start of several clients is set; and from their last trial to the next command.
_LEAD_SECONDS = {"linux": 15, "windows": 75}
_HAND_IN_SECONDS = 5
CLEAN_UP_SECONDS = (60, 420)
_LOCAL_CLEAN_UP_SECONDS = 2
SETTLE_SECONDS = (60, 900)
_LATEST_DEADLINE_SECONDS = 300 * 86400


@dataclass
class Extent:
    trials: int = 0
    fio_runs: int = 0
    # Commands to the clients.
    blocks: int = 0
    # All but writing the files, which `preparing_seconds` has apart.
    seconds: float = 0
    preparing_seconds: float = 0
    # The counted rounds of the workload that has the most.
    rounds: int = 0
    has_long_trials: bool = False
    # By (workload, arm): its trials, and the seconds of load that they put on its target if they are timed.
    cell_trials: Counter[tuple[int, int]] = field(default_factory=Counter)
    load_seconds: dict[tuple[int, int], float] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, some_stages: Iterable[Stage], case: TimeCase) -> "Extent":
        total = cls()
        for stage in some_stages:
            total.add_stage(plan, stage, case)
        return total

    @classmethod
    def of_queue(cls, plan: Plan, queue: list[Block], case: TimeCase) -> "Extent":
        total = cls()
        total.add_queue(plan, queue, case)
        return total

    def add_stage(self, plan: Plan, stage: Stage, case: TimeCase, most_seconds: float = math.inf) -> int:
        """Adds a stage's rounds, or as many as fit in `most_seconds`. Returns how many that is."""
        one_round = stage.one_round(plan)
        if not (one_round and stage.rounds):
            return 0
        one_round[0].rest_seconds = rest_seconds(plan, stage)
        rounds = stage.rounds
        if most_seconds < math.inf:
            rounds = min(rounds, max(int(most_seconds / sum(blocks.block_seconds(plan, b) for b in one_round)), 0))
        self.has_long_trials |= stage.long and rounds > 0
        together = turns.rounds_per_command(plan, one_round)
        if together == 1:
            self.add_round(plan, one_round, case, rounds)
            return rounds
        for block in one_round:
            self._add_trials(plan, block, rounds, case)
        done = 0
        while done < rounds:
            look = max(looks.next_shared_look(done), stage.first_look) if stage.kind == "counted" else rounds
            self._add_commands(plan, one_round[0].arm, math.ceil((min(look, rounds) - done) / together), case)
            done = look
        return rounds

    def add_round(self, plan: Plan, one_round: list[Block], case: TimeCase, times: int = 1) -> None:
        """Adds a round that has one block for each arm, and commands of its own."""
        by_arm = {block.arm: block for block in one_round}
        for group in turns.arm_groups(plan, [*by_arm]):
            self.add_queue(plan, [part for arm in group for part in blocks.split(plan, by_arm[arm])], case, times)

    def add_queue(self, plan: Plan, queue: list[Block], case: TimeCase, times: int = 1) -> None:
        """Adds blocks that run in this order."""
        for block in queue:
            self._add_trials(plan, block, times, case)
        while queue:
            self._add_commands(plan, queue[0].arm, times, case)
            queue = queue[len(turns.first_command(plan, queue)) :]

    def _add_commands(self, plan: Plan, arm: int, count: int, case: TimeCase) -> None:
        self.blocks += count
        self.seconds += count * overhead_seconds(plan, arm, case)

    def _add_trials(self, plan: Plan, block: Block, times: int, case: TimeCase) -> None:
        self.trials += times * len(block.workloads)
        self.fio_runs += times * len(block.workloads) * plan.arms[block.arm].clients
        for workload in block.workloads:
            cell = (workload, block.arm)
            self.seconds += times * blocks.trial_seconds(plan, block, workload, case)
            self.cell_trials[cell] += times
            self.load_seconds[cell] = self.load_seconds.get(cell, 0) + times * blocks.load_seconds(
                plan, block, workload
            )


def extent(plan: Plan, case: TimeCase, checks: bool = True) -> Extent:
    """Returns what a whole study runs, if it stops at its first look or uses all its rounds.

    Without `checks` it leaves out the long trials and what they lead to, which run only if they fit.
    """
    # Within a given time, the most is run where everything is fast.
    speed_case = TimeCase.BEST if plan.time_seconds else case
    total = Extent(seconds=set_up_seconds(plan, speed_case))
    courses = stages.planned_courses(plan)
    if case is TimeCase.WORST and not (plan.resumptions or plan.time_seconds):
        for number, course in courses.items():
            course.timing = _slowest_timing(plan.workloads[number].short_trials)
    timings = {number: workload.first_timing for number, workload in enumerate(plan.workloads)}
    timings |= {number: course.timing for number, course in courses.items()}
    compared = {(w, n) for n, arm in enumerate(plan.arms) if arm.baseline for w in range(len(plan.workloads))}
    # At best every comparison is `same`, and its arm is explained by its baseline.
    same = compared if case is TimeCase.BEST and not plan.diagnose_rounds else set()
    for phase in range(plan.phases):
        total.add_queue(plan, blocks.preparing_blocks(plan, phase) + blocks.soaking_blocks(plan, phase), speed_case)
        for stage in stages.opening_stages(plan, phase, courses, case):
            total.add_stage(plan, stage, speed_case)
        checking = stages.checking_stages(plan, phase, timings, case) if checks else []
        diagnosis = stages.diagnosis_stage(plan, phase, same | stages.diagnosed_by(plan, checking))
        ends_at = (plan.time_seconds or math.inf) * (phase + 1) / plan.phases
        counted = stages.counted_stages(plan, phase, courses, case)
        if plan.time_seconds and counted:
            # No rest comes before the first round.
            total.seconds -= rest_seconds(plan, counted[0])
        rounds = sum(total.add_stage(plan, stage, speed_case, ends_at - total.seconds) for stage in counted)
        total.rounds = max(total.rounds, rounds)
        for stage in checking:
            fitted = _within_size(plan, stage, total, diagnosis)
            if not total.add_stage(plan, fitted, speed_case, ends_at - total.seconds) and stage.long:
                # The time has no room to check every workload, but it may have for one.
                one = replace(fitted, wanted={arm: set(sorted(own)[:1]) for arm, own in fitted.wanted.items()})
                total.add_stage(plan, one, speed_case, ends_at - total.seconds)
        total.add_stage(plan, diagnosis, speed_case, ends_at - total.seconds)
    speed = case.pick(blocks.FAST_BYTES_PER_SECOND, blocks.SLOW_BYTES_PER_SECOND)
    total.preparing_seconds = sum(files.total_prepared_bytes for files in plan.file_sets) / speed
    total.seconds = min(total.seconds, plan.time_seconds or math.inf)
    return total


def set_up_seconds(plan: Plan, case: TimeCase) -> float:
    """Returns the time that a study spends on new file servers, launching clients, slow flips and cleaning up."""
    seconds = slow_flip_seconds(plan, case) + new_server_seconds(plan, case)
    if plan.rig.remote:
        seconds += max(case.pick(*LAUNCH_SECONDS[fleet.os]) for fleet in plan.rig.fleets if fleet)
        seconds += case.pick(*CLEAN_UP_SECONDS)
    return seconds


def new_server_seconds(plan: Plan, case: TimeCase) -> float:
    """Returns the time that new file servers take to be created and deleted, during which no client runs."""
    creation = max((case.pick(*server.creation_seconds) for server in plan.rig.new_servers), default=0)
    return creation + _deletion_seconds(plan, case)


def _deletion_seconds(plan: Plan, case: TimeCase) -> float:
    return max((case.pick(*server.deletion_seconds) for server in plan.rig.new_servers), default=0)


def clean_up_seconds(plan: Plan) -> float:
    """Returns the least time from a study's last trial to its result."""
    return CLEAN_UP_SECONDS[0] + _deletion_seconds(plan, TimeCase.BEST) if plan.rig.remote else _LOCAL_CLEAN_UP_SECONDS


def seconds_between_phases(plan: Plan, case: TimeCase) -> float:
    """Returns the time from one phase to the next. At worst, the service makes the change wait for a cooldown."""
    slow = [setting for name in plan.rig.setting_names if (setting := plan.rig.setting(name)).slow_seconds]
    return max((setting.slow_seconds + case.pick(0, setting.cooldown_seconds) for setting in slow), default=0)


def required_after(plan: Plan, phase: int) -> Extent:
    """Returns what the later phases run whether or not it fits: their flips, their files and their usual rounds."""
    total, courses = Extent(), stages.planned_courses(plan)
    if not plan.fixed_rounds:
        courses = {number: course.at_most(looks.USUAL_ROUNDS) for number, course in courses.items()}
    for later in range(phase + 1, plan.phases):
        # The first change is planned to have no cooldown before it.
        total.seconds += seconds_between_phases(plan, TimeCase.WORST if later > 1 else TimeCase.BEST)
        total.add_queue(plan, blocks.preparing_blocks(plan, later) + blocks.soaking_blocks(plan, later), TimeCase.WORST)
        opening = stages.opening_stages(plan, later, courses, TimeCase.WORST)
        for stage in (*opening, *stages.counted_stages(plan, later, courses, TimeCase.WORST)):
            total.add_stage(plan, stage, TimeCase.WORST)
    return total


def rest_seconds(plan: Plan, stage: Stage) -> float:
    """Returns the wait before each of a stage's rounds that keeps spaced short trials and commands apart."""
    commands = (n for n, workload in enumerate(plan.workloads) if workload.is_command and stage.kind == "counted")
    spaced = {workload for workload in (*stage.timings, *commands) if plan.workloads[workload].spaced}
    if not any(spaced & workloads for workloads in stage.wanted.values()):
        return 0
    seconds = sum(blocks.block_seconds(plan, block) for block in stage.one_round(plan))
    return max(looks.ROUND_SPACING_SECONDS - seconds, 0)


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
    # In mirrored rounds, about every other command follows a flip.
    return seconds + _flip_seconds(plan, plan.arms[arm].target, case) / 2


def _flip_seconds(plan: Plan, target: int, case: TimeCase) -> float:
    """Returns the wait for the settings in which a target's arms differ."""
    seconds = 0.0
    for name in plan.rig.setting_names:
        wait_seconds = case.pick(*plan.rig.setting(name).flip_seconds)
        if wait_seconds and len({arm.settings.get(name) for arm in plan.arms if arm.target == target}) > 1:
            seconds += wait_seconds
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
    seconds = (20 if size_bound else 2) * max(most.seconds, plan.time_seconds or 0) + 8 * most.preparing_seconds + 3600
    for (workload, arm), trials in most.cell_trials.items():
        if command := plan.workloads[workload].cells[arm].command:
            seconds += trials * 2 * command.time_limit_seconds
    return min(seconds, _LATEST_DEADLINE_SECONDS)


def _within_size(plan: Plan, stage: Stage, total: Extent, diagnosis: Stage) -> Stage:
    """Returns as much of an optional stage as the limits on a study's size leave room for."""

    def is_too_large(rounds: int) -> bool:
        more = Extent.of(plan, [replace(stage, rounds=rounds), diagnosis], TimeCase.WORST)
        return bool(limit_passed_by(total.fio_runs + more.fio_runs, total.blocks + more.blocks, plan.rig.remote))

    if not is_too_large(stage.rounds):
        return stage
    return replace(stage, rounds=bisect_left(range(1, stage.rounds), True, key=is_too_large))


def _slowest_timing(trials: list[ShortTrial]) -> Timing | None:
    """Returns a timing at which the rounds of the first short trial last as long as those of any of them.

    Where the rounds are stated, or were cut to a limit, a longer trial has no fewer of them.
    """
    if not trials:
        return None
    ramp_seconds, rounds = trials[0].timing.ramp_seconds, trials[0].max_rounds
    longest_seconds = max(trial.max_rounds * sum(trial.timing) for trial in trials)
    return Timing(ramp_seconds, longest_seconds / rounds - ramp_seconds)
