"""How much more a running study may do, and how fast it has been going."""

import math
from typing import NamedTuple

from flipbench.core.formats.trials import BlockKind
from flipbench.core.models import StoredModel
from flipbench.core.planning.blocks import Block, TimeCase
from flipbench.core.planning.extent import Extent, required_after, seconds_between_phases
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.size_limits import limit_passed_by
from flipbench.core.planning.stages import Stage

# How much the commands before count each time that another ends, so that a change of pace soon shows.
_MEMORY = 0.85
# The time of these says nothing of a round's. Writing the files takes as long as it takes, and waits for any slow
# flip too. The others are so long that the time around their trials, which is what varies, hardly shows.
UNPACED: tuple[BlockKind, ...] = ("prepare", "soak", "diagnose")
# Work that could fail the study on its deadline or cost must fit with this much to spare.
_SAFETY = 1.25


class Allowance(NamedTuple):
    # Until `stop.time`, and until the deadline or the cost limit would fail the study.
    wanted_seconds: float = math.inf
    limit_seconds: float = math.inf
    # How many times as long as their best case the rounds have been taking.
    pace: float = 1
    # Whether I/O is billed at a rate that no trial has shown yet. A command then has only one round.
    is_cost_assumed: bool = False


class Kept(NamedTuple):
    """What a phase leaves for the later ones: of `stop.time`, of the deadline or the cost, and of the study's size."""

    wanted_seconds: float = 0
    limit_seconds: float = 0
    fio_runs: int = 0
    commands: int = 0

    @classmethod
    def for_later_phases(cls, plan: Plan, phase: int, allowance: Allowance) -> "Kept":
        """Call it as the phase starts. The phases share equally the time that the flips between them leave."""
        later, required, wanted_seconds = plan.phases - phase - 1, required_after(plan, phase), 0.0
        if plan.time_seconds:
            flip_seconds = seconds_between_phases(plan, TimeCase.BEST)
            share = (allowance.wanted_seconds - flip_seconds * (later + bool(phase))) / (later + 1)
            wanted_seconds = later * (share + flip_seconds) if math.isfinite(share) else 0
        return cls(wanted_seconds, _SAFETY * required.seconds, required.fio_runs, required.blocks)


class Room(NamedTuple):
    """What is left of a study's time, deadline, cost and size."""

    plan: Plan
    allowance: Allowance
    # Those that are done, and those kept for later phases.
    fio_runs_used: int
    commands_used: int

    @classmethod
    def of(cls, plan: Plan, allowance: Allowance, kept: Kept, fio_runs_done: int, commands_done: int) -> "Room":
        wanted, limit = allowance.wanted_seconds - kept.wanted_seconds, allowance.limit_seconds - kept.limit_seconds
        left = allowance._replace(wanted_seconds=wanted, limit_seconds=limit)
        return cls(plan, left, fio_runs_done + kept.fio_runs, commands_done + kept.commands)

    def has_time_for(self, work: Stage, checks: Stage | None = None) -> bool:
        """Returns whether some work ends within `stop.time`, with time kept for any `checks` that could follow."""
        if self.allowance.wanted_seconds == math.inf:
            return True
        kept_seconds = _SAFETY * self._extent([checks]).seconds if checks and self.has_time_for(checks) else 0
        return self._extent([work]).seconds + kept_seconds <= self.allowance.wanted_seconds

    def is_safe(self, work: list[Stage]) -> bool:
        """Returns whether some work cannot make the study fail on its deadline, its cost or its size."""
        total = self._extent(work)
        fio_runs, commands = self.fio_runs_used + total.fio_runs, self.commands_used + total.blocks
        too_large = limit_passed_by(fio_runs, commands, self.plan.rig.remote)
        return _SAFETY * total.seconds <= self.allowance.limit_seconds and not too_large

    def fits(self, work: Stage) -> bool:
        return self.has_time_for(work) and self.is_safe([work])

    def _extent(self, work: list[Stage]) -> Extent:
        """Estimates rounds at the pace so far, and the rest at their worst."""
        total = Extent.of(self.plan, [stage for stage in work if stage.kind not in UNPACED], TimeCase.BEST)
        total.seconds *= self.allowance.pace
        for stage in work:
            if stage.kind in UNPACED:
                total.add_stage(self.plan, stage, TimeCase.WORST)
        return total


class Pace(StoredModel):
    """The time that recent commands took, from one's start to the next one's, beside the time planned for them."""

    actual_seconds: float = 0
    # In the best case and in the worst.
    planned_seconds: tuple[float, float] = (0, 0)
    # The present command's start, and its planned seconds. None where it says nothing of later ones.
    running: tuple[float, float, float] | None = None

    def begin(self, plan: Plan, command: list[Block], now: float) -> None:
        first = command[0]
        # Nothing was planned for a shell command that has not run yet.
        is_unknown = any(plan.workloads[n].is_command and n not in first.command_seconds for n in first.workloads)
        if first.kind not in UNPACED and not is_unknown:
            best, worst = (Extent.of_queue(plan, command, case).seconds for case in (TimeCase.BEST, TimeCase.WORST))
            self.running = (now, best, worst)

    def end(self, now: float) -> None:
        """Notes that the present command, if there is one, has ended."""
        if self.running:
            began_at, best, worst = self.running
            self.actual_seconds = _MEMORY * self.actual_seconds + max(now - began_at, 0)
            self.planned_seconds = (_MEMORY * self.planned_seconds[0] + best, _MEMORY * self.planned_seconds[1] + worst)
        self.running = None

    def factor(self, case: TimeCase) -> float:
        """Returns what to multiply a planned time by."""
        planned = case.pick(*self.planned_seconds)
        return self.actual_seconds / planned if planned and self.actual_seconds else 1
