"""Capacities in a comparison of studies. No one trial has a capacity, so each study's own result stands for them."""

import math

from flipbench.core.decision.caveats import client_ceiling
from flipbench.core.decision.goals import ChangeGoal
from flipbench.core.decision.judge import Caveat
from flipbench.core.formats.capacity import CLIENT_CEILINGS
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.results import Measurement
from flipbench.core.formats.trials import Reading
from flipbench.core.stats import intervals
from flipbench.core.stats.intervals import Sample
from flipbench.core.stats.student import t_quantile

# A lower bound already allows for its noise. This only keeps its sample from having no spread at all.
_BOUND_ERROR = 0.001


def fault_of(side: str, studies: list[Measurement], metric: Metric) -> Finding | None:
    """Returns why a side's capacities cannot be judged, or why its capacity workloads cannot be on another metric."""
    if metric != "capacity":
        if not any(study.capacity for study in studies):
            return None
        message = f"The trials of '{side}' were offered rates near its own capacity, so its {metric} cannot be judged."
        return new_finding("metrics-missing", message, "Leave out --metric, to compare the capacities.")
    if not all(study.capacity for study in studies):
        message = f"Not every study of '{side}' looked for a capacity in this workload."
        return new_finding("metrics-missing", message, "Leave out --metric, or give the workload a capacity.")
    if not all(_has_interval(study) or _is_lower_bound(study) for study in studies):
        message = f"A study of '{side}' has no capacity with an interval."
        return new_finding("metrics-missing", message, "See that study's own report for why.")
    return None


def sample_behind(study: Measurement) -> Sample:
    """Returns a sample of as many trials as the study had, whose mean is its capacity and gives its interval."""
    assert study.value
    degrees, standard_error = study.trials - 1, _BOUND_ERROR
    if study.interval:
        low, high = study.interval
        standard_error = math.log(high / low) / 2 / t_quantile(intervals.STUDY_ALPHA, degrees)
    return Sample(count=study.trials, mean=math.log(study.value), squares=standard_error**2 * study.trials * degrees)


def set_capacity(measurement: Measurement, studies: list[Measurement]) -> None:
    """Gives a side's measurement the mean capacity of its studies, and all their curves.

    If some study has no interval, it is that study's capacity that is shown.
    """
    shown = next((study for study in studies if not _has_interval(study)), studies[0])
    if shown.capacity is None:
        return
    capacity = shown.capacity.model_copy(update={"monthly_usd_per_1000_iops": None})
    if len(studies) > 1 and _has_interval(shown):
        levels = Sample()
        for study in studies:
            levels.add(Reading(math.exp(sample_behind(study).mean), 0))
        mean = intervals.estimate(levels, intervals.STUDY_ALPHA)
        points = [point for study in studies if study.capacity for point in study.capacity.curve]
        capacity.iops, capacity.interval = mean.ratio, mean.ratios
        capacity.curve = sorted(points, key=lambda point: point.iops)
    measurement.capacity, measurement.value, measurement.interval = capacity, capacity.iops, capacity.interval


def ceiling_caveats(goal: ChangeGoal, baseline: list[Measurement], arm: list[Measurement]) -> list[Caveat]:
    """Returns a caveat for each study whose capacity its clients may have held down."""
    return [
        client_ceiling(goal, studies is baseline, study.capacity.ceiling)
        for studies in (baseline, arm)
        for study in studies
        if study.capacity and study.capacity.ceiling in CLIENT_CEILINGS
    ]


def _is_lower_bound(study: Measurement) -> bool:
    return bool(study.value and study.capacity and study.capacity.is_lower_bound and study.trials > 1)


def _has_interval(study: Measurement) -> bool:
    return bool(study.value and study.interval and study.trials > 1)
