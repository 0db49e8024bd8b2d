"""Capacity: each arm searches for the rate at which latency meets the bound, and the rounds measure around that."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from flipbench.core import units
from flipbench.core.decision import caveats
from flipbench.core.decision.goals import DECIDED, BoundGoal, Goal
from flipbench.core.decision.judge import Caveat
from flipbench.core.decision.modes.capacity_search import CapacitySearch, Probe
from flipbench.core.decision.modes.fixed import Mode, Taken
from flipbench.core.decision.modes.start_surge import StartSurge
from flipbench.core.decision.question import Question, QuestionSide
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.trials import Reading, TrialSummary
from flipbench.core.planning.capacity import lowest_rate
from flipbench.core.planning.plan import Cell, Plan, Workload
from flipbench.core.planning.ramps import ramps_apart
from flipbench.core.stats.crossing import RoundEstimates
from flipbench.core.stats.intervals import Estimate


@dataclass
class CapacityTrials(Mode):
    kind: Literal["capacity"] = "capacity"
    # By arm.
    searches: list[CapacitySearch] = field(default_factory=list)

    @classmethod
    def of(cls, plan: Plan, number: int) -> Self:
        workload = plan.workloads[number]
        cells = zip(workload.cells, plan.arms, strict=True)
        return cls(number, searches=[_new_search(workload, cell, arm.clients) for cell, arm in cells])

    def can_run(self, arm: int) -> bool:
        return self.searches[arm].stage != "none"

    def is_searching(self, arm: int) -> bool:
        return self.searches[arm].is_searching

    def rate(self, arm: int, round_number: int) -> float | None:
        return self.searches[arm].rate_for(round_number)

    def counted_metric(self, plan: Plan, metric: Metric) -> Metric:
        """Returns the latency that the capacity is bounded in, or else the mean."""
        bound = plan.workloads[self.workload].latency_bound
        return bound.metric if bound else "latency"

    def add_search(self, plan: Plan, arm: int, trial: TrialSummary) -> bool:
        if probe := self._probe(plan, trial, 0):
            self.searches[arm].add_search(probe)
        return probe is not None

    def add_counted(self, plan: Plan, arm: int, trial: TrialSummary, round_number: int) -> Taken:
        search, probe = self.searches[arm], self._probe(plan, trial, round_number)
        if probe is None:
            return Taken(trial.readings)
        # Rounds that were sent before a search began again say nothing of the new one.
        if search.stage in ("searching", "none"):
            return Taken(None)
        search.add_counted(probe)
        if search.is_searching:
            return Taken(None, frozenset({arm}))
        return Taken(trial.readings | {"capacity": search.reading_of(probe)})

    def long_readings(self, plan: Plan, arm: int, trial: TrialSummary) -> dict[Metric, Reading]:
        """A long trial is offered the capacity itself. If it falls short, the rate that it reached is what lasts."""
        search, probe = self.searches[arm], self._probe(plan, trial, 0)
        if probe is None or not search.counted:
            return {}
        return {"capacity": search.reading_of(probe) if probe.reached else Reading(probe.iops, 0)}

    def blind_share(self, question: Question) -> float:
        """Storage can lose all of its peak that lies above the capacity, and still reach that rate."""
        searches = [self.searches[arm] for arm in question.arms]
        return max((1 - each.counted[-1].iops / each.searched[0].iops for each in searches if each.counted), default=0)

    def estimate(self, question: Question, alpha: float) -> Estimate | None:
        return self._estimate(question, self._by_round(question, alpha), alpha)

    def forecast(self, question: Question, alpha: float) -> Estimate | None:
        return self._estimate(question, [side.with_sure_slope() for side in self._by_round(question, alpha)], alpha)

    def _by_round(self, question: Question, alpha: float) -> list[RoundEstimates]:
        return [each for arm in question.arms if (each := self.searches[arm].estimates(alpha))]

    def _estimate(self, question: Question, sides: list[RoundEstimates], alpha: float) -> Estimate | None:
        if len(sides) < len(question.sides):
            return None
        own, *others = (side.level(alpha) for side in sides)
        found: Estimate | None = own
        if question.kind == "paired":
            found = sides[0].over(sides[1], alpha)
        elif others and own.half_width is not None and others[0].half_width is not None:
            found = Estimate(own.mean - others[0].mean, math.hypot(own.half_width, others[0].half_width))
        elif others:
            found = Estimate(own.mean - others[0].mean, None)
        if found and any(self._shortage(side, alpha) for side in question.sides):
            return Estimate(found.mean, None)
        return found

    def caveats(self, plan: Plan, question: Question, alpha: float) -> Iterator[Caveat]:
        """Yields the caveats of each arm. A comparison has one finding of each code, which names its arms."""
        goal = question.goal(plan)
        found = [
            (side, caveat) for side in question.sides[::-1] for caveat in self._caveats(question, side, goal, alpha)
        ]
        for _, caveat in found:
            if question.compares and (finding := caveat.finding):
                alike = [(side, each.finding) for side, each in found if each.finding]
                said = (f"Under '{plan.arms[s.arm].name}': {f.message}" for s, f in alike if f.code == finding.code)
                caveat = replace(caveat, finding=finding.reworded(" ".join(said)))
            yield caveat

    def _caveats(self, question: Question, side: QuestionSide, goal: Goal, alpha: float) -> Iterator[Caveat]:
        search = self.searches[side.arm]
        if search.stage == "none":
            yield self._no_capacity(question, side, goal, alpha)
        if shortage := self._shortage(side, alpha):
            yield Caveat("too-few-ios", shortage, DECIDED)
        if (found := search.estimates(alpha)) and found.widening is None:
            message = "The trials do not show where latency crosses the bound: they are too few, or too noisy for how "
            # Fieller's g falls as the rounds rise, and an interval is of use once it is about a half.
            needed = math.ceil(2 * found.fieller_g * len(found.by_round)) if found.fieller_g else None
            finding = new_finding("no-crossing", message + "little it rises with the rate.")
            yield Caveat("no-crossing", finding, DECIDED if question.rounds > 3 else frozenset(), rounds_needed=needed)
        if search.ceiling == "depth":
            message = "Latency hardly rose with the load, so the workload's own depth, not the storage, is the ceiling."
            yield caveats.depth_ceiling(goal, side.arm != question.arm, new_finding("depth-ceiling", message))
        if search.discarded and question.kind == "level":
            message = "The capacity moved during the study, so it was sought again and the earlier rounds were dropped."
            yield Caveat.note(new_finding("drift", message))

    def _no_capacity(self, question: Question, side: QuestionSide, goal: Goal, alpha: float) -> Caveat:
        """An arm with no rate within the bound has no interval, yet is surely below any rate that it failed at."""
        search = self.searches[side.arm]
        best = min(search.searched, key=lambda probe: probe.latency_us)
        finding = new_finding(
            "bound-not-met",
            f"No rate that was tried, down to {units.format_number(search.lowest_iops_tried)} IOPS, was within the "
            f"bound. The best {side.tail.metric} was {units.format_latency(best.latency_us)}.",
        )
        ceiling_iops = search.capacity_upper_bound
        if isinstance(goal, BoundGoal):
            if goal.bound.limit > ceiling_iops:
                return Caveat("bound-not-met", finding, forces=goal.under, explanation="No rate was within the bound.")
            lowest = units.format_number(ceiling_iops)
            explanation = f"No rate was within the bound, but the trials say nothing below {lowest} IOPS."
            return Caveat("bound-not-met", finding, DECIDED, explanation=explanation)
        for other in question.sides:
            found = self.searches[other.arm].estimates(alpha)
            interval = found.level(alpha).ratios if found and not self._shortage(other, alpha) else None
            if interval and interval[0] > ceiling_iops and not other.failures:
                return Caveat("bound-not-met", finding, forces="better" if other.arm == question.arm else "worse")
        return Caveat("bound-not-met", finding, DECIDED)

    def _shortage(self, side: QuestionSide, alpha: float) -> Finding | None:
        """Returns a finding if trials have too few I/Os: for the bound's percentile, or to outweigh the jobs' start."""
        if finding := side.tail.shortage():
            return finding.reworded(finding.message.replace("true tail may be slower", "capacity may be lower"))
        search = self.searches[side.arm]
        if search.stage == "none" and search.capacity_upper_bound > search.lowest_iops_tried:
            limit = units.format_number(search.capacity_upper_bound)
            message = f"All jobs start at once, which alone can break the bound below {limit} IOPS. "
            return new_finding("too-few-ios", message + "Use longer trials, with a ramp of up to half their length.")
        found = search.estimates(alpha) if search.crosses_bound else None
        if found and (iops := found.level(alpha).ratio) < search.surge.min_iops:
            message = (
                f"Each job starts with one extra I/O, and these trials have so few that this can move "
                f"{side.tail.metric}. They must be {math.ceil(search.surge.min_iops / iops)} times as long, or have "
                "fewer jobs."
            )
            return new_finding("too-few-ios", message)
        return None

    def _probe(self, plan: Plan, trial: TrialSummary, round_number: int) -> Probe | None:
        metric = self.counted_metric(plan, "capacity")
        return Probe.of(trial, metric, round_number) if metric in trial.readings else None


def _new_search(workload: Workload, cell: Cell, clients: int) -> CapacitySearch:
    bound, min_iops = workload.latency_bound, lowest_rate(cell, clients)
    if bound is None:
        return CapacitySearch(None, min_iops)
    surge = StartSurge.of(cell, clients, bound.metric, ramps_apart(workload))
    return CapacitySearch(bound.limit, min_iops, surge=surge)
