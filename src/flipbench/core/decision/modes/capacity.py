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
from flipbench.core.decision.modes.client_cpu import is_short_of_cpu
from flipbench.core.decision.modes.fixed import Mode, Taken
from flipbench.core.decision.question import Question, QuestionSide
from flipbench.core.formats.capacity import CLIENT_CEILINGS
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.trials import Reading, TrialSummary
from flipbench.core.planning.capacity import lowest_rate
from flipbench.core.planning.job_count import JobCount
from flipbench.core.planning.looks import FIRST_LOOK
from flipbench.core.planning.plan import Plan, Workload
from flipbench.core.stats.crossing import RoundEstimates
from flipbench.core.stats.intervals import Estimate


@dataclass
class CapacityTrials(Mode):
    kind: Literal["capacity"] = "capacity"
    # By arm.
    searches: list[CapacitySearch] = field(default_factory=list)

    @classmethod
    def of(cls, plan: Plan, number: int) -> Self:
        return cls(number, searches=[_new_search(plan, plan.workloads[number], arm) for arm in range(len(plan.arms))])

    def can_run(self, arm: int) -> bool:
        return self.searches[arm].stage != "none"

    def is_searching(self, arm: int) -> bool:
        return self.searches[arm].is_searching

    def rate(self, arm: int, round_number: int) -> float | None:
        return self.searches[arm].rate_for(round_number)

    def job_count(self, arm: int, rate: float | None) -> int:
        return self.searches[arm].jobs_for(rate)

    def counted_metric(self, plan: Plan, metric: Metric) -> Metric:
        """Returns the latency that the capacity is bounded in, or else the mean."""
        bound = plan.workloads[self.workload].latency_bound
        return bound.metric if bound else "latency"

    def add_search(self, plan: Plan, arm: int, trial: TrialSummary) -> bool:
        if probe := self._probe(plan, arm, trial, 0):
            self.searches[arm].add_search(probe)
        return probe is not None

    def add_counted(self, plan: Plan, arm: int, trial: TrialSummary, round_number: int) -> Taken:
        search, probe = self.searches[arm], self._probe(plan, arm, trial, round_number)
        if probe is None:
            return Taken(trial.readings)
        if trial.job_count is None and search.is_searching and search.searched:
            search.end_at(probe)
        # Rounds that were sent before a search began again say nothing of the new one.
        if search.stage in ("searching", "none"):
            return Taken(None)
        search.add_counted(probe)
        if search.is_searching:
            return Taken(None, frozenset({arm}))
        return Taken(trial.readings | {"capacity": search.reading_of(probe)})

    def long_readings(self, plan: Plan, arm: int, trial: TrialSummary) -> dict[Metric, Reading]:
        """A long trial is offered the capacity itself. If it falls short, the rate that it reached is what lasts."""
        search, probe = self.searches[arm], self._probe(plan, arm, trial, 0)
        if probe is None or not search.counted:
            return {}
        return {"capacity": search.reading_of(probe) if probe.reached else Reading(probe.iops, 0)}

    def blind_share(self, question: Question) -> float:
        """Storage can lose all of its peak that lies above the capacity, and still reach that rate."""
        searches = [self.searches[arm] for arm in question.arms]
        shares = (1 - s.counted[-1].iops / max(probe.iops for probe in s.searched) for s in searches if s.counted)
        return max([0, *shares])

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
        if found and any(self._shortage(side) for side in question.sides):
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
        if search.ceiling in CLIENT_CEILINGS:
            yield caveats.client_ceiling(goal, side.arm != question.arm, search.ceiling)
        if search.stage == "none":
            yield self._no_capacity(question, side, goal, alpha)
        if shortage := self._shortage(side):
            yield Caveat("too-few-ios", shortage, DECIDED)
        if (found := search.estimates(alpha)) and found.widening is None:
            message = "The trials do not show where latency crosses the bound: they are too few, or too noisy for how "
            # Fieller's g falls as the rounds rise, and an interval is of use once it is about a half.
            needed = math.ceil(2 * found.fieller_g * len(found.by_round)) if found.fieller_g else None
            finding = new_finding("no-crossing", message + "little it rises with the rate.")
            if question.rounds < FIRST_LOOK:
                # A line needs two trials on each side.
                needed = question.rounds_run + FIRST_LOOK - question.rounds
            yield Caveat("no-crossing", finding, DECIDED, rounds_needed=needed)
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
        if search.ceiling == "client-cpu":
            return Caveat("bound-not-met", finding, DECIDED)
        ceiling_iops = search.capacity_upper_bound
        if isinstance(goal, BoundGoal):
            if goal.bound.limit > ceiling_iops:
                return Caveat("bound-not-met", finding, forces=goal.under, explanation="No rate was within the bound.")
            lowest = units.format_number(ceiling_iops)
            explanation = f"No rate was within the bound, but the trials say nothing below {lowest} IOPS."
            return Caveat("bound-not-met", finding, DECIDED, explanation=explanation)
        for other in question.sides:
            found = self.searches[other.arm].estimates(alpha)
            interval = found.level(alpha).ratios if found and not self._shortage(other) else None
            if interval and interval[0] > ceiling_iops and not other.failures:
                return Caveat("bound-not-met", finding, forces="better" if other.arm == question.arm else "worse")
        return Caveat("bound-not-met", finding, DECIDED)

    def _shortage(self, side: QuestionSide) -> Finding | None:
        """Returns a finding if trials have too few I/Os: for the bound's percentile, or for the jobs that they need."""
        if finding := side.tail.shortage():
            return finding.reworded(finding.message.replace("true tail may be slower", "capacity may be lower"))
        search = self.searches[side.arm]
        if search.stage == "none" and search.capacity_upper_bound > search.lowest_iops_tried:
            limit = units.format_number(search.capacity_upper_bound)
            message = f"All jobs start at once, which alone can break the bound below {limit} IOPS. "
            return new_finding("too-few-ios", message + "Use longer trials, with a ramp of a third of their length.")
        if search.jobs_matter:
            message = f"These trials have no room for enough jobs, so their number may have set {side.tail.metric}."
            remedy = "Use longer trials, with a ramp of a third of their length, and few jobs with one large file each."
            return new_finding("too-few-ios", message, remedy)
        return None

    def _probe(self, plan: Plan, arm: int, trial: TrialSummary, round_number: int) -> Probe | None:
        metric = self.counted_metric(plan, "capacity")
        if metric not in trial.readings:
            return None
        short_of_cpu = is_short_of_cpu(trial, plan.workloads[self.workload].cells[arm], plan.rig.remote)
        return Probe.of(
            trial, metric, round_number, trial.job_count or self.searches[arm].job_count.planned, short_of_cpu
        )


def _new_search(plan: Plan, workload: Workload, arm: int) -> CapacitySearch:
    limit_us = workload.latency_bound.limit if workload.latency_bound else None
    min_iops = lowest_rate(workload.cells[arm], plan.arms[arm].clients)
    return CapacitySearch(limit_us, min_iops, JobCount.of(plan, workload, arm))
