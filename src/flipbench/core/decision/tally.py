"""Pairs a study's trials into rounds, and asks the judge.

It is a function of the plan and the blocks alone, and keeps only running totals. The schedule, the live status and the
result all feed it the same blocks, so they cannot disagree.
"""

from typing import NamedTuple, Self

from flipbench.core.decision import carry_over, caveats, lasting, stopping
from flipbench.core.decision.account_caveats import account_caveats
from flipbench.core.decision.carry_over import CarryOvers
from flipbench.core.decision.judge import Judgement, judge
from flipbench.core.decision.question import Observed, Question
from flipbench.core.decision.workload_tally import WorkloadTally
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.results import LongTrials
from flipbench.core.formats.tasks import FileLayout
from flipbench.core.formats.trials import BlockSummary, TrialSummary
from flipbench.core.measure.layouts import layout_of_cell, prepared_files
from flipbench.core.models import StoredModel, text_of
from flipbench.core.planning.plan import Plan


class Judged(NamedTuple):
    question: Question
    judgement: Judgement
    long_trials: LongTrials | None


class Tally(StoredModel):
    workloads: list[WorkloadTally] = []
    phase: int = 0
    round: int = 0
    # Of the present round: when its first trial began, and how many trials it has had.
    began_at: float = 0
    places: int = 0
    last_arm: int | None = None
    # By pool, how the prepared files lie.
    layouts: dict[str, FileLayout] = {}

    @classmethod
    def of(cls, plan: Plan) -> Self:
        return cls(workloads=[WorkloadTally.of(plan, number) for number in range(len(plan.workloads))])

    @property
    def questions(self) -> list[Question]:
        return [question for workload in self.workloads for question in workload.questions]

    def add(self, plan: Plan, block: BlockSummary) -> None:
        """Takes in a block of one arm and one round."""
        if block.abandoned:
            return
        same_round = block.counts and (block.phase, block.round) == (self.phase, self.round)
        # In the middle of a round, files may be written again for a new client, and a soak may probe what I/O costs.
        if not (same_round or block.kind in ("prepare", "soak")):
            self.close_round(plan)
        if block.kind == "prepare" and (files := prepared_files(block.clients.values())):
            self.layouts |= files.layouts
        arm = plan.arm_numbers[block.arm]
        for trial in block.trials:
            workload, failure = self.workloads[plan.workload_numbers[trial.workload]], _failure(plan, block, trial)
            if block.counts:
                self._add_counted(plan, block, trial, failure)
            elif block.kind == "search":
                workload.add_search(plan, arm, trial, failure)
            elif trial.length == "long":
                workload.add_long(plan, arm, trial, failure)
            self.last_arm = arm
        if not block.trials:
            self.last_arm = None

    def close_round(self, plan: Plan) -> None:
        """Pairs up the present round's trials."""
        for workload in self.workloads if self.places else ():
            workload.close_round(plan, self.round, self.began_at)
        self.places = 0

    def judge(self, plan: Plan, chosen: list[Question] | None = None) -> list[Judged]:
        """Returns each question with its judgement, or only the `chosen` ones, on the rounds that are closed."""
        questions = self.questions
        carry_overs = CarryOvers(plan, questions)
        chosen = questions if chosen is None else chosen
        return [self._judge(plan, question, len(questions), carry_overs) for question in chosen]

    def _judge(self, plan: Plan, question: Question, count: int, carry_overs: CarryOvers) -> Judged:
        workload, goal = self.workloads[question.workload], question.goal(plan)
        mode = workload.mode
        first_look = workload.first_look(plan)
        alpha = stopping.level(plan, question, first_look) / count
        estimate = None if question.fatal_failure else mode.estimate(question, alpha)
        found = [
            *caveats.failures(question),
            *caveats.rate_not_reached(plan, question, goal, workload.totals.get(question.arm)),
            *caveats.too_few_rounds(plan, question, first_look),
        ]
        long_trials = None
        if estimate and (long_trials := lasting.check(plan, question, estimate, mode.blind_share(question))):
            found += lasting.caveats(question, estimate, long_trials)
        if estimate:
            carried = carry_overs.largest(question)
            estimate = carry_over.widened(question, estimate, carried)
            found += carry_over.caveats(plan, question, carried) if carried else ()
        found += [
            *account_caveats(plan, question, goal, workload.totals),
            *mode.caveats(plan, question, alpha),
            *caveats.understated_percentiles(plan, question, goal),
            *caveats.layouts(plan, question),
            *caveats.same_files(plan, question),
            *caveats.close_rounds(plan, question, mode.timing),
            *caveats.not_interleaved(question, goal, estimate, first_look),
        ]
        judgement = judge(estimate, found, goal, question.rounds, alpha, mode.forecast(question, alpha))
        return Judged(question, judgement, long_trials)

    def _add_counted(self, plan: Plan, block: BlockSummary, trial: TrialSummary, failure: Finding | None) -> None:
        number, arm = plan.workload_numbers[trial.workload], plan.arm_numbers[block.arm]
        workload = self.workloads[number]
        if not self.places:
            self.phase, self.round, self.began_at = block.phase, block.round, trial.started_at
        if trial.short_timing != workload.mode.timing:
            # A verdict is about trials of one length, so another length starts the workload again.
            mode, reasons = workload.mode, [each.judgement.reason for each in self.judge(plan, workload.questions)]
            mode.reason = mode.next_timing(plan, workload.questions, reasons).reason
            mode.timing, mode.started_after = trial.short_timing, block.round - 1
            workload.start_again(set(range(len(plan.arms))))
        observed = Observed(arm, {}, failure, trial.length == "short", self.places, self.last_arm)
        workload.add_counted(plan, trial, observed, block.round)
        if layout := trial.layout or layout_of_cell(plan, number, arm, self.layouts):
            workload.add_layout(plan, arm, layout, rewritten=trial.layout is not None)
        self.places += 1


def _failure(plan: Plan, block: BlockSummary, trial: TrialSummary) -> Finding | None:
    # A study's only arm goes unnamed, since its user may never have named it.
    named = len(plan.arms) > 1
    for proof in block.proofs:
        if not proof.proved:
            wanted = f"{proof.setting} should be {text_of(proof.wanted)}" + (f" under '{block.arm}'" if named else "")
            return new_finding("setting-not-proved", f"{wanted}, but in round {block.round}: {proof.evidence}.")
    if trial.failure:
        return trial.failure.reworded(f"Under '{block.arm}': {trial.failure.message}") if named else trial.failure
    return None
