"""How busy each of a client's cores was, by arm. One core at the top and the rest idle is a limit of its own."""

from flipbench.core.formats.results import Result
from flipbench.results.report.charts.chart import Chart
from flipbench.results.report.charts.panels import Across, ChartPoint, Panel, panels_spec
from flipbench.results.report.notable import notable_workloads

_MAX_PANELS = 6


def core_chart(result: Result) -> list[Chart]:
    """Returns the chart, with a panel for each of the most notable workloads, or none if no core was read."""
    arms = {arm.name: number for number, arm in enumerate(result.arms)}
    chosen = notable_workloads(result, _MAX_PANELS)
    points: dict[str, list[ChartPoint]] = {}
    cores = 0
    for m in result.measurements:
        if m.workload in chosen and m.cpu and m.cpu.core_shares:
            own = (ChartPoint(rank, 100 * share, arms[m.arm]) for rank, share in enumerate(m.cpu.core_shares))
            points.setdefault(m.workload, []).extend(own)
            cores = max(cores, len(m.cpu.core_shares))
    if not points:
        return []
    caption = (
        "Each core's busy share, whoever used it. Cores are ranked in each trial and on each client, then averaged."
    )
    if len(chosen) < len(result.workloads):
        caption += f" {len(points)} of {len(result.workloads):,} workloads are drawn."
    panels = [Panel(workload, "% busy", own) for workload, own in points.items()]
    across = Across("core, busiest first", [str(rank + 1) for rank in range(cores)])
    return [
        Chart("cores", "The client's cores", caption, panels_spec(panels, [*arms], across, "both", scale="percent"))
    ]
