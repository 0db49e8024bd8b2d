"""The questions that a study asks, and when each has been answered well enough to stop.

The 5% that the study may be wrong, less the method's reserve, is shared equally among its questions, and then among
each one's looks, so stopping early costs nothing that was not paid for. A study cut short between looks spends the
share of the look that it never reached. The schedule and the final result both feed blocks through this one class,
so the result always says what the schedule decided.
"""

import math
from typing import Literal, Self

from pydantic import Field

from flipbench.core.analysis import intervals
from flipbench.core.analysis.agreement import ShortVerdict, possible_gap
from flipbench.core.analysis.capacities import Capacities
from flipbench.core.analysis.intervals import Estimate, Sample
from flipbench.core.analysis.pilot import Pilot
from flipbench.core.analysis.pooling import Totals, is_pooled
from flipbench.core.analysis.question import Observed, Question
from flipbench.core.analysis.shared_carry_over import share_carry_over
from flipbench.core.analysis.trial_length import TrialLength
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.results import Verdict
from flipbench.core.formats.trials import BlockSummary, TrialSummary
from flipbench.core.models import StoredModel, text_of
from flipbench.core.planning.plan import Plan, Timing

# The earlier side of a comparison across phases cannot see the later, so it runs a fixed count.
_EARLIER_SIDE_ROUNDS = 8


