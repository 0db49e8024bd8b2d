"""What the server saw of one workload under one arm, from the minutes that its trials wholly covered."""

import math
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

from flipbench.core import units
from flipbench.core.analysis.evidence import CellKey, Evidence
from flipbench.core.diagnosis.arm_setup import setup_of
from flipbench.core.diagnosis.minutes import attributable, covered_minutes
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.results import ServerFigure
from flipbench.core.formats.server_metrics import SERIES, Series
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.planning import blocks
from flipbench.core.planning.plan import Arm, Plan
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.stats.intervals import STUDY_ALPHA
from flipbench.core.stats.student import t_quantile

CPU_PER_OPERATION = "cpu_per_operation_us"
_LABELS = {CPU_PER_OPERATION: ("Server CPU per operation", "µs")} | SERIES
# A diagnosis agrees with the counted trials if it is within this share of them, or within their range.
_AGREEMENT = 0.15


class Attribution:
    def __init__(self, plan: Plan, evidence: Evidence) -> None:
        self._plan, self._evidence = plan, evidence
        self._series: dict[int, list[Series]] = defaultdict(list)
        for series in evidence.server.series:
            self._series[series.target].append(series)
        self._trials: dict[CellKey, list[tuple[TrialSummary, bool]]] = defaultdict(list)
        for block in evidence.blocks:
            for trial in attributable(block):
                self._trials[trial.workload, trial.arm].append((trial, block.counts))

    def view(self, workload: str, arm: str) -> ServerView:
        plan, number = self._plan, self._plan.arm_numbers[arm]
        target = plan.arms[number].target
        if not plan.rig.targets[target].has_server_metrics:
            return ServerView()
        covering = self._trials.get((workload, arm))
        if not covering:
            due = blocks.diagnosis_rounds(plan) and blocks.can_diagnose(plan, plan.workload_numbers[workload], number)
            return (
                _missing("No diagnosis trial covered a whole minute, so there are no server figures.")
                if due
                else ServerView()
            )
        counted = [_rate(trial) for trial in self._evidence.good[workload, arm]]
        trials = [trial for trial, counts in covering if counts or agrees(_rate(trial), counted)]
        if not trials:
            return _disagreeing(fmean(_rate(trial) for trial, _ in covering), fmean(counted))
        return self._view_of(trials, plan.arms[number])

    def _view_of(self, trials: list[TrialSummary], arm: Arm) -> ServerView:
        target, storage = arm.target, setup_of(self._plan, self._evidence.inventory, arm).storage
        samples: dict[str, list[float]] = defaultdict(list)
        seconds_left: dict[str, float] = {}
        rates = []
        for trial in trials:
            minutes = covered_minutes(trial)
            seen = {s.name: value for s in self._series[target] if (value := _mean_over(s, minutes)) is not None}
            if "cpu_percent" in seen and "iops" in trial.readings:
                seen[CPU_PER_OPERATION] = seen["cpu_percent"] / 100 / trial.readings["iops"].value * 1e6
            for name, value in seen.items():
                samples[name].append(value)
            if "read_bytes_per_second" in seen or "write_bytes_per_second" in seen:
                rates.append(_rate(trial))
        for series in self._series[target]:
            if "balance" in series.name and (left := _seconds_left(series, covered_minutes(trials[-1])[-1])):
                seconds_left[series.name] = left
        figures = [figure_of(name, *_LABELS[name], samples[name]) for name in _LABELS if name in samples]
        values = {figure.name: figure.value for figure in figures}
        view = ServerView(figures, values, fmean(rates) if rates else 0, seconds_left)
        if lacking := _lacking(values, cpu_expected=storage is not None and storage.reports_server_cpu):
            error = self._evidence.server.errors.get(target)
            message = f"CloudWatch had no {lacking} for the minutes that the trials covered."
            view.finding = new_finding(
                "metrics-missing", f"CloudWatch could not be read: {error}" if error else message
            )
        return view


def agrees(bytes_per_second: float, counted: list[float]) -> bool:
    return min(counted) <= bytes_per_second <= max(counted) or abs(bytes_per_second / fmean(counted) - 1) <= _AGREEMENT


def _rate(trial: TrialSummary) -> float:
    return trial.readings["bandwidth"].value


def _mean_over(series: Series, minutes: range) -> float | None:
    """Returns a series' mean over some minutes, or None if it has no point in them.

    A series with a longer period is a balance, whose level holds for each minute of the period.
    """
    starts = (minute - minute % series.period_seconds for minute in minutes)
    values = [series.points[start] for start in starts if start in series.points]
    return sum(values) / len(values) if values else None


def _seconds_left(balance: Series, minute: int) -> float | None:
    start = minute - minute % balance.period_seconds
    before, now = balance.points.get(start - balance.period_seconds), balance.points.get(start)
    return now / (before - now) * balance.period_seconds if before and now and before > now else None


def figure_of(name: str, label: str, unit: str, values: list[float]) -> ServerFigure:
    """Returns the mean of some trials, with its interval. Each is one value, since its minutes are not independent."""
    mean, count, interval = fmean(values), len(values), None
    if count > 1:
        error = math.sqrt(sum((value - mean) ** 2 for value in values) / (count - 1) / count)
        half_width = t_quantile(STUDY_ALPHA, count - 1) * error
        interval = (max(mean - half_width, 0), mean + half_width)
    return ServerFigure(name=name, label=label, unit=unit, value=mean, interval=interval)


def _lacking(values: Mapping[str, float], cpu_expected: bool) -> str | None:
    if not values:
        return "points"
    if "read_iops" not in values and "write_iops" not in values:
        return "operation counts"
    return "server CPU" if cpu_expected and "cpu_percent" not in values else None


def _missing(message: str, remedy: str = "") -> ServerView:
    return ServerView(finding=new_finding("metrics-missing", message, remedy))


def _disagreeing(diagnosed: float, counted: float) -> ServerView:
    rates = f"{units.format_bytes(diagnosed)}/s, against {units.format_bytes(counted)}/s"
    return _missing(
        f"The diagnosis ran at {rates} in the counted trials, so its server figures explain nothing.",
        "A cache or burst credits may end within a minute: add trial.soak, or set trial.runtime to 2m.",
    )
