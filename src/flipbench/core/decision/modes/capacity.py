"""Capacity: each arm searches for the rate at which latency meets the bound, and the rounds measure around that."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from flipbench.core import units
from flipbench.core.decision import caveats, stopping
from flipbench.core.decision.goals import DECIDED, Answer, BoundGoal, Goal
from flipbench.core.decision.judge import Caveat
from flipbench.core.decision.modes.capacity_search import CapacitySearch
from flipbench.core.decision.modes.client_cpu import is_short_of_cpu
from flipbench.core.decision.modes.fixed import Mode, Taken
from flipbench.core.decision.modes.probe import Probe
from flipbench.core.decision.question import Question, QuestionSide
from flipbench.core.formats.capacity import CLIENT_CEILINGS
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.trials import Reading, TrialSummary
from flipbench.core.planning.capacity import lowest_rate
from flipbench.core.planning.job_count import JobCount
from flipbench.core.planning.looks import FIRST_LOOK, first_look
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

    def carries_nothing(self, arm: int) -> bool:
        return self.searches[arm].stage == "none" and self.searches[arm].failed_at_light_load

    def is_searching(self, arm: int) -> bool:
        return self.searches[arm].is_searching

    def has_searched_again(self) -> bool:
        return any(search.discarded for search in self.searches)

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
        """A long trial is offered the capacity itself, and its reading is the capacity that lasts."""
        search, probe = self.searches[arm], self._probe(plan, arm, trial, 0)
        if probe is None or not search.counted:
            return {}
        fresh_iops, runtime_seconds = search.job_count.fresh_iops, trial.runtime_seconds or 0
        usual_seconds = plan.workloads[self.workload].cells[arm].runtime_seconds or 0
        if fresh_iops and probe.offered_iops and probe.rate * runtime_seconds > fresh_iops * usual_seconds:
            # Its jobs end one by one as their files fill, so only its latency shows whether it kept up.
            probe = replace(probe, iops=probe.rate)
        return {"capacity": search.lasting_reading(probe)}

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
            # The arms did not take turns, so each is as uncertain as one of its rounds.
            own_width = own.half_width * math.sqrt(len(sides[0].by_round))
            other_width = others[0].half_width * math.sqrt(len(sides[1].by_round))
            found = Estimate(own.mean - others[0].mean, math.hypot(own_width, other_width))
        elif others:
            found = Estimate(own.mean - others[0].mean, None)
        if found and any(self._shortage(side) for side in question.sides):
            return Estimate(found.mean, None)
        return found

    def caveats(self, plan: Plan, question: Question, alpha: float) -> Iterator[Caveat]:
        """Yields the caveats of each arm. A comparison has one finding of each code, which names its arms."""
        goal = question.goal(plan)
        found = [
            (side, caveat) for side in question.sides[::-1] for caveat in self._caveats(plan, question, side, alpha)
        ]
        by_peak = self._answer_by_peak(question, goal, alpha)
        for _, caveat in found:
            if by_peak and caveat.reason in ("too-few-ios", "no-crossing"):
                explanation = "A capacity has no interval, but even that storage's peak is too low."
                caveat = Caveat(caveat.reason, caveat.finding, explanation=explanation, shows=by_peak)
            if question.compares and (finding := caveat.finding):
                alike = [(side, each.finding) for side, each in found if each.finding]
                said = (f"Under '{plan.arms[s.arm].name}': {f.message}" for s, f in alike if f.code == finding.code)
                caveat = replace(caveat, finding=finding.reworded(" ".join(said)))
            yield caveat

    def _caveats(self, plan: Plan, question: Question, side: QuestionSide, alpha: float) -> Iterator[Caveat]:
        search, goal = self.searches[side.arm], question.goal(plan)
        if search.ceiling in CLIENT_CEILINGS:
            yield caveats.client_ceiling(goal, side.arm != question.arm, search.ceiling)
        if search.stage == "none":
            yield self._no_capacity(plan, question, side, alpha)
        if shortage := self._shortage(side):
            # Too few I/Os give too low a latency, so trials that were over the bound all the same are in no doubt.
            yield Caveat.note(shortage) if search.stage == "none" else Caveat("too-few-ios", shortage, DECIDED)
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

    def _no_capacity(self, plan: Plan, question: Question, side: QuestionSide, alpha: float) -> Caveat:
        """An arm with no rate within the bound has no interval, yet is surely below any rate that it failed at."""
        search, goal = self.searches[side.arm], question.goal(plan)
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
        if counted := [probe for arm in question.arms for probe in self.searches[arm].counted]:
            # This comparison has no rounds. It rests on the other arm's own interval, and so takes the level of that.
            own = replace(question, rounds_run=len(counted), last_round=counted[-1].round)
            look = first_look(plan, plan.workloads[self.workload], None)
            alpha *= stopping.level(plan, own, look) / stopping.level(plan, question, look)
        return Caveat("bound-not-met", finding, DECIDED, self._answer_below(question, ceiling_iops, alpha))

    def _answer_by_peak(self, question: Question, goal: Goal, alpha: float) -> Answer | None:
        """Returns the answer, if an arm's peak is below the bound or below the other arm's capacity."""
        if not all(self.searches[arm].counted for arm in question.arms):
            return None
        most_iops = min(self.searches[arm].peak_upper_bound for arm in question.arms)
        if isinstance(goal, BoundGoal):
            return goal.under if goal.bound.limit > most_iops else None
        return self._answer_below(question, most_iops, alpha) if question.compares else None

    def _answer_below(self, question: Question, most_iops: float, alpha: float) -> Answer | None:
        """Returns a comparison's answer if one arm carries at most that, and the other surely carries more."""
        for other in question.sides:
            found = self.searches[other.arm].estimates(alpha)
            interval = found.level(alpha).ratios if found and not self._shortage(other) else None
            if interval and interval[0] > most_iops and not other.failures:
                return "better" if other.arm == question.arm else "worse"
        return None

    def _shortage(self, side: QuestionSide) -> Finding | None:
        """Returns a finding if trials have too few I/Os: for the bound's percentile, or for the jobs that they need."""
        if finding := side.tail.shortage():
            return finding.reworded(finding.message.replace("true tail may be slower", "capacity may be lower"))
        search = self.searches[side.arm]
        if search.stage == "none" and search.capacity_upper_bound > search.lowest_iops_tried:
            limit = units.format_number(search.capacity_upper_bound)
            message = f"All jobs start at once, which alone can break the bound below {limit} IOPS. "
            return new_finding("too-few-ios", message + "Use longer trials, with a ramp of a third of their length.")
        if search.stage == "none" and not search.failed_at_light_load:
            message = f"These jobs cannot offer less than {units.format_number(search.min_iops)} IOPS."
            return new_finding("too-few-ios", message, "Use fewer jobs, with larger files.")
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
