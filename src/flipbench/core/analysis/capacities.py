"""The capacity searches of a study, as the tally uses them: trials go in, and estimates for its questions come out."""

import math
from dataclasses import dataclass, field
from typing import Self

from flipbench.core.analysis.capacity_search import CapacitySearch, Probe
from flipbench.core.analysis.intervals import Estimate, Sample
from flipbench.core.analysis.question import Observed, Question
from flipbench.core.analysis.start_surge import StartSurge
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.planning.capacity import lowest_rate
from flipbench.core.planning.plan import Cell, Plan, Workload
from flipbench.core.planning.ramps import ramps_apart


@dataclass
class Capacities:
    # By workload, then by arm.
    searches: dict[int, list[CapacitySearch]] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan) -> Self:
        searches = {}
        for number, workload in enumerate(plan.workloads):
            if workload.metric == "capacity":
                cells = zip(workload.cells, plan.arms, strict=True)
                searches[number] = [_new_search(workload, cell, arm.clients) for cell, arm in cells]
        return cls(searches)

    def add_search(self, plan: Plan, trial: TrialSummary, observed: Observed, questions: list[Question]) -> None:
        """Takes in a search trial. One that failed is tried again, and counts against the arm like any other."""
        search, metric = self.searches[observed.workload][observed.arm], curve_metric(plan.workloads[observed.workload])
        own = _questions_of(observed, questions)
        if observed.failure or metric not in trial.readings:
            for question in own:
                question.screen(observed)
                question.open &= not question.invalid
            return
        search.add_search(Probe.of(trial, metric, 0))
        if search.stage == "none":
            for question in own:
                question.open = False

    def add_counted(
        self, plan: Plan, trial: TrialSummary, observed: Observed, questions: list[Question], round_number: int
    ) -> bool:
        """Returns whether a counted trial's round can use it. One that seeks a capacity is given a reading of that."""
        if observed.workload not in self.searches:
            return True
        searches, metric = self.searches[observed.workload], curve_metric(plan.workloads[observed.workload])
        search = searches[observed.arm]
        if observed.failure or metric not in trial.readings:
            return True
        # Rounds that were sent before a search began again say nothing of the new one.
        if search.is_searching:
            return False
        search.add_counted(Probe.of(trial, metric, round_number))
        if search.is_searching:
            for question in _questions_of(observed, questions):
                if all(searches[arm].stage != "none" for arm in question.arms):
                    _start_again(plan, question, observed.arm)
            return False
        observed.readings = trial.readings | {"capacity": search.latest_reading()}
        return True

    def to_search(self, wanted: dict[int, set[int]]) -> dict[int, set[int]]:
        """Returns, of each arm's wanted workloads, those that need a search trial first."""
        found = {
            arm: {w for w in workloads & self.searches.keys() if self.searches[w][arm].is_searching}
            for arm, workloads in wanted.items()
        }
        return {arm: workloads for arm, workloads in found.items() if workloads}

    def rates(self, arm: int, workloads: list[int], round_number: int) -> dict[int, float]:
        """Returns the rate to offer, for each of these workloads that has one. Round 0 aims at the crossing itself."""
        rates = {w: self.searches[w][arm].rate_for(round_number) for w in workloads if w in self.searches}
        return {workload: rate for workload, rate in rates.items() if rate}

    def estimate(self, question: Question, alpha: float) -> Estimate | None:
        """Returns None where there is nothing to claim."""
        last_round = math.inf if question.kind == "unpaired" else question.last_round
        found = [self.searches[question.workload][arm].estimates(alpha, last_round) for arm in question.arms]
        sides = [side for side in found if side]
        if question.invalid or len(sides) < len(found):
            return None
        if question.kind == "paired":
            change = sides[0].over(sides[1], alpha)
            return change and question.with_carry_over(change)
        own, *others = (side.level(alpha) for side in sides)
        if not others:
            return own
        if own.half_width is None or others[0].half_width is None:
            return Estimate(own.mean - others[0].mean, None)
        return Estimate(own.mean - others[0].mean, math.hypot(own.half_width, others[0].half_width))


def curve_metric(workload: Workload) -> Metric:
    """Returns the latency that a capacity workload is bounded in, or else the mean."""
    return workload.latency_bound.metric if workload.latency_bound else "latency"


def _new_search(workload: Workload, cell: Cell, clients: int) -> CapacitySearch:
    bound, min_iops = workload.latency_bound, lowest_rate(cell, clients)
    if bound is None:
        return CapacitySearch(None, min_iops)
    surge = StartSurge.of(cell, clients, bound.metric, ramps_apart(workload))
    return CapacitySearch(bound.limit, min_iops, surge=surge)


def _questions_of(observed: Observed, questions: list[Question]) -> list[Question]:
    return [q for q in questions if q.workload == observed.workload and observed.arm in q.arms]


def _start_again(plan: Plan, question: Question, arm: int) -> None:
    """Opens a question, and drops the rounds that it had from an arm."""
    question.open = not question.invalid
    if question.kind == "paired":
        question.start_pairing(plan.method)
    elif arm == question.arm:
        question.sample = Sample()
    else:
        question.baseline_sample = Sample()
