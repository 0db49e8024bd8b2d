"""The knee and the peak of a plain sweep of depth, for the headline."""

from flipbench.core.formats.metrics import Metric, format_metric
from flipbench.core.formats.results import Result
from flipbench.results.report.charts.sweeps import MIN_VALUES, measured_totals, sweeps_of
from flipbench.results.report.wording import quoted

_DEPTH_KEYS = ("iodepth", "numjobs")


def knee_sentence(result: Result) -> str:
    """Returns a sentence about the first sweep of depth, or nothing.

    The knee is the depth with the most IOPS for its mean latency. The peak is the least depth that comes within the
    margin of the most throughput, so that noise along a level stretch does not choose it.
    """
    measured = measured_totals(result)
    metrics = {workload.name: workload.metric for workload in result.workloads}
    for sweep in sweeps_of(result):
        key = sweep.key.removeprefix("fio.")
        if key not in _DEPTH_KEYS:
            continue
        for label, members in sweep.families:
            own = [member for member in members if member[1] == 0 and "latency" in measured.get(member[2:], {})]
            depths = {int(value): measured[workload, arm] for value, _, workload, arm in own}
            if len(depths) < MIN_VALUES or metrics[own[0][2]] == "capacity":
                continue
            metric = metrics[own[0][2]] if metrics[own[0][2]] in ("bandwidth", "ops") else "iops"
            under = f" with {quoted(sweep.series[0])}" if len(sweep.series) > 1 else ""
            return f"For {quoted(label)}{under}, {_knee_and_peak(key, depths, metric, result.margin)}."
    return ""


def _knee_and_peak(key: str, depths: dict[int, dict[Metric, float]], metric: Metric, margin: float) -> str:
    def described(depth: int) -> str:
        totals = depths[depth]
        rate = format_metric(metric, totals.get(metric, totals["iops"]))
        return f"{key} {depth} ({rate} at {format_metric('latency', totals['latency'])})"

    most = max(totals["iops"] for totals in depths.values())
    peak = min(depth for depth, totals in depths.items() if totals["iops"] >= most * (1 - margin))
    knee = max(sorted(depths), key=lambda depth: depths[depth]["iops"] / depths[depth]["latency"])
    if knee == max(depths):
        return f"throughput is still rising at {described(knee)}, so the knee and the peak lie deeper"
    if peak == max(depths):
        return f"the knee is at {described(knee)}, and throughput is still rising at {described(peak)}"
    if knee == peak:
        return f"the knee and the peak are both at {described(knee)}"
    return f"the knee is at {described(knee)}, and the peak at {described(peak)}"
