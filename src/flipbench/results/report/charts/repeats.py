"""CrystalDiskMark's cases across arms, such as file sizes: each case's throughput, and how well it repeated."""

from collections.abc import Mapping

from flipbench.core import units
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Result
from flipbench.core.text import clipped
from flipbench.results.report.breakdowns import diskmark_measurements, range_over_mean
from flipbench.results.report.charts.chart import Chart
from flipbench.results.report.charts.panels import Across, ChartPoint, Panel, panels_spec

_MAX_PANELS = 24


def diskmark_charts(result: Result, evidence: Evidence) -> list[Chart]:
    """Returns a chart of each case's throughput, if there are several arms, and one of its range over mean."""
    rates: dict[tuple[str, str], float] = {}
    spreads: dict[tuple[str, str], float] = {}
    for m in diskmark_measurements(result):
        if figures := m.read or m.write:
            rates[m.workload, m.arm] = figures.bytes_per_second / 1e6
        if (spread := range_over_mean(evidence, m.workload, m.arm, m.metric)) is not None:
            spreads[m.workload, m.arm] = 100 * spread
    sizes = _sizes(result)
    across = "file size" if sizes else "arm"
    labels = sizes or {arm.name: clipped(arm.name, 12) for arm in result.arms}
    charts = []
    if rates and len(labels) > 1:
        caption = "Each case's throughput, over all counted trials. 1 MB/s is 1,000,000 bytes a second."
        charts.append(_chart("diskmark", f"Each case by {across}", caption, "MB/s", rates, across, labels))
    if spreads:
        caption = "The highest trial less the lowest, over their mean. It grows with the number of trials."
        charts.append(_chart("repeats", "Range over mean, across repeats", caption, "%", spreads, across, labels))
    return charts


def _sizes(result: Result) -> dict[str, str]:
    """Returns each arm's file size, smallest first, if that is all that the arms differ in."""
    if any(arm.varied.keys() != {"fio.size"} for arm in result.arms):
        return {}
    sizes = {arm.name: str(arm.varied["fio.size"]) for arm in result.arms}
    if len(set(sizes.values())) < len(sizes):
        return {}
    return dict(sorted(sizes.items(), key=lambda item: units.parse_size(item[1])))


def _chart(
    name: str,
    title: str,
    caption: str,
    unit: str,
    values: Mapping[tuple[str, str], float],
    across: str,
    labels: Mapping[str, str],
) -> Chart:
    """Returns a panel for each case. `values` is by workload and arm, and `labels` by arm, in the order to draw."""
    cases = list(dict.fromkeys(workload for workload, _ in values))
    if len(cases) > _MAX_PANELS:
        caption += f" The first {_MAX_PANELS} of {len(cases):,} cases are drawn."
    panels = [
        Panel(case, unit, [ChartPoint(x, values.get((case, arm)), 0) for x, arm in enumerate(labels)])
        for case in cases[:_MAX_PANELS]
    ]
    return Chart(name, title, caption, panels_spec(panels, [unit], Across(across, [*labels.values()]), "both"))
