"""Whether all of an arm's counted trials, taken together, keep a bound.

An interval is for a usual trial. A few bad ones hardly move it, yet they can hold all of the slowest I/Os.
"""

from dataclasses import dataclass

from flipbench.core.formats.metrics import OutputFigure, facts_of, format_metric, percentile_of
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.study.workloads import Bound


@dataclass
class PooledFigure:
    # For a percentile, the I/Os over the bound, and all I/Os. Otherwise the readings times their weights, and those.
    total: float = 0
    weight: float = 0

    def add(self, trial: TrialSummary, bound: Bound) -> None:
        flows, pooled_over = trial.flows_behind(bound.metric), facts_of(bound.metric).pooled_over
        if percentile_of(bound.metric):
            bins = [each for flow in flows for each in flow.histogram.items()]
            self.total += sum(count for latency_ns, count in bins if latency_ns / 1000 > bound.limit)
            self.weight += sum(count for _, count in bins)
        elif trial.command and (reading := trial.readings.get(bound.metric)):
            self.total += reading.value
            self.weight += 1
        elif flows and pooled_over and (reading := trial.readings.get(bound.metric)):
            weight = sum(flow.ios for flow in flows) if pooled_over == "ios" else max(flow.seconds for flow in flows)
            self.total += reading.value * weight
            self.weight += weight

    def miss(self, bound: Bound, output_figure: OutputFigure | None) -> str | None:
        """Returns a sentence on how the trials together miss the bound, if they do."""
        if not self.weight:
            return None
        figure = self.total / self.weight
        if percentile := percentile_of(bound.metric):
            is_over = figure > 1 - float(percentile) / 100 + 1e-12
            said = f"{figure * 100:.3g}% of the I/Os took over {format_metric(bound.metric, bound.limit)}"
        else:
            is_over, said = figure > bound.limit, f"it was {format_metric(bound.metric, figure, output_figure)}"
        return f"In all the counted trials together, {said}." if is_over != bound.at_least else None
