"""Finds the figures that clearly changed in a way that a comparison's verdict does not tell.

Clearly means that an interval lies wholly beyond the margin. Alpha is split over all such figures of the study
(the Bonferroni correction), so that noise seldom names one.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from flipbench.core.formats.metrics import (
    Metric,
    higher_is_better,
    ios_needed,
    operation_of,
    operations_of,
    percentile_of,
)
from flipbench.core.formats.results import Comparison, Interval, Reason, SideEffect
from flipbench.core.formats.trials import Reading, TrialSummary
from flipbench.core.stats import intervals
from flipbench.core.stats.intervals import Estimate, Sample

# Whether the sides took turns in the same rounds, or ran at different times.
Spread = Literal["paired", "apart"]
TWOFOLD = math.log(2)
_ALPHA = intervals.STUDY_ALPHA / 2
# With these, any figure may differ between arms that are alike.
_CONFOUNDED: tuple[Reason, ...] = ("too-few-rounds", "rounds-too-close", "carry-over", "layout-differs")


class ComparedFigures(NamedTuple):
    """The two sides of a comparison, for one named job or for the whole workload."""

    comparison: Comparison
    job: str | None
    arm: list[TrialSummary]
    baseline: list[TrialSummary]
    # Each metric's pooled figure: the arm's, and the baseline's.
    levels: dict[Metric, tuple[float, float]]
    spread: Spread
    several_directions: bool
    several_jobs: bool


def add_side_effects(compared: list[ComparedFigures], margin: float) -> None:
    """Adds to each comparison the figures that clearly doubled, halved, or moved against its change."""
    tested = [(figures, metric) for figures in compared for metric in _testable(figures)]
    for figures, metric in tested:
        own, other = figures.levels[metric]
        change = own / other - 1
        is_worse = (change > 0) != higher_is_better(metric, figures.comparison.figure)
        if abs(change) <= margin or _is_told(figures.comparison, change, is_worse):
            continue
        if not (is_worse or _can_show_a_gain(figures, metric)):
            continue
        if interval := _interval(figures, metric, _ALPHA / len(tested)):
            low, high = min(interval[0], change), max(interval[1], change)
            if low > margin or high < -margin:
                figures.comparison.side_effects.append(
                    SideEffect(
                        job=figures.job,
                        metric=metric,
                        baseline_value=other,
                        value=own,
                        change=change,
                        interval=(low, high),
                        is_worse=is_worse,
                    )
                )


def log_size(change: float) -> float:
    """Returns the size of a change on a log scale, on which halving and doubling are equal."""
    return abs(math.log(max(1 + change, 1e-12)))


def _testable(figures: ComparedFigures) -> Iterator[Metric]:
    """Yields the metrics that have no verdict and enough I/Os. A capacity's trials have other loads in each arm."""
    comparison = figures.comparison
    is_other_work = comparison.verdict == "invalid" and comparison.reason != "failed-trial"
    if is_other_work or comparison.reason in _CONFOUNDED or comparison.metric == "capacity":
        return
    for metric in figures.levels:
        if figures.job is None and metric == comparison.metric:
            continue
        sides = (figures.arm, figures.baseline)
        if not percentile_of(metric) or all(_count_ios(trials, metric) >= ios_needed(metric) for trials in sides):
            yield metric


def _count_ios(trials: list[TrialSummary], metric: Metric) -> int:
    covered = operations_of(metric)
    return sum(flow.ios for trial in trials for operation, flow in trial.operations.items() if operation in covered)


def _is_told(comparison: Comparison, change: float, is_worse: bool) -> bool:
    """Returns whether the comparison's own change says as much.

    It does if it goes the same way, unless this is a doubling that it is not, or is four times as large again.
    """
    judged = comparison.change or 0
    higher = higher_is_better(comparison.metric, comparison.figure)
    if comparison.verdict in ("same", "invalid") or ((judged > 0) != higher) != is_worse:
        return False
    size, judged_size = log_size(change), log_size(judged)
    if comparison.verdict == "undecided":
        return size < judged_size + TWOFOLD / 4
    return size < TWOFOLD or TWOFOLD <= judged_size > size - 2 * TWOFOLD


def _can_show_a_gain(figures: ComparedFigures, metric: Metric) -> bool:
    """Returns False where a better figure may be no gain.

    The latency of a mixture falls when its slow part does less. A doubt that withholds the verdict applies here too.
    """
    is_mixture = figures.several_jobs or (figures.several_directions and operation_of(metric) is None)
    return figures.comparison.reason in (None, "noise") and (not is_mixture or higher_is_better(metric))


def _interval(figures: ComparedFigures, metric: Metric, alpha: float) -> Interval | None:
    """Returns an interval for the change in the trials' readings, or None if a side has only one.

    Pairing cancels drift, and Welch's interval has twice the degrees of freedom. Each gets half of alpha, and the
    narrower is used.
    """
    arm, baseline = ([trial.readings.get(metric) for trial in side] for side in (figures.arm, figures.baseline))
    own, other = _sample(arm), _sample(baseline)
    if min(own.count, other.count) < 2:
        return None
    estimate = intervals.welch(own, other, alpha / 2)
    if figures.spread == "apart":
        # Storage differs from one time to another, so a side is taken to be as uncertain as one of its trials.
        estimate = Estimate(estimate.mean, (estimate.half_width or 0) * math.sqrt(min(own.count, other.count)))
    elif len(arm) == len(baseline):
        pairs = ((above, below) for above, below in zip(arm, baseline, strict=True) if above and below)
        ratios = _sample([Reading(a.value / b.value, max(a.resolution, b.resolution)) for a, b in pairs])
        estimate = min(estimate, intervals.estimate(ratios, alpha / 2), key=lambda each: each.half_width or math.inf)
    return estimate.changes


def _sample(readings: list[Reading | None]) -> Sample:
    sample = Sample()
    for reading in filter(None, readings):
        sample.add(reading)
    return sample
