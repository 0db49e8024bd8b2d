"""The questions that a study asks, and when each has been answered well enough to stop.

The 5% that the study may be wrong is shared equally among its questions and its looks, so stopping
early costs nothing that was not paid for. A study cut short between looks spends the share of the look
that it never reached. The schedule and the final result both feed blocks through this one class, so
the result always says what the schedule decided.
"""

from dataclasses import dataclass, field
from typing import Literal, Self

from flipbench.core.analysis import intervals
from flipbench.core.analysis.intervals import Estimate, Sample
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import LAST_BIN_US
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.results import Verdict
from flipbench.core.formats.trials import BlockSummary, Reading, TrialSummary
from flipbench.core.models import StoredModel, text_of
from flipbench.core.planning.plan import Plan

# A workload that has failed this often under one arm is given up.
_MAX_FAILURES = 2
# The earlier side of a comparison across phases cannot see the later, so it runs a fixed count.
_EARLIER_SIDE_ROUNDS = 8


@dataclass
class Question:
    """`paired` and `unpaired` compare two arms; `bound` checks an `expect`; `level` only measures."""

    kind: Literal["paired", "unpaired", "bound", "level"]
    workload: int
    arm: int
    metric: Metric
    baseline: int | None = None
    bound: int | None = None
    sample: Sample = field(default_factory=Sample)
    # The baseline's own readings, where `unpaired`.
    baseline_sample: Sample | None = None
    open: bool = True
    invalid: bool = False
    last_round: int = 0
    # Each arm that failed or stalled, to the number of its trials that were lost.
    failures: dict[int, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    @property
    def arms(self) -> tuple[int, ...]:
        return (self.arm,) if self.baseline is None else (self.arm, self.baseline)

    def note(self, finding: Finding) -> None:
        if all(known.code != finding.code for known in self.findings):
            self.findings.append(finding)


@dataclass
class _Observed:
    workload: int
    arm: int
    readings: dict[Metric, Reading]
    failure: Finding | None


class Tally(StoredModel):
    questions: list[Question]
    alpha: float
    phase: int = 0
    round: int = 0
    # This round's trials, until it closes.
    observed: list[_Observed] = []

    @classmethod
    def of(cls, plan: Plan) -> Self:
        questions = []
        for w, workload in enumerate(plan.workloads):
            for a, arm in enumerate(plan.arms):
                if arm.baseline is not None:
                    baseline = plan.arm_numbers[arm.baseline]
                    question = Question("paired", w, a, workload.metric, baseline)
                    if plan.arms[baseline].phase != arm.phase:
                        question.kind, question.baseline_sample = "unpaired", Sample()
                    questions.append(question)
                questions += (Question("bound", w, a, b.metric, bound=n) for n, b in enumerate(workload.bounds))
            if len(plan.arms) == 1:
                questions.append(Question("level", w, 0, workload.metric))
        return cls(questions=questions, alpha=intervals.STUDY_ALPHA / len(questions) / len(plan.looks))

    def add(self, plan: Plan, block: BlockSummary) -> None:
        if not block.counts:
            return
        if (block.phase, block.round) != (self.phase, self.round):
            self.close_round(plan)
            self.phase, self.round = block.phase, block.round
        arm = plan.arm_numbers[block.arm]
        for trial in block.trials:
            workload = plan.workload_numbers[trial.workload]
            self.observed.append(_Observed(workload, arm, trial.readings, _failure(block, trial)))

    def close_round(self, plan: Plan) -> None:
        """Pairs up the round's trials and, at a look, closes the questions that are answered."""
        observed = {(trial.workload, trial.arm): trial for trial in self.observed}
        self.observed = []
        if observed:
            for question in self.questions:
                if not question.open:
                    continue
                arms = self._arms_needed(plan, question, self.phase)
                trials = [observed[key] for arm in arms if (key := (question.workload, arm)) in observed]
                usable = [self._screen(question, trial) for trial in trials]
                if trials and len(trials) == len(arms) and all(usable):
                    self._count(question, trials)
                if question.invalid or (trials and self.round in plan.looks and self._answered(plan, question)):
                    question.open = False

    def wanted(self, plan: Plan, phase: int) -> dict[int, set[int]]:
        """For each arm of a phase, the workloads that an open question still needs."""
        wanted: dict[int, set[int]] = {}
        for question in self.questions:
            if question.open:
                for arm in self._arms_needed(plan, question, phase):
                    wanted.setdefault(arm, set()).add(question.workload)
        return wanted

    def estimate(self, question: Question) -> Estimate | None:
        """None where there is nothing to claim."""
        other = question.baseline_sample
        if question.invalid or not question.sample.count or (other and not other.count):
            return None
        if other:
            return intervals.welch(question.sample, other, self.alpha)
        return intervals.estimate(question.sample, self.alpha)

    def verdict(self, plan: Plan, question: Question) -> Verdict:
        """A failed trial may be the stall that matters, so a side that had one is never cleared by the rest."""
        if question.invalid:
            return "invalid"
        found = self.estimate(question)
        verdict = intervals.verdict(found and found.changes, question.metric, plan.margin)
        if question.arm in question.failures and verdict in ("same", "better"):
            return "undecided"
        if question.baseline in question.failures and verdict in ("same", "worse"):
            return "undecided"
        return verdict

    def expectation(self, plan: Plan, question: Question) -> Literal["met", "missed", "undecided"]:
        found = self.estimate(question)
        if question.bound is None or not found or not found.ratios:
            return "undecided"
        bound, (low, high) = plan.workloads[question.workload].bounds[question.bound], found.ratios
        if low <= bound.limit <= high:
            return "undecided"
        if (low > bound.limit) != bound.at_least:
            return "missed"
        return "undecided" if question.failures else "met"

    def same(self, plan: Plan) -> set[tuple[int, int]]:
        """Each (workload, arm) that is the same as its baseline, on the same target and clients."""
        return {
            (q.workload, q.arm)
            for q in self.questions
            if q.kind == "paired"
            and len({(plan.arms[a].target, plan.arms[a].fleet, plan.arms[a].clients) for a in q.arms}) == 1
            and self.verdict(plan, q) == "same"
        }

    def broken(self) -> set[tuple[int, int]]:
        """Each (workload, arm) that was given up."""
        return {(q.workload, arm) for q in self.questions if q.invalid for arm in q.failures}

    def _arms_needed(self, plan: Plan, question: Question, phase: int) -> list[int]:
        arms = [arm for arm in question.arms if plan.arms[arm].phase == phase]
        if arms and self._awaits_later_phase(plan, question, phase):
            own = question.sample if arms[0] == question.arm else question.baseline_sample
            return arms if own and own.count < _EARLIER_SIDE_ROUNDS else []
        return arms

    @staticmethod
    def _awaits_later_phase(plan: Plan, question: Question, phase: int) -> bool:
        return question.kind == "unpaired" and any(plan.arms[arm].phase > phase for arm in question.arms)

    @staticmethod
    def _screen(question: Question, trial: _Observed) -> bool:
        failure = trial.failure
        if not failure and question.metric not in trial.readings:
            failure = new_finding("no-io", f"fio reported no {question.metric} for a trial.")
        if failure:
            question.note(failure)
            failures = question.failures[trial.arm] = question.failures.get(trial.arm, 0) + 1
            question.invalid |= failure.code == "setting-not-proved" or failures >= _MAX_FAILURES
        elif question.metric in ("p99", "p99.9") and trial.readings[question.metric].value >= LAST_BIN_US:
            # The reading is used, since it is slow, but it is only a lower bound.
            question.note(
                new_finding("outlier", f"A trial's {question.metric} was 17 s or more, where fio's scale ends.")
            )
            question.failures.setdefault(trial.arm, 0)
        return not failure

    def _count(self, question: Question, trials: list[_Observed]) -> None:
        own, *other = (trial.readings[question.metric] for trial in trials)
        if other:
            question.sample.add(Reading(own.value / other[0].value, max(own.resolution, other[0].resolution)))
        elif question.baseline_sample and trials[0].arm == question.baseline:
            question.baseline_sample.add(own)
        else:
            question.sample.add(own)
        question.last_round = self.round

    def _answered(self, plan: Plan, question: Question) -> bool:
        found = self.estimate(question)
        if not found or not found.changes or self._awaits_later_phase(plan, question, self.phase):
            return False
        if question.kind == "bound":
            return self.expectation(plan, question) != "undecided"
        half_width = (found.changes[1] - found.changes[0]) / 2
        if question.kind == "level":
            return half_width / found.ratio <= (plan.precision or plan.margin)
        verdict = intervals.verdict(found.changes, question.metric, plan.margin)
        if verdict == "same":
            return half_width <= (plan.precision or plan.margin)
        precision = plan.precision or max(plan.margin, abs(found.ratio - 1) / 3)
        return verdict != "undecided" and half_width <= precision


def _failure(block: BlockSummary, trial: TrialSummary) -> Finding | None:
    for proof in block.proofs:
        if not proof.proved:
            wanted = f"{proof.setting} should be {text_of(proof.wanted)} under '{block.arm}'"
            return new_finding("setting-not-proved", f"{wanted}, but in round {block.round}: {proof.evidence}.")
    if trial.failure:
        return trial.failure.model_copy(update={"message": f"Under '{block.arm}': {trial.failure.message}"})
    return None
