"""Which charts a study has, by the part of the report that each stands in."""

from typing import NamedTuple

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Result
from flipbench.results.report.charts.capacity import capacity_charts
from flipbench.results.report.charts.changes import change_charts, side_by_side
from flipbench.results.report.charts.chart import Chart
from flipbench.results.report.charts.cores import core_chart
from flipbench.results.report.charts.repeats import diskmark_charts
from flipbench.results.report.charts.server import server_charts, tier_chart
from flipbench.results.report.charts.sweeps import sweep_charts
from flipbench.results.report.charts.trials import order_chart, percentile_chart, throughput_over_time_chart


class Gallery(NamedTuple):
    tiers: list[Chart]
    changes: list[Chart]
    figures: list[Chart]
    trials: list[Chart]
    server: list[Chart]


def gallery_of(result: Result, evidence: Evidence) -> Gallery:
    """Returns a result's charts, leaving out any that would show nothing."""
    across = [*diskmark_charts(result, evidence), *sweep_charts(result)]
    return Gallery(
        tiers=tier_chart(result, evidence),
        changes=change_charts(result),
        figures=[*capacity_charts(result), *side_by_side(result), *across, *percentile_chart(result)],
        trials=[*order_chart(result, evidence), *throughput_over_time_chart(result, evidence)],
        server=[*server_charts(result, evidence), *core_chart(result)],
    )
