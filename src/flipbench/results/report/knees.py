"""The knee and the peak of a plain sweep of depth, for the headline."""

from typing import NamedTuple

from flipbench.core import units
from flipbench.core.formats.metrics import Metric, format_metric
from flipbench.core.formats.results import Measurement, Result
from flipbench.results.report.charts.sweeps import MIN_VALUES, sweeps_of, totals_of
from flipbench.results.report.wording import number, quoted

_DEPTH_KEYS = ("iodepth", "numjobs")
# Throughput within this share of the highest counts as the peak, so that noise on a level stretch does not choose it.
_PEAK_TOLERANCE = 0.05
# A depth is real if the I/Os in flight grew by at least this share of what was asked, on a logarithmic scale.
_MIN_GROWTH_EXPONENT = 0.1


class _DepthStep(NamedTuple):
    """One depth of a sweep, and what it gave."""

    depth: int
    operations_per_second: float
    latency_us: float
    # As the sentence gives it: in IOPS, bytes a second or operations a second.
    rate_text: str
    at_offered_rate: bool
    depth_reached: bool

    @property
    def in_flight(self) -> float:
        """The mean number of I/Os in flight, by Little's law."""
        return self.operations_per_second * self.latency_us / 1e6


class _DepthCurve(NamedTuple):
    """One workload under one arm, across the values of `iodepth` or `numjobs`."""

    subject: str
    key: str
    # Shallowest first.
    steps: list[_DepthStep]


def knee_sentences(result: Result) -> list[str]:
    """Returns a sentence on the first sweep of depth, and one on the first that bends elsewhere. There may be none."""
    curves = _depth_curves(result)
    if not curves:
        return []
    first, *others = curves
    sentences = [f"For {first.subject}, {_description(first)}."]
    differing = [curve for curve in others if _bends(curve) != _bends(first)]
    if differing:
        rest = f"; there are {number(len(curves))} such sweeps in all" if len(curves) > 2 else ""
        sentences.append(f"For {differing[0].subject}, {_description(differing[0])}{rest}.")
    return sentences


def _depth_curves(result: Result) -> list[_DepthCurve]:
    """Returns each curve across a depth. Where both `iodepth` and `numjobs` vary, only those of the first."""
    measurements = {(m.workload, m.arm): m for m in result.measurements if m.metric != "capacity"}
    for sweep in sweeps_of(result):
        key = sweep.key.removeprefix("fio.")
        if key not in _DEPTH_KEYS:
            continue
        curves = []
        for label, members in sweep.families:
            steps_by_series: dict[int, list[_DepthStep]] = {}
            for member in members:
                measurement = measurements.get((member.workload, member.arm))
                if measurement and (step := _step(units.parse_size(member.value), measurement)):
                    steps_by_series.setdefault(member.series, []).append(step)
            for series, steps in steps_by_series.items():
                under = f" with {quoted(sweep.series[series])}" if len(sweep.series) > 1 else ""
                if len(steps) >= MIN_VALUES:
                    curves.append(_DepthCurve(quoted(label) + under, key, sorted(steps)))
        if curves:
            return curves
    return []


def _step(depth: int, measurement: Measurement) -> _DepthStep | None:
    """Returns a measurement as a step of a sweep, or None if it has no figures."""
    totals = totals_of(measurement)
    if "latency" not in totals:
        return None
    counted: Metric = "ops" if "ops" in totals else "iops"
    shown: Metric = "bandwidth" if measurement.metric == "bandwidth" else counted
    return _DepthStep(
        depth=depth,
        operations_per_second=totals[counted],
        latency_us=totals["latency"],
        rate_text=format_metric(shown, totals[shown]),
        at_offered_rate=measurement.limit is not None and measurement.limit.name == "offered-rate",
        depth_reached=all(finding.code != "depth-not-reached" for finding in measurement.findings),
    )


def _knee_and_peak(curve: _DepthCurve) -> tuple[_DepthStep, _DepthStep] | None:
    """Returns the step with the most IOPS for its mean latency, and the first one with about the most IOPS.

    It returns None if the depth had no effect, as under a synchronous engine or a low rate. Noise would choose them.
    """
    shallowest, deepest = curve.steps[0], curve.steps[-1]
    least_growth = (deepest.depth / shallowest.depth) ** _MIN_GROWTH_EXPONENT
    if not deepest.depth_reached or deepest.in_flight < least_growth * shallowest.in_flight:
        return None
    knee = max(curve.steps, key=lambda step: step.operations_per_second / step.latency_us)
    nearly_most = (1 - _PEAK_TOLERANCE) * max(step.operations_per_second for step in curve.steps)
    peak = next(step for step in curve.steps if step.operations_per_second >= nearly_most)
    return knee, max(knee, peak)


def _bends(curve: _DepthCurve) -> list[int]:
    """Returns the depths of a curve's knee and peak."""
    return [step.depth for step in _knee_and_peak(curve) or ()]


def _description(curve: _DepthCurve) -> str:
    def described(step: _DepthStep) -> str:
        return f"{curve.key} {step.depth} ({step.rate_text} at {format_metric('latency', step.latency_us)})"

    shallowest, deepest = curve.steps[0], curve.steps[-1]
    found = _knee_and_peak(curve)
    if found is None:
        return f"{curve.key} {deepest.depth} was not reached, so the sweep shows no knee or peak"
    knee, peak = found
    if knee is deepest:
        return f"throughput is still rising at {described(knee)}, so the knee and the peak lie deeper"
    # Nothing shallower was tried, so the knee may lie there.
    at = "at or below" if knee is shallowest and knee.depth > 1 else "at"
    if peak is deepest:
        return f"the knee is {at} {described(knee)}, and throughput is still rising at {described(peak)}"
    if peak.at_offered_rate:
        return f"the offered rate is reached at {described(peak)}, so the sweep does not show the storage's peak"
    if knee is peak:
        return f"the knee and the peak are both {at} {described(knee)}"
    return f"the knee is {at} {described(knee)}, and the peak at {described(peak)}"