class Tally(StoredModel):
    questions: list[Question]
    # The chance of a wrong interval, for one question at one of the plan's looks, on average.
    alpha: float
    phase: int = 0
    round: int = 0
    # This round's trials, until it closes.
    observed: list[Observed] = []
    last_arm: int | None = None
    # By workload, where `runtime: auto` may shorten its trials.
    lengths: dict[int, TrialLength] = {}
    capacities: Capacities = Field(default_factory=Capacities)
    # How many of the plan's resumptions have taken effect.
    resumptions: int = 0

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
                    else:
                        question.start_pairing(plan.method)
                    questions.append(question)
                questions += (
                    Question("bound", w, a, b.metric, bound=n, job=b.job) for n, b in enumerate(workload.bounds)
                )
            # People size storage by an arm's own capacity, so the study vouches for each.
            if len(plan.arms) == 1 or workload.metric == "capacity":
                questions += (Question("level", w, a, workload.metric) for a in range(len(plan.arms)))
        planned_alpha = intervals.STUDY_ALPHA * (1 - plan.method.reserved_share)
        return cls(
            questions=questions,
            capacities=Capacities.of(plan),
            alpha=planned_alpha / len(questions) / len(plan.looks),
            lengths={w: TrialLength(w) for w, workload in enumerate(plan.workloads) if workload.short_trials},
        )

    def add(self, plan: Plan, block: BlockSummary) -> None:
        """Takes in a block of one arm and one round."""
        arm = plan.arm_numbers[block.arm]
        if plan.resumptions and block.kind in ("pilot", "search", "counted") and not block.abandoned:
            self.resume(plan, int(block.name))
        if block.kind == "pilot" and not block.abandoned:
            self.close_round(plan)
            for trial in block.trials:
                self._add_pilot(plan, arm, trial, block.proved)
        elif block.kind == "search" and not block.abandoned:
            self.close_round(plan)
            for trial in block.trials:
                observed = Observed(plan.workload_numbers[trial.workload], arm, trial.readings, _failure(block, trial))
                self.capacities.add_search(plan, trial, observed, self.questions)
        elif block.counts:
            if (block.phase, block.round) != (self.phase, self.round):
                self.close_round(plan)
                self.phase, self.round = block.phase, block.round
            for trial in block.trials:
                workload, failure = plan.workload_numbers[trial.workload], _failure(block, trial)
                bounded = {bound.job for bound in plan.workloads[workload].bounds}
                of_jobs = {name: part.readings for name, part in trial.jobs.items() if name in bounded}
                observed = Observed(workload, arm, trial.readings, failure, len(self.observed), self.last_arm, of_jobs)
                if self.capacities.add_counted(plan, trial, observed, self.questions, self.round):
                    self.observed.append(observed)
                self.last_arm = arm
        if block.trials and not block.abandoned:
            self.last_arm = arm

    def close_round(self, plan: Plan) -> None:
        """Pairs up the round's trials and, at a look, closes the questions that are answered."""
        if not self.observed:
            return
        observed = {(trial.workload, trial.arm): trial for trial in self.observed}
        self.observed = []
        for trial in observed.values():
            length, metric = self.lengths.get(trial.workload), plan.workloads[trial.workload].metric
            if length and length.short and not trial.failure and metric in trial.readings:
                length.add_short(trial.arm, trial.readings, metric)
        due: dict[int, list[Question]] = {}
        for question in self.questions:
            looks = question.looks or plan.looks
            # Rounds that other questions need after its last look would give it an interval that nothing paid for.
            if not question.open or self.round > looks[-1]:
                continue
            arms = self._arms_needed(plan, question, self.phase)
            if trials := [observed[key] for arm in arms if (key := (question.workload, arm)) in observed]:
                question.add_round(trials, len(arms), self.round)
                # A round that it could not use changes neither its interval nor the share that this spends.
                question.look_weight = plan.method.look_weight(looks, question.last_round)
                if question.invalid:
                    question.open = False
                elif self.round in looks:
                    due.setdefault(question.workload, []).append(question)
        share_carry_over(plan, self.questions)
        if due:
            # A comparison that has stopped on short trials can be spoilt by what another workload shows later.
            for question in self.questions:
                length = self.lengths.get(question.workload)
                if length and length.short and not question.open and question.spoiling_carry_over(plan.margin):
                    due.setdefault(question.workload, []).append(question)
        for workload, questions in due.items():
            self._look(plan, workload, questions)

    def wanted(self, plan: Plan, phase: int, after_round: int = 0) -> dict[int, set[int]]:
        """Returns, for each arm of a phase, the workloads that an open question needs after that round."""
        wanted: dict[int, set[int]] = {}
        for question in self.questions:
            if question.open and (question.looks or plan.looks)[-1] > after_round:
                for arm in self._arms_needed(plan, question, phase):
                    wanted.setdefault(arm, set()).add(question.workload)
        return wanted

    def next_look(self, plan: Plan, phase: int, after_round: int) -> int | None:
        """Returns the first later round after which any open question is looked at, or None if none will be."""
        asking = (q for q in self.questions if q.open and self._arms_needed(plan, q, phase))
        return min((look for q in asking for look in q.looks or plan.looks if look > after_round), default=None)

    def pilots_wanted(self) -> dict[int, set[int]]:
        """Returns, for each arm, the workloads that need a pilot before they go on."""
        wanted: dict[int, set[int]] = {}
        for question in self.questions:
            length = self.lengths.get(question.workload)
            if question.open and length and length.needs_pilot:
                for arm in question.arms:
                    # A study that was cut short among its pilots goes on with the arms that had none.
                    if arm in length.awaited or not length.awaited:
                        wanted.setdefault(arm, set()).add(question.workload)
        return wanted

    def short_timings(self) -> dict[int, Timing]:
        """Returns the timing of each workload whose trials are short."""
        return {workload: length.short.timing for workload, length in self.lengths.items() if length.short}

    def resume(self, plan: Plan, before_block: float = math.inf) -> None:
        """Gives the questions that go on their new looks, for each resumption that came before this block number."""
        for resumption in plan.resumptions[self.resumptions :]:
            if resumption.last_block < before_block:
                self.close_round(plan)
                for number, question in enumerate(self.questions):
                    more = resumption.questions.get(number)
                    question.open = more is not None
                    if more:
                        question.looks, question.alpha, question.look_weight = more.looks, more.alpha, 1
                self.last_arm, self.resumptions = None, self.resumptions + 1

    def reserved_alpha(self, plan: Plan, resumption: int) -> float:
        """Returns one question's part of the reserve for a study's first, second or later resumption."""
        return intervals.STUDY_ALPHA * plan.method.reserved_share / len(self.questions) / 2.0**resumption

    def alpha_of(self, question: Question) -> float:
        """Returns the chance that a question's interval, as it stands, is wrong."""
        return (question.alpha or self.alpha) * question.look_weight

    def estimate(self, question: Question, alpha: float | None = None) -> Estimate | None:
        """Returns None where there is nothing to claim. `alpha` stands in for the question's own."""
        alpha = alpha or self.alpha_of(question)
        if question.metric == "capacity":
            return self.capacities.estimate(question, alpha)
        found = question.estimate(alpha)
        if found and question.kind == "bound":
            # Only comparisons can show a carry-over, but it moves the levels of their arms too.
            related = (q for q in self.questions if q.workload == question.workload and question.arm in q.arms)
            return max((q.with_carry_over(found) for q in related), key=lambda each: each.half_width or 0)
        return found

    def trusts_length(self, plan: Plan, question: Question) -> bool:
        """Returns False for a study that ended while its short trials were in doubt."""
        length = self.lengths.get(question.workload)
        return not (question.open and length) or length.trusted(plan, self._short_verdicts(plan, [question]))

    def possible_gap(self, question: Question) -> float:
        """Returns how far full-length trials might lie from a comparison's short ones, as a logarithm."""
        length = self.lengths.get(question.workload)
        if length is None or question.baseline is None:
            return 0
        return possible_gap(length.short_samples(), length.pilots, question.arm, question.baseline)

    def verdict(self, plan: Plan, question: Question) -> Verdict:
        """Returns a question's verdict so far.

        A failed trial may be the stall that matters, so a side that had one is never cleared by the rest.
        """
        if question.invalid:
            return "invalid"
        if question.spoiling_carry_over(plan.margin) or not self.trusts_length(plan, question):
            return "undecided"
        verdict = self._interval_verdict(plan, question)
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
        """Returns each (workload, arm) that is the same as its baseline, on the same target and clients."""
        return {
            (q.workload, q.arm)
            for q in self.questions
            if q.kind == "paired"
            and len({(plan.arms[a].target, plan.arms[a].fleet, plan.arms[a].clients) for a in q.arms}) == 1
            and self.verdict(plan, q) == "same"
        }

    def broken(self) -> set[tuple[int, int]]:
        """Returns each (workload, arm) that was given up."""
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

    def _add_pilot(self, plan: Plan, arm: int, trial: TrialSummary, proved: bool) -> None:
        number = plan.workload_numbers[trial.workload]
        workload, length = plan.workloads[number], self.lengths[number]
        questions = [question for question in self.questions if question.workload == number and question.open]
        if length.full_length or not questions:
            return
        pilot = Pilot(trial, workload.metric, workload.cells[arm].ramp_seconds) if proved else None
        was_short = length.short is not None
        if not length.add_pilot(plan, arm, pilot, _arms_of(questions)):
            return
        if was_short and length.full_length:
            self._start_again(plan, number)
        elif was_short:
            # The look that asked for this pilot is taken up again, unless a resumption has replaced it.
            if due := [question for question in questions if self.round in (question.looks or plan.looks)]:
                self._look(plan, number, due)
        elif length.short:
            looks = plan.short_looks(length.short)
            for question in questions:
                if is_pooled(question.metric):
                    question.totals = Totals()
                # A resumption that was given a number of rounds keeps to it.
                if question.looks in (None, plan.looks):
                    question.looks = looks
                    question.alpha = (question.alpha or self.alpha) * len(plan.looks) / len(looks)

    def _look(self, plan: Plan, workload: int, questions: list[Question]) -> None:
        """Closes those of a workload's questions that are answered, unless its short trials are in doubt."""
        spoilt = [question for question in questions if question.spoiling_carry_over(plan.margin)]
        # What looks like carry-over may yet turn out to be chance, so it closes nothing.
        answered = [question for question in questions if question not in spoilt and self._answered(plan, question)]
        length = self.lengths.get(workload)
        if length and length.shorts:
            if spoilt:
                length.use_full_length("an arm slowed the short trial after it")
            elif length.short:
                last_look = any(self.round == (question.looks or plan.looks)[-1] for question in questions)
                length.check(plan, self._short_verdicts(plan, questions), ending=bool(answered) or last_look)
            if length.full_length:
                self._start_again(plan, workload)
                return
            if length.needs_pilot or not length.trusted(plan, self._short_verdicts(plan, questions)):
                return
        for question in answered:
            question.open = False

    def _interval_verdict(self, plan: Plan, question: Question) -> Verdict:
        """Returns the verdict of a question's interval alone."""
        found = self.estimate(question)
        return intervals.verdict(found and found.changes, question.metric, plan.margin)

    def _short_verdicts(self, plan: Plan, questions: list[Question]) -> list[ShortVerdict]:
        """Returns the comparisons among these questions, as the pilots are held against them."""
        return [
            ShortVerdict(question.arm, question.baseline, self._interval_verdict(plan, question))
            for question in questions
            if question.baseline is not None
        ]

    def _start_again(self, plan: Plan, workload: int) -> None:
        """Drops a workload's short trials, and with them every verdict that they gave.

        The full-length rounds take over this study's share, since the dropped intervals are never shown. Those of a
        study that it resumes were shown, so their share stays spent.
        """
        self.lengths[workload].shorts = {}
        for number, question in enumerate(self.questions):
            if question.workload == workload:
                question.start_pairing(plan.method)
                question.looks = [self.round + look for look in plan.looks]
                question.alpha = self._share_in_this_study(plan, number) / len(plan.looks)

    def _share_in_this_study(self, plan: Plan, question_number: int) -> float:
        """Returns what a question may spend over all its looks since the last resumption, or since the start."""
        if not self.resumptions:
            return self.alpha * len(plan.looks)
        if more := plan.resumptions[self.resumptions - 1].questions.get(question_number):
            return more.alpha * len(more.looks)
        return self.reserved_alpha(plan, self.resumptions)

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
        # Short trials gain nothing from an interval that is far narrower than what their pilots can vouch for.
        precision = plan.precision or max(plan.margin, abs(found.ratio - 1) / 3, self.possible_gap(question) / 4)
        return verdict != "undecided" and half_width <= precision


def _arms_of(questions: list[Question]) -> list[int]:
    return sorted({arm for question in questions for arm in question.arms})


def _failure(block: BlockSummary, trial: TrialSummary) -> Finding | None:
    for proof in block.proofs:
        if not proof.proved:
            wanted = f"{proof.setting} should be {text_of(proof.wanted)} under '{block.arm}'"
            return new_finding("setting-not-proved", f"{wanted}, but in round {block.round}: {proof.evidence}.")
    if trial.failure:
        return trial.failure.model_copy(update={"message": f"Under '{block.arm}': {trial.failure.message}"})
    return None
