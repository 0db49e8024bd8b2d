"""`runtime: auto`, as it runs: how long one workload's trials are, and whether short ones can still be trusted.

A pilot under each arm rules out the short trials whose start differs from its settled end. After that, the short
trials are held against the pilots at every look. Noise seldom repeats itself and a real difference does, so a doubt
brings another pilot, and only a doubt that stays brings back full-length trials.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from flipbench.core.analysis.agreement import Agreement, ShortVerdict, tolerance, worst_gap
from flipbench.core.analysis.intervals import Sample
from flipbench.core.analysis.pilot import Pilot
from flipbench.core.analysis.pooling import ShortLevel
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.trials import Reading
from flipbench.core.planning.extent import MAX_PILOTS
from flipbench.core.planning.plan import Plan, ShortTrial

# Fewer short rounds can all fall in one good or bad spell, so a doubt, and any verdict, waits for this many.
_ROUNDS_TO_JUDGE = 24
# Short trials run for at most this many times as long as the pilots before they are checked again.
_SHORT_SECONDS_PER_PILOT_SECOND = 8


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
    shorts: dict[int, ShortLevel] = field(default_factory=dict)

    def add_short(self, arm: int, readings: dict[Metric, Reading], metric: Metric) -> None:
        self.shorts.setdefault(arm, ShortLevel()).add(readings, metric)

    def short_samples(self) -> dict[int, Sample]:
        return {arm: level.sample() for arm, level in self.shorts.items()}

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
            for place, objection in _reasons_against(
                pilot, plan.workloads[self.workload].short_trials, tolerance(plan.margin)
            ):
                self.objections[-1].setdefault(place, []).append(f"under '{name}', {objection}")
        if not self.awaited:
            self.needs_pilot = False
            if self.short is None:
                self._choose(plan)
        return not self.awaited

    def use_full_length(self, reason: str) -> None:
        self.short, self.reason, self.full_length, self.needs_pilot, self.awaited = None, reason, True, False, []

    def check(self, plan: Plan, comparisons: list[ShortVerdict], ending: bool) -> None:
        """Checks that the short trials agree with the pilots.

        If not, it asks for another pilot or returns to full length.

        `ending` says that a verdict is about to rest on them.
        """
        shorts = self.short_samples()
        gap = worst_gap(shorts, self.pilots, comparisons, plan.margin)
        rounds = max(sample.count for sample in shorts.values())
        if (
            self.short
            and gap.agreement >= Agreement.DOUBTFUL
            and rounds < min(_ROUNDS_TO_JUDGE, self.short.max_rounds - 2)
        ):
            self.needs_pilot = len(self.objections) < 2
        elif gap.agreement is Agreement.DIFFERS:
            names = " over ".join(f"'{plan.arms[arm].name}'" for arm in gap.arms)
            self.use_full_length(f"{names} read {math.expm1(gap.size):+.0%} in short trials, against full-length ones")
        elif len(self.objections) < MAX_PILOTS:
            enough_doubt = Agreement.UNPROVEN if ending else Agreement.DOUBTFUL
            self.needs_pilot = gap.agreement >= enough_doubt or self._is_stale(plan, comparisons[0].baseline)
        elif ending and gap.agreement is Agreement.UNPROVEN:
            decided = [each for each in comparisons if each.verdict != "undecided"]
            if not self.trusted(plan, decided):
                self.use_full_length(f"{MAX_PILOTS} full-length pilots did not bear out the verdict of short trials")

    def trusted(self, plan: Plan, comparisons: list[ShortVerdict]) -> bool:
        """Returns whether a verdict may rest on the trials so far."""
        return worst_gap(self.short_samples(), self.pilots, comparisons, plan.margin).agreement is Agreement.AGREES

    def _choose(self, plan: Plan) -> None:
        """Takes the shortest trial with no objection. One to the very shortest is noise unless it is repeated."""
        first, latest = self.objections[0], self.objections[-1]
        if 0 in first and len(self.objections) == 1:
            self.needs_pilot = True
            return
        for place, trial in enumerate(plan.workloads[self.workload].short_trials):
            standing = [objection for objection in latest.get(place, []) if objection in first.get(place, [])]
            if place:
                standing += [*first.get(place, []), *latest.get(place, [])]
            if not standing:
                self.short = trial
                return
            self.reason = self.reason or standing[0]
        self.use_full_length(self.reason)

    def _is_stale(self, plan: Plan, arm: int) -> bool:
        if self.short is None or arm not in self.shorts:
            return False
        cell = plan.workloads[self.workload].cells[arm]
        pilot_seconds = self.pilots[arm].count * (cell.ramp_seconds + (cell.runtime_seconds or 0))
        short_seconds = self.shorts[arm].sample().count * sum(self.short.timing)
        return short_seconds > _SHORT_SECONDS_PER_PILOT_SECOND * pilot_seconds


def _reasons_against(pilot: Pilot, trials: list[ShortTrial], harmless: float) -> Iterator[tuple[int, str]]:
    """Yields the place of each short trial that the pilot speaks against, and why."""
    starts_apart = False
    for place, trial in enumerate(trials):
        offset = pilot.start_offset(trial.timing)
        # Once the start is known to differ, a longer trial must be seen to agree: noise does not excuse it.
        allowed = harmless if starts_apart else max(harmless, pilot.noise_allowance(trial.timing))
        if not pilot.has_enough_ios(trial.timing):
            yield place, f"a shorter trial has too few I/Os for {pilot.metric}"
        elif pilot.stalls(trial.timing):
            yield place, "a shorter trial could fall within a stall"
        elif abs(offset) > allowed:
            starts_apart = True
            yield place, f"a trial starts {'faster' if offset > 0 else 'slower'} than it ends"
