"""How a study's intervals stood after each round, worked out again from its blocks."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from flipbench.api.models import ComparisonRounds, RoundEstimate, StudyRounds
from flipbench.core.decision.tally import Judged, Tally
from flipbench.core.formats.trials import BlockSummary
from flipbench.core.planning.plan import Plan
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle

# These keep an answer within API Gateway's time, and Lambda's size.
_MAX_BLOCKS, _MAX_COMPARISONS, _MAX_ROUNDS = 200, 24, 500


def read_rounds(bundle: Bundle) -> StudyRounds:
    """Returns each comparison's estimate after every round that has been followed by another."""
    plan = bundle.read(layout.PLAN, Plan)
    if plan is None:
        return StudyRounds(margin=None, comparisons=[])
    tally = Tally.of(plan)
    questions = [question for question in tally.questions if question.compares][:_MAX_COMPARISONS]
    found = [ComparisonRounds(workload=plan.workloads[q.workload].name, arm=plan.arms[q.arm].name) for q in questions]
    for turn in _turns(bundle):
        if turn.counts and (turn.phase, turn.round) != (tally.phase, tally.round):
            tally.close_round(plan)
            for judged, comparison in zip(tally.judge(plan, questions), found, strict=True):
                _note_estimate(judged, comparison.estimates)
        tally.add(plan, turn)
    return StudyRounds(margin=plan.margin, comparisons=found)


def _turns(bundle: Bundle) -> Iterator[BlockSummary]:
    """Yields the first blocks, each split into its turns of one arm and round."""
    for name in bundle.files.names("summaries/")[:_MAX_BLOCKS]:
        if block := bundle.read_block(PurePosixPath(name).stem):
            yield from block.turns()


def _note_estimate(judged: Judged, estimates: list[RoundEstimate]) -> None:
    rounds = judged.question.rounds
    # The count falls when short trials are dropped, and what they showed goes with them.
    while estimates and estimates[-1].rounds >= rounds:
        estimates.pop()
    if len(estimates) < _MAX_ROUNDS and (estimate := judged.judgement.estimate):
        estimates.append(RoundEstimate(rounds=rounds, change=estimate.ratio - 1, interval=estimate.changes))
