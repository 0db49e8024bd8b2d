"""Estimates the trials and time left in a running study, corrected by how long its blocks have taken so far."""

from typing import NamedTuple

from flipbench.core.analysis.schedule import BlockSchedule
from flipbench.core.formats.trials import BlockKind
from flipbench.core.models import StoredModel
from flipbench.core.planning import turns
from flipbench.core.planning.blocks import Block, TimeCase
from flipbench.core.planning.extent import Extent
from flipbench.core.planning.plan import Plan, Timing

# How much the commands before count each time that another ends, so that a change of pace soon shows.
_MEMORY = 0.85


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
        # Writing the files takes as long as it takes, and waits for any slow flip too.
        if any(block.workloads for block in command):
            best, worst = (_queued(plan, command, case).seconds for case in (TimeCase.BEST, TimeCase.WORST))
            self.running = (now, best, worst)

    def factor(self, case: TimeCase) -> float:
        """Returns what to multiply a planned time by."""
        planned = case.pick(*self.planned_seconds)
        return self.actual_seconds / planned if planned and self.actual_seconds else 1


def remaining(plan: Plan, schedule: BlockSchedule, pace: Pace, case: TimeCase) -> Remaining:
    """Returns what the open questions need, up to their next look or their last. Diagnosis is counted once due."""
    total = _queued(plan, schedule.queue, case)
    if schedule.stage in ("start", "warmup", "counted"):
        _add_phase(total, plan, schedule, schedule.phase, case)
    for phase in range(schedule.phase + 1, plan.phases):
        _add_phase(total, plan, schedule, phase, case)
    return Remaining(total.trials, total.seconds * pace.factor(case))


def _queued(plan: Plan, queue: list[Block], case: TimeCase) -> Extent:
    total = Extent()
    while queue:
        command = turns.first_command(plan, queue)
        total.add_command(plan, command, case)
        queue = queue[len(command) :]
    return total


def _add_phase(total: Extent, plan: Plan, schedule: BlockSchedule, phase: int, case: TimeCase) -> None:
    tally, wanted = schedule.tally, schedule.tally.wanted(plan, phase)
    stage, begun = (schedule.stage, schedule.round) if phase == schedule.phase else ("start", 0)

    def add(kind: BlockKind, workloads: set[int], looks: list[int], timings: dict[int, Timing]) -> None:
        one_round = [
            Block(kind=kind, phase=phase, arm=arm, workloads=sorted(own & workloads), timings=timings)
            for arm, own in wanted.items()
        ]
        total.add_rounds(plan, one_round, looks, case)

    everything = {workload for own in wanted.values() for workload in own}
    timings = tally.short_timings()
    if stage != "counted":
        add("warmup", everything, [plan.warmup_rounds - begun], {})
        add("pilot", everything & (tally.lengths.keys() - timings.keys()), [1], {})
        begun = plan.rounds_done_before(phase)
    by_looks: dict[tuple[int, ...], set[int]] = {}
    for workload, looks in {q.workload: q.looks or plan.looks for q in tally.questions if q.open}.items():
        length = tally.lengths.get(workload)
        if length and not (length.short or length.full_length):
            shortest = plan.workloads[workload].short_trials[0]
            looks, timings[workload] = plan.short_looks(shortest), shortest.timing
        ahead = [look - begun for look in looks if look >= begun]
        if ahead:
            by_looks.setdefault(tuple(case.pick(ahead[:1], ahead)), set()).add(workload)
    for ahead_looks, workloads in by_looks.items():
        add("counted", workloads, [*ahead_looks], timings)
