"""Whether trials have enough I/Os to show a percentile, and what all of them together show where they do not."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import Histogram, merge_histograms, percentiles_us
from flipbench.core.formats.metrics import Metric, ios_needed, operation_of, percentile_of
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.stats.intervals import Sample


@dataclass
class Tail:
    """The I/Os behind one metric, over one cell's trials."""

    metric: Metric
    readings: Sample = field(default_factory=Sample)
    ios: int = 0
    # The trials with too few I/Os.
    lacking: int = 0
    # Kept only while I/Os are lacking, since it is saved at every step.
    histogram: Histogram = field(default_factory=dict)
    # Whether they are those of one job and direction, and not all that the metric covers.
    of_slowest_part: bool = False

    @property
    def lacks_ios(self) -> bool:
        """Whether most trials have too few I/Os."""
        return 2 * self.lacking > self.readings.count

    @property
    def ios_per_trial(self) -> float:
        return self.ios / max(self.readings.count, 1)

    def add(self, trial: TrialSummary) -> None:
        if self.metric not in trial.readings:
            return
        flows = trial.flows_behind(self.metric)
        ios = sum(flow.ios for flow in flows)
        if not (trial.flows or trial.metadata or operation_of(self.metric)):
            # Output of fio's `unified_rw_reporting` has readings, but no direction to keep its I/O under.
            ios = round(trial.operations_per_second * (trial.ended_at - trial.started_at))
        lacking = percentile_of(self.metric) is not None and ios < ios_needed(self.metric)
        if lacking or self.lacks_ios:
            self.merge(*(flow.histogram for flow in flows))
        self.readings.add(trial.readings[self.metric])
        self.of_slowest_part |= any(flow is part for flow in flows for part in trial.parts.values())
        self.ios += ios
        self.lacking += lacking

    def merge(self, *histograms: Mapping[int, int]) -> None:
        self.histogram = merge_histograms([self.histogram, *histograms])

    def pooled(self) -> float | None:
        """Returns the figure of all the trials together, or None if even they have too few I/Os."""
        percentile = percentile_of(self.metric)
        if not (percentile and self.lacks_ios):
            return math.exp(self.readings.mean) if self.readings.count else None
        if sum(self.histogram.values()) < ios_needed(self.metric):
            return None
        return percentiles_us(self.histogram, [percentile])[percentile]

    def trials_needed(self) -> int | None:
        """Returns how many trials in all would have enough I/Os together. None if they have no histograms to merge."""
        return math.ceil(ios_needed(self.metric) / self.ios_per_trial) if self.histogram else None

    def shortage(self) -> Finding | None:
        """Returns a finding if most trials have too few I/Os."""
        if not self.lacks_ios:
            return None
        noun = "syncs" if operation_of(self.metric) == "sync" else "I/Os"
        counts = f"about {self.ios_per_trial:,.0f} {noun}, and {self.metric} needs {ios_needed(self.metric):,}"
        message = f"A trial has {counts}, so the true tail may be slower."
        return new_finding("too-few-ios", message, "Lengthen the trial, or use a lower percentile.")
