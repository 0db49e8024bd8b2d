"""The change between sides that did not take turns.

Trials in a row share the storage's slow noise, so their spread does not show how far their mean may be off. The unit
here is the session: one study, or any trials that ran in a row. A side with several sessions shows that spread itself.
A side with one is taken to be as uncertain as one of its trials, however many it has.
"""

import math
from dataclasses import replace

from flipbench.core.formats.trials import Reading
from flipbench.core.stats import intervals
from flipbench.core.stats.intervals import Sample


def estimate_across_time(arm: list[Sample], baseline: list[Sample], alpha: float) -> intervals.Estimate:
    """Returns the change between sides that ran at different times. Each sample has the trials of one session."""
    estimate = intervals.welch(level_across_time(arm), level_across_time(baseline), alpha)
    lone, several = sorted((arm, baseline), key=len)
    if len(lone) > 1 or len(several) == 1:
        return estimate
    # A lone session is no surer than one more of the other side's would be: a prediction interval.
    of_mean = intervals.estimate(level_across_time(several), alpha).half_width or 0
    return estimate._replace(half_width=max(estimate.half_width or 0, of_mean * math.sqrt(len(several) + 1)))


def level_across_time(sessions: list[Sample]) -> Sample:
    """Returns a sample whose mean is a side's level, and whose variance of the mean is that level's."""
    if len(sessions) == 1:
        return _as_one_reading(sessions[0])
    means = Sample()
    for session in sessions:
        means.add(Reading(math.exp(session.mean), session.resolution))
    return means


def _as_one_reading(sample: Sample) -> Sample:
    """Returns the sample, widened so that its mean is as uncertain as one of its readings."""
    return replace(sample, squares=sample.squares * sample.count, resolution=sample.resolution * sample.count**0.5)
