"""The stopping rule: a Pocock boundary, with alpha split over the questions by the Bonferroni correction.

It depends only on the rounds so far. So a study can be watched, cancelled, cut off by a clock or resumed, and nothing
needs to keep account of its looks.
"""

from flipbench.core.decision.judge import Judgement
from flipbench.core.decision.question import Question
from flipbench.core.planning.looks import USUAL_ROUNDS
from flipbench.core.planning.plan import Plan
from flipbench.core.stats.intervals import STUDY_ALPHA

# Looking after every pair of rounds, up to 16 times the first look's, is as likely to miss as about this many
# independent looks. `benchmarks.watching` measures that.
_LOOKS = 16
# With `stop.rounds`, the part of alpha that its one look gets. Intervals that are seen between looks get the rest.
_PLANNED_SHARE = 0.8


def level(plan: Plan, question: Question, first_look: int) -> float:
    """Returns the two-sided level of a question's interval, before it is split over the study's questions."""
    rounds = question.rounds_run
    if plan.fixed_rounds and rounds == plan.max_rounds:
        return STUDY_ALPHA * _PLANNED_SHARE
    alpha = STUDY_ALPHA / _LOOKS * min(1, _LOOKS * first_look / max(rounds, 1))
    ends_a_pair = question.last_round % 2 == 0 or rounds == plan.max_rounds
    at_look = ends_a_pair and rounds >= first_look and not plan.fixed_rounds
    return alpha if at_look else alpha * (1 - _PLANNED_SHARE)


def wants_more(plan: Plan, question: Question, judgement: Judgement, first_look: int, budget: int | None) -> bool:
    """Returns whether a question should have another pair of rounds. With no `budget`, it never gives up."""
    rounds = question.rounds_run
    if rounds < first_look:
        return True
    if judgement.answer == "undecided":
        if judgement.rounds_needed is None:
            # What stands in the way may yet turn out to be chance, and the figure is still worth having.
            return rounds < USUAL_ROUNDS and not _is_precise(plan, judgement)
        return budget is None or rounds < max(budget / 4, USUAL_ROUNDS) or judgement.rounds_needed <= 2 * budget
    if not question.compares or judgement.reason:
        return False
    return not _is_precise(plan, judgement) and (plan.precision is not None or rounds < 4 * first_look)


def _is_precise(plan: Plan, judgement: Judgement) -> bool:
    """Returns whether the half-width is within `stop.precision`, or else within the margin or a third of the change."""
    estimate = judgement.estimate
    if estimate is None or estimate.ratios is None:
        return False
    low, high = estimate.ratios
    return (high - low) / 2 <= (plan.precision or max(plan.margin, abs(estimate.ratio - 1) / 3))
