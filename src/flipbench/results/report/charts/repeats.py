"""CrystalDiskMark's cases across arms, such as file sizes: each case's throughput, and how well it repeated."""

from collections.abc import Mapping
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Result
from flipbench.core.text import clipped
from flipbench.results.report.breakdowns import diskmark_measurements, range_over_mean
from flipbench.results.report.charts.chart import Chart
from flipbench.results.report.charts.panels import Across, ChartPoint, Panel, panels_spec
from flipbench.results.report.charts.sweeps import MAX_CASES, sweeps_of


class _Layout(NamedTuple):
    across: Across
    # The name of each line; and each arm's place on the axis, and its line.
    series: list[str]
    places: dict[str, tuple[int, int]]


def diskmark_charts(result: Result, evidence: Evidence) -> list[Chart]:
    """Returns a chart of each case's throughput, if there are several arms, and one of its range over mean."""
    rates: dict[tuple[str, str], float] = {}
    spreads: dict[tuple[str, str], float] = {}
    for m in diskmark_measurements(result):
        if figures := m.read or m.write:
            rates[m.workload, m.arm] = figures.bytes_per_second / 1e6
        if (spread := range_over_mean(evidence, m.workload, m.arm, m.metric)) is not None:
            spreads[m.workload, m.arm] = 100 * spread
    layout = _by_size(result) or _by_arm(result)
    charts = []
    if rates and len(layout.across.labels) > 1:
        caption = "Each case's throughput, over all counted trials. 1 MB/s is 1,000,000 bytes a second."
        charts.append(_chart("diskmark", f"Each case by {layout.across.title}", caption, "MB/s", rates, layout))
    if spreads:
        caption = "The highest trial less the lowest, over their mean. It grows with the number of trials."
        charts.append(_chart("repeats", "Range over mean, across repeats", caption, "%", spreads, layout))
    return charts


def _by_size(result: Result) -> _Layout | None:
    """Returns the arms by file size, with a line for each disk or whatever else differs. None unless all have one."""
    if not result.workloads or not result.arms or any("fio.size" not in arm.varied for arm in result.arms):
        return None
    sweep = next(sweep for sweep in sweeps_of(result) if sweep.key == "fio.size")
    _, members = sweep.families[0]
    sizes = sorted({member.value for member in members}, key=units.parse_size)
    places = {member.arm: (sizes.index(member.value), member.series) for member in members}
    return _Layout(Across("file size", sizes), sweep.series, places)


def _by_arm(result: Result) -> _Layout:
    labels = [clipped(arm.name, 12) if len(result.arms) > 1 else "all trials" for arm in result.arms]
    return _Layout(Across("arm", labels), [""], {arm.name: (n, 0) for n, arm in enumerate(result.arms)})


def _chart(
    name: str, title: str, caption: str, unit: str, values: Mapping[tuple[str, str], float], layout: _Layout
) -> Chart:
    """Returns a panel for each case. `values` is by workload and arm."""
    cases = list(dict.fromkeys(workload for workload, _ in values))
    if len(cases) > MAX_CASES:
        caption += f" The first {MAX_CASES} of {len(cases):,} cases are drawn."
    places = sorted(layout.places.items(), key=lambda item: item[1])
    panels = [
        Panel(case, unit, [ChartPoint(x, values.get((case, arm)), series) for arm, (x, series) in places])
        for case in cases[:MAX_CASES]
    ]
    return Chart(name, title, caption, panels_spec(panels, layout.series, layout.across, "both"))
