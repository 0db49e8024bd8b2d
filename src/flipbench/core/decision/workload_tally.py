"""One workload's questions and totals: what each of its trials adds to them."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Self

from pydantic import Field

from flipbench.core.decision.goals import BoundGoal
from flipbench.core.decision.modes.capacity import CapacityTrials
from flipbench.core.decision.modes.fixed import FixedTrials
from flipbench.core.decision.modes.short import ShortTrials
from flipbench.core.decision.question import Observed, Question, QuestionSide
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.tasks import FileLayout
from flipbench.core.formats.trials import Reading, TrialSummary
from flipbench.core.measure.layouts import layouts_differ, total_layout
from flipbench.core.measure.tails import Tail
from flipbench.core.measure.totals import CellTotals
from flipbench.core.planning import looks
from flipbench.core.planning.plan import Plan


@dataclass
class WorkloadTally:
    mode: Annotated[FixedTrials | ShortTrials | CapacityTrials, Field(discriminator="kind")]
    questions: list[Question] = field(default_factory=list)
    # By arm: the totals of its counted trials, this round's trial until the round closes, and its long trials.
    totals: dict[int, CellTotals] = field(default_factory=dict)
    observed: dict[int, Observed] = field(default_factory=dict)
    long_trials: dict[int, int] = field(default_factory=dict)
    # Whether it has ever had a long trial, including before it started again.
    chosen_for_long_trials: bool = False

    @classmethod
    def of(cls, plan: Plan, number: int) -> Self:
        workload = plan.workloads[number]
        if workload.metric == "capacity":
            tally = cls(CapacityTrials.of(plan, number))
        else:
            tally = cls(ShortTrials(number, workload.first_timing) if workload.short_trials else FixedTrials(number))

        def sides(metric: Metric, *arms: int) -> list[QuestionSide]:
            return [QuestionSide(arm, Tail(tally.mode.counted_metric(plan, metric))) for arm in arms]

        questions, metric = tally.questions, workload.metric
        for a, arm in enumerate(plan.arms):
            if arm.baseline is not None:
                baseline = plan.arm_numbers[arm.baseline]
                paired = plan.arms[baseline].phase == arm.phase
                questions.append(
                    Question("paired" if paired else "unpaired", number, metric, sides(metric, a, baseline))
                )
            for n, bound in enumerate(workload.bounds):
                questions.append(Question("bound", number, bound.metric, sides(bound.metric, a), n, bound.job))
        # People size storage by an arm's own capacity, so the promise covers each.
        if len(plan.arms) == 1 or metric == "capacity":
            questions += (Question("level", number, metric, sides(metric, a)) for a in range(len(plan.arms)))
        return tally

    @property
    def command_seconds(self) -> float | None:
        """The mean time of a whole trial, if it is a shell command that has run."""
        totals = self.totals.values()
        return sum(each.command_seconds for each in totals) / max(sum(each.trials for each in totals), 1) or None

    def first_look(self, plan: Plan) -> int:
        return looks.first_look(plan, plan.workloads[self.mode.workload], self.mode.timing, self.command_seconds)

    def sides_of(self, arm: int) -> list[tuple[Question, QuestionSide]]:
        return [(question, side) for question in self.questions if (side := question.side_of(arm))]

    def start_again(self, arms: set[int]) -> None:
        """Drops the rounds and the long trials of these arms."""
        for question in self.questions:
            if arms & set(question.arms):
                question.start_again(arms)
        for arm in arms:
            for by_arm in (self.totals, self.observed, self.long_trials):
                by_arm.pop(arm, None)

    def add_search(self, plan: Plan, arm: int, trial: TrialSummary, failure: Finding | None) -> None:
        """Takes in a search trial. One that failed is tried again, and counts against the arm like any other."""
        if failure or not self.mode.add_search(plan, arm, trial):
            for question, _ in self.sides_of(arm):
                question.screen(Observed(arm, {}, failure))

    def add_counted(self, plan: Plan, trial: TrialSummary, observed: Observed, round_number: int) -> None:
        """Takes in a counted trial, and keeps it until its round closes."""
        if not observed.failure:
            taken = self.mode.add_counted(plan, observed.arm, trial, round_number)
            self.start_again(set(taken.restarted))
            if taken.readings is None:
                return
            observed.readings = self._by_job(trial, taken.readings)
            self.totals.setdefault(observed.arm, CellTotals()).add(trial)
            for question, side in self.sides_of(observed.arm):
                if part := trial.jobs.get(question.job) if question.job else trial:
                    side.tail.add(part)
                    if isinstance(goal := question.goal(plan), BoundGoal):
                        question.pooled.add(part, goal.bound)
        self.observed[observed.arm] = observed

    def add_layout(self, plan: Plan, arm: int, layout: FileLayout, rewritten: bool) -> None:
        """Notes how the files of one of an arm's trials lay."""
        for question, side in self.sides_of(arm):
            if len({plan.arms[each].file_set for each in question.arms}) == 1:
                continue
            own, other = (each.layout for each in question.sides)
            if rewritten:
                side.layout = total_layout([side.layout, layout]) if side.rewritten and side.layout else layout
            # A resumed study writes new files, but the rounds on the earlier ones still count.
            elif not (own and other and question.rounds and layouts_differ(own, other)):
                side.layout = layout
            side.rewritten = rewritten

    def add_long(self, plan: Plan, arm: int, trial: TrialSummary, failure: Finding | None) -> None:
        self.long_trials[arm], self.chosen_for_long_trials = self.long_trials.get(arm, 0) + 1, True
        readings = {} if failure else self._by_job(trial, self.mode.long_readings(plan, arm, trial))
        for question, side in self.sides_of(arm):
            if reading := question.reading(Observed(arm, readings, None)):
                side.long_readings.append(math.log(reading.value))
                if isinstance(goal := question.goal(plan), BoundGoal) and goal.needs_offered_rate:
                    side.long_shortfalls += self._new_shortfall(plan, arm, trial)
            elif failure and not side.failure:
                side.failure = failure.reworded(f"A long trial failed. {failure.message}")

    def close_round(self, plan: Plan, round_number: int, began_at: float) -> None:
        for question in self.questions if self.observed else ():
            question.add_round(plan, self.observed, round_number, began_at)
        self.observed = {}

    def _new_shortfall(self, plan: Plan, arm: int, trial: TrialSummary) -> list[Finding]:
        """Returns a finding if a long trial fell short of a rate that the counted ones reached."""
        cell, clients = plan.workloads[self.mode.workload].cells[arm], plan.arms[arm].clients
        finding = CellTotals.of([trial]).shortfall(cell, clients)
        return [finding] if finding and not self.totals.get(arm, CellTotals()).shortfall(cell, clients) else []

    def _by_job(self, trial: TrialSummary, readings: dict[Metric, Reading]) -> dict[str, dict[Metric, Reading]]:
        bounded = {question.job for question in self.questions}
        return {"": readings} | {name: part.readings for name, part in trial.jobs.items() if name in bounded}
