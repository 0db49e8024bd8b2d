"""Estimates the trials and time left in a running study, corrected by how long its blocks have taken so far."""

from typing import NamedTuple

from flipbench.core.analysis.schedule import BlockSchedule
from flipbench.core.analysis.tally import Tally
from flipbench.core.formats.trials import BlockKind
from flipbench.core.models import StoredModel
from flipbench.core.planning import blocks, turns
from flipbench.core.planning.blocks import Block, TimeCase
from flipbench.core.planning.extent import Extent
from flipbench.core.planning.plan import Plan, Timing

# How much the commands before count each time that another ends, so that a change of pace soon shows.
_MEMORY = 0.85
# The time of these says nothing of a round's. Writing the files takes as long as it takes, and waits for any slow
# flip too. The others are so long that the time around their trials, which is what varies, hardly shows.
_UNPACED: tuple[BlockKind, ...] = ("prepare", "soak", "diagnose")


class Remaining(NamedTuple):
    trials: int
    seconds: float


class Pace(StoredModel):
    """The time that recent commands took, from one's start to the next one's, beside the time planned for them."""

    actual_seconds: float = 0
    # In the best case and in the worst.
    planned_seconds: tuple[float, float] = (0, 0)
    # The present command's start, and its planned seconds. None where it says nothing of later ones.
    running: tuple[float, float, float] | None = None

    def begin(self, plan: Plan, command: list[Block], now: float) -> None:
        """Notes that a command begins, and so that the one before has ended."""
        if self.running:
            began_at, best, worst = self.running
            self.actual_seconds = _MEMORY * self.actual_seconds + max(now - began_at, 0)
            self.planned_seconds = (_MEMORY * self.planned_seconds[0] + best, _MEMORY * self.planned_seconds[1] + worst)
        self.running = None
        if command[0].kind not in _UNPACED:
            best, worst = (_queued(plan, command, case).seconds for case in (TimeCase.BEST, TimeCase.WORST))
            self.running = (now, best, worst)

    def factor(self, case: TimeCase) -> float:
        """Returns what to multiply a planned time by."""
        planned = case.pick(*self.planned_seconds)
        return self.actual_seconds / planned if planned and self.actual_seconds else 1


def remaining(plan: Plan, schedule: BlockSchedule, pace: Pace, case: TimeCase) -> Remaining:
    """Returns what is left if each open question stops at its next look, or at its last. Clean-up is not counted."""
    paced = _queued(plan, [block for block in schedule.queue if block.kind not in _UNPACED], case)
    unpaced = _queued(plan, [block for block in schedule.queue if block.kind in _UNPACED], case)
    if schedule.stage != "finished":
        for phase in range(schedule.phase, plan.phases):
            stage, begun = (schedule.stage, schedule.round) if phase == schedule.phase else ("start", 0)
            if stage == "start" and plan.resumptions and not schedule.tally.wanted(plan, phase):
                continue
            if stage == "start":
                for block in (*blocks.preparing_blocks(plan, phase), *blocks.soaking_blocks(plan, phase)):
                    unpaced.add_command(plan, [block], case)
            if phase and (stage == "start" or (schedule.queue and schedule.queue[0].kind == "prepare")):
                unpaced.seconds += _slow_flip_seconds(plan, case)
            if stage != "diagnose":
                _add_rounds(paced, plan, schedule.tally, phase, stage, begun, case)
            _add_diagnosis(unpaced, plan, schedule, phase, begun if stage == "diagnose" else 0, case)
    return Remaining(paced.trials + unpaced.trials, paced.seconds * pace.factor(case) + unpaced.seconds)


def _queued(plan: Plan, queue: list[Block], case: TimeCase) -> Extent:
    total = Extent()
    while queue:
        command = turns.first_command(plan, queue)
        total.add_command(plan, command, case)
        queue = queue[len(command) :]
    return total


def _slow_flip_seconds(plan: Plan, case: TimeCase) -> float:
    """Returns the time from one phase to the next. At worst, the service makes the change wait for a cooldown."""
    slow = [setting for name in plan.rig.setting_names if (setting := plan.rig.setting(name)).slow_seconds]
    return max((setting.slow_seconds + case.pick(0, setting.cooldown_seconds) for setting in slow), default=0)


def _add_rounds(total: Extent, plan: Plan, tally: Tally, phase: int, stage: str, begun: int, case: TimeCase) -> None:
    """Adds the warm-up, pilots and counted rounds that a phase has left. `begun` is the round that its stage is at."""
    wanted = tally.wanted(plan, phase)

    def add(kind: BlockKind, workloads: set[int], looks: list[int], timings: dict[int, Timing]) -> None:
        one_round = [
            Block(kind=kind, phase=phase, arm=arm, workloads=sorted(own & workloads), timings=timings)
            for arm, own in wanted.items()
        ]
        total.add_rounds(plan, one_round, looks, case)

    workloads = {workload for own in wanted.values() for workload in own}
    unchosen = {workload for workload, length in tally.lengths.items() if not (length.short or length.full_length)}
    if stage != "counted":
        add("warmup", workloads, [plan.warmup_rounds - begun], {})
        add("pilot", workloads & unchosen, [1], {})
        begun = plan.rounds_done_before(phase)
    timings = tally.short_timings()
    looks_of: dict[int, set[int]] = {}
    for question in tally.questions:
        if not question.open:
            continue
        looks = question.looks or plan.looks
        if question.workload in unchosen:
            shortest = plan.workloads[question.workload].short_trials[0]
            timings[question.workload] = shortest.timing
            if looks == plan.looks:
                looks = plan.short_looks(shortest)
        # A look at the round that has just begun is still to come, unless no round of this study has begun.
        ahead = [look - begun for look in looks if look > begun or (look == begun and stage == "counted")]
        looks_of.setdefault(question.workload, set()).update(case.pick(ahead[:1], ahead))
    by_looks: dict[tuple[int, ...], set[int]] = {}
    for workload, own_looks in looks_of.items():
        if own_looks:
            by_looks.setdefault(tuple(sorted(own_looks)), set()).add(workload)
    for shared_looks, alike in by_looks.items():
        add("counted", alike, list(shared_looks), timings)


def _add_diagnosis(total: Extent, plan: Plan, schedule: BlockSchedule, phase: int, begun: int, case: TimeCase) -> None:
    """Adds the diagnosis rounds that a phase has left. At best, each open comparison ends as `same` and needs none."""
    if not any(target.has_server_metrics for target in plan.rig.targets):
        return
    skipped = schedule.tally.broken()
    if not plan.diagnose_rounds:
        skipped |= schedule.tally.same(plan)
        if case is TimeCase.BEST:
            skipped |= {(q.workload, q.arm) for q in schedule.tally.questions if q.open and q.kind == "paired"}
    for number, arm in enumerate(plan.arms):
        if arm.phase == phase:
            needed = [w for w in range(len(plan.workloads)) if (w, number) not in skipped]
            diagnosis = Block(
                kind="diagnose",
                phase=phase,
                arm=number,
                workloads=[w for w in needed if blocks.can_diagnose(plan, w, number)],
                runtime_seconds=blocks.DIAGNOSIS_RUNTIME_SECONDS,
            )
            total.add_rounds(plan, [diagnosis], [blocks.diagnosis_rounds(plan) - begun], case)
