"""`runtime: auto`, as it runs: how long one workload's trials are, and whether short ones can still be trusted.

A pilot under each arm rules out the short trials whose start differs from its settled end. After that, the short
trials are held against the pilots at every look. Noise seldom repeats itself and a real difference does, so a doubt
brings another pilot, and only a doubt that stays brings back full-length trials.
"""

import math
from dataclasses import dataclass, field
from typing import Literal

from flipbench.core.analysis.intervals import Sample
from flipbench.core.analysis.pilot import Pilot
from flipbench.core.formats.trials import Reading
from flipbench.core.planning.extent import MAX_PILOTS
from flipbench.core.planning.plan import Plan, ShortTrial

# Gaps between short trials and pilots, in standard errors: one that brings another pilot, and one that is real.
_DOUBTFUL = 2.5
_REAL = 3.0
# A gap this large brings another pilot however noisy the trials are.
_GROSS = math.log(1.5)
# Short trials run for at most this many times as long as the pilots before they are checked again.
_SHORT_SECONDS_PER_PILOT_SECOND = 8

Agreement = Literal["agrees", "doubtful", "differs"]


@dataclass
class TrialLength:
    workload: int
    # None until it is chosen, and at full length.
    short: ShortTrial | None = None
    # Why the trials are not the shortest.
    reason: str = ""
    full_length: bool = False
    needs_pilot: bool = True
    # The arms whose pilot of this turn is still to come.
    awaited: list[int] = field(default_factory=list)
    # What each turn of pilots held against each short trial, by its place among the workload's.
    objections: list[dict[int, list[str]]] = field(default_factory=list)
    # By arm.
    pilots: dict[int, Sample] = field(default_factory=dict)
    shorts: dict[int, Sample] = field(default_factory=dict)

    def add_short(self, arm: int, reading: Reading) -> None:
        self.shorts.setdefault(arm, Sample()).add(reading)

    def add_pilot(self, plan: Plan, arm: int, pilot: Pilot | None, arms: list[int]) -> bool:
        """Takes in one arm's pilot, or None for one that was not proved. Returns whether all `arms` have had theirs."""
        if not self.awaited:
            self.awaited = list(arms)
            self.objections.append({})
        self.awaited = [other for other in self.awaited if other != arm]
        name = plan.arms[arm].name
        if pilot is None or not pilot.usable:
            self.use_full_length(f"the pilot trial under '{name}' gave nothing to check short ones against")
            return True
        self.pilots.setdefault(arm, Sample()).add(pilot.reading)
        if self.short is None:
            for place, trial in enumerate(plan.workloads[self.workload].short_trials):
                if objection := _objection(pilot, trial, _tolerance(plan)):
                    self.objections[-1].setdefault(place, []).append(f"under '{name}', {objection}")
        if not self.awaited:
            self.needs_pilot = False
            if self.short is None:
                self._choose(plan)
        return not self.awaited

    def use_full_length(self, reason: str) -> None:
        self.short, self.reason, self.full_length, self.needs_pilot, self.awaited = None, reason, True, False, []

    def check(self, plan: Plan, arms: list[int]) -> None:
        """At a look: asks for another pilot, or goes back to full length, unless the short trials agree."""
        agreement, arm, gap = self._agreement(plan, arms)
        if agreement == "differs":
            name = plan.arms[arm].name
            self.use_full_length(f"under '{name}', short trials read {math.expm1(gap):+.0%} against full-length ones")
        elif len(self.objections) < MAX_PILOTS:
            self.needs_pilot = agreement == "doubtful" or self._is_stale(plan, arms[0])

    def trusted(self, plan: Plan, arms: list[int]) -> bool:
        """Returns whether a verdict may rest on the trials so far."""
        return self.short is None or self._agreement(plan, arms)[0] == "agrees"

    def _choose(self, plan: Plan) -> None:
        """Takes the shortest trial with no objection. One that a second pilot does not repeat was noise."""
        first, latest = self.objections[0], self.objections[-1]
        if 0 in first and len(self.objections) == 1:
            self.needs_pilot = True
            return
        for place, trial in enumerate(plan.workloads[self.workload].short_trials):
            repeated = [objection for objection in latest.get(place, []) if objection in first.get(place, [])]
            if not repeated:
                self.short = trial
                return
            self.reason = repeated[0]
        self.use_full_length(self.reason)

    def _agreement(self, plan: Plan, arms: list[int]) -> tuple[Agreement, int, float]:
        """Returns the worst that holds for any arm, with that arm and the logarithm of its short over its pilots."""
        worst: tuple[Agreement, int, float] = ("agrees", arms[0], 0)
        for arm in arms:
            short, pilots = self.shorts.get(arm), self.pilots[arm]
            if short is None or short.count < 2:
                continue
            gap = short.mean - pilots.mean
            if abs(gap) <= _tolerance(plan):
                continue
            # Real noise is slow, so a pilot is taken to vary as much as one short trial.
            error = math.sqrt(short.variance_of_mean * (1 + short.count / pilots.count))
            if pilots.count > 1:
                error = max(error, math.sqrt(pilots.variance_of_mean))
                if abs(gap) > _REAL * error:
                    return "differs", arm, gap
            if abs(gap) > min(_DOUBTFUL * error, _GROSS):
                if pilots.count >= MAX_PILOTS:
                    return "differs", arm, gap
                worst = ("doubtful", arm, gap)
        return worst

    def _is_stale(self, plan: Plan, arm: int) -> bool:
        if self.short is None or arm not in self.shorts:
            return False
        cell = plan.workloads[self.workload].cells[arm]
        pilot_seconds = self.pilots[arm].count * (cell.ramp_seconds + (cell.runtime_seconds or 0))
        return self.shorts[arm].count * sum(self.short.timing) > _SHORT_SECONDS_PER_PILOT_SECOND * pilot_seconds


def _tolerance(plan: Plan) -> float:
    """Returns the gap between short and full-length trials that is too small to matter."""
    return math.log1p(plan.margin / 2)


def _objection(pilot: Pilot, trial: ShortTrial, tolerance: float) -> str | None:
    if not pilot.has_enough_ios(trial.timing):
        return f"a shorter trial has too few I/Os for {pilot.metric}"
    if pilot.stalls(trial.timing):
        return "a shorter trial could fall within a stall"
    if offset := pilot.start_offset(trial.timing, tolerance):
        return f"a trial starts {'faster' if offset > 0 else 'slower'} than it ends"
    return None
