"""Whether an answer lasts: the second half of the long trials, against the counted figure."""

import math
from collections.abc import Iterator
from statistics import fmean, variance

from flipbench.core import units
from flipbench.core.decision.goals import DECIDED, Goal, answer_at
from flipbench.core.decision.judge import Caveat
from flipbench.core.decision.question import Question
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.metrics import format_metric
from flipbench.core.formats.results import LongTrialOutcome, LongTrials
from flipbench.core.planning.long_trials import MAX_LONG_TRIALS
from flipbench.core.planning.plan import Plan
from flipbench.core.stats.intervals import STUDY_ALPHA, Estimate
from flipbench.core.stats.student import t_quantile

# The chance at which noise is ruled out as the cause of a gap.
_ALPHA = 0.002


def check(plan: Plan, question: Question, counted: Estimate, blind_share: float) -> LongTrials | None:
    """Returns what a question's long trials show, or None if it has none.

    A long trial's noise is taken to be that of a counted one. One standard deviation, or the opposite verdict, is
    enough to repeat it, since noise seldom repeats itself and a real gap does. `blind_share` is a fall that its mode
    could not see at all.
    """
    figures = _figures(plan, question)
    if not figures or question.rounds < 2:
        return None
    goal, margin, noise = question.goal(plan), math.log1p(plan.margin), question.noise
    mean, first_gap = fmean(figures), figures[0] - counted.mean
    # Across phases only the later arm is repeated, and the earlier one's reading gets no surer.
    repeats = [min(len(side.long_readings), len(figures)) for side in question.sides]
    error = noise * math.sqrt(fmean(1 / count for count in repeats) + 1 / question.rounds)

    def is_significant(alpha: float) -> bool:
        return abs(mean - counted.mean) > max(margin, t_quantile(alpha, question.rounds - 1) * error)

    is_reversed = all({goal.answer(counted), answer_at(goal, figure)} == {"better", "worse"} for figure in figures)
    all_agree = (abs(first_gap) > noise or is_reversed) and all(
        math.copysign(1, first_gap) * (figure - counted.mean) > margin and _changes_answer(goal, counted, figure)
        for figure in figures
    )
    outcome: LongTrialOutcome = "differs" if is_significant(_ALPHA) else "agrees"
    if all_agree and len(figures) < MAX_LONG_TRIALS:
        # The order of the arms could explain one long trial, however clear it is, so there is always a mirrored one.
        outcome = "overturns" if outcome == "differs" and len(figures) > 1 else "unconfirmed"
    elif all_agree and is_significant(STUDY_ALPHA):
        outcome = "overturns"
    elif all_agree and question.kind != "unpaired" and (is_reversed or _is_beyond_spread(question, counted, figures)):
        # Across phases, the repeats share one reading, so they prove nothing by agreeing.
        outcome = "overturns"
    # A gap beyond chance that there was no time to repeat is evidence enough for the gate.
    is_shown = outcome == "overturns" or (outcome == "unconfirmed" and is_significant(_ALPHA))
    is_loss = is_shown and answer_at(goal, mean) in ("worse", "missed")
    if len(question.sides[0].long_shortfalls) == len(figures):
        outcome, is_loss = "overturns" if len(figures) > 1 else "unconfirmed", True
    return LongTrials(
        seconds=plan.workloads[question.workload].sustain_seconds,
        trials=len(figures),
        value=math.expm1(mean) if question.compares else math.exp(mean),
        outcome=outcome,
        is_loss=is_loss,
        unseen_fall=max(-math.expm1(-max(margin, noise) - 2 * noise), blind_share),
    )


def caveats(question: Question, counted: Estimate, found: LongTrials) -> Iterator[Caveat]:
    """Gives both figures where they differ, and withholds a verdict that the long trials speak against."""
    if found.outcome == "agrees":
        return
    length = units.fio_duration(found.seconds)
    if question.compares:
        figures = f"the change was {found.value:+.0%}, against {counted.ratio - 1:+.0%}"
        gap = math.log1p(found.value) - counted.mean
    else:
        late, usual = (format_metric(question.metric, value) for value in (found.value, counted.ratio))
        figures, gap = f"it was {late}, against {usual}", math.log(found.value) - counted.mean
    message = f"In the second half of {length} of unbroken load, {figures} in the counted trials."
    message += "".join(f" {finding.message}" for finding in question.sides[0].long_shortfalls[:1])
    remedy = f"Use trial.ramp: {length} to measure the storage under lasting load."
    if found.outcome == "unconfirmed":
        if abs(gap) <= 2 * question.noise and not found.is_loss:
            return
        message += " The long trials have not been repeated often enough to rule out chance."
        remedy = "Resume the study to repeat them."
    forbids = frozenset() if found.outcome == "differs" else DECIDED
    yield Caveat("not-sustained", new_finding("not-sustained", message, remedy), forbids)


def _figures(plan: Plan, question: Question) -> list[float]:
    """Returns the logarithm of the change, or of the level, in each long trial."""
    if not question.compares:
        return question.sides[0].long_readings
    own, other = (side.long_readings for side in question.sides)
    if question.kind == "unpaired" and own and other:
        # The arm of the earlier phase cannot be repeated, so its last reading stands for it.
        later = max(question.sides, key=lambda side: plan.arms[side.arm].phase)
        count = len(later.long_readings)
        own, other = ((readings + readings[-1:] * count)[:count] for readings in (own, other))
    return [above - below for above, below in zip(own, other, strict=False)]


def _is_beyond_spread(question: Question, counted: Estimate, figures: list[float]) -> bool:
    """Returns whether repeated long trials show a gap by their own spread, which may be far less than short ones'."""
    error = math.sqrt(variance(figures) / len(figures) + question.noise**2 / question.rounds)
    return abs(fmean(figures) - counted.mean) > t_quantile(STUDY_ALPHA, len(figures) - 1) * error


def _changes_answer(goal: Goal, counted: Estimate, figure: float) -> bool:
    """Returns whether a figure gives another answer than the counted interval, or than the counted figure alone."""
    late = answer_at(goal, figure)
    return late != "measured" and {goal.answer(counted), answer_at(goal, counted.mean)} != {late}
