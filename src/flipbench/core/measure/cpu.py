"""CPU time per I/O: the whole client's load during a trial, less its load at rest, over the rate of I/O.

That is only the I/O's own cost if other programs did the same during the trial as before it. So each figure carries
how far it may be out, and is withheld where that is too far.
"""

import math
from itertools import zip_longest
from statistics import fmean, stdev

from flipbench.core.formats.cpu import CpuFigures, CpuLoad
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.tasks import TrialReport
from flipbench.core.formats.trials import Reading, TrialSummary

# Linux counts in hundredths of a second, and Windows in 64ths.
_TICK_SECONDS = 1 / 64
# fio lives on a little after its jobs, to write its output.
_END_MARGIN_SECONDS, _END_MARGIN_SHARE = 0.3, 0.05
_SHORTEST_WINDOW_SECONDS = 1
# A neighbour that shares caches and cores with fio does not cost just what it costs alone.
_IDLE_BIAS_SHARE = 0.1
# Above this, fio and a neighbour take time from each other.
_CROWDED_SHARE = 0.85
# As shares of the figure.
_MAX_NOISE, _MAX_BIAS = 0.25, 0.1

WITHHELD = "The client's CPU time for the I/O could not be told from that of other programs."


def client_load(report: TrialReport, fio_cores: float, seconds: float) -> CpuLoad:
    """Returns one client's load, in a trial that was measured for `seconds`."""
    margin = max(_END_MARGIN_SECONDS, _END_MARGIN_SHARE * seconds)
    # Each reading is (time, busy seconds), with its time counted from the end of fio.
    inside = [(at, busy) for at, busy in report.cpu.running if -seconds <= at <= -margin]
    window = inside[-1][0] - inside[0][0] if inside else 0
    if window < _SHORTEST_WINDOW_SECONDS:
        return CpuLoad(fio=fio_cores)
    busy, rounding = _cores(inside[0], inside[-1]), _TICK_SECONDS / window
    # With no reading at rest, any of the load that is not fio's own may be a neighbour's.
    unrested = CpuLoad(fio=fio_cores, net=busy, noise=rounding, bias=max(busy - fio_cores, 0))
    if len(report.cpu.idle) != 3:
        return unrested
    start, middle, end = report.cpu.idle
    if not start[0] < middle[0] < end[0]:
        return unrested
    # It can come out below zero by rounding, and is left so, since cutting it off would bias the mean.
    idle = _cores(start, end)
    unsteadiness = abs(_cores(start, middle) - _cores(middle, end)) / 2
    idle_rounding = _TICK_SECONDS / (end[0] - start[0])
    # After a very short rest, the idle load's rounding would be a larger error than leaving that load in.
    if unrested.bias < idle_rounding and idle_rounding > _MAX_BIAS * busy:
        return unrested
    crowded = busy > _CROWDED_SHARE * len(report.load.cpu_busy_shares)
    return CpuLoad(
        fio=fio_cores,
        net=busy - idle,
        idle=idle,
        noise=math.hypot(rounding, max(idle_rounding, unsteadiness)),
        bias=max(idle, 0) * (1 if crowded else _IDLE_BIAS_SHARE),
    )


def total_load(loads: list[CpuLoad]) -> CpuLoad:
    """Returns the load of clients that ran together."""
    nets = [load.net for load in loads if load.net is not None]
    return CpuLoad(
        fio=sum(load.fio for load in loads),
        net=sum(nets) if len(nets) == len(loads) else None,
        idle=sum(load.idle for load in loads),
        noise=math.hypot(*(load.noise for load in loads)),
        bias=sum(load.bias for load in loads),
    )


def cpu_reading(trial: TrialSummary) -> Reading | None:
    """Returns a trial's microseconds for each I/O, or None if they are withheld."""
    load, rate = trial.cpu, trial.operations_per_second
    if load is None or not load.net or not rate or _why_unclear(load):
        return None
    return Reading(1e6 * load.net / rate, load.noise / load.net)


def cpu_figures(trials: list[TrialSummary]) -> CpuFigures | None:
    """Returns a measurement's figures. Together its trials may give one that each is too noisy for."""
    core_shares = _ranked_core_shares(trials)
    loads_and_rates = [(trial.cpu, trial.operations_per_second) for trial in trials if trial.cpu]
    if not loads_and_rates:
        return CpuFigures(core_shares=core_shares) if core_shares else None
    figures = CpuFigures(core_shares=core_shares)
    figures.fio_us_per_io = _per_io([(load.fio, rate) for load, rate in loads_and_rates])
    if mean := _mean_load([load for load, _ in loads_and_rates]):
        figures.idle_cores = round(max(mean.idle, 0), 3)
        if not _why_unclear(mean):
            figures.us_per_io = _per_io([(load.net, rate) for load, rate in loads_and_rates if load.net is not None])
    return figures


def _ranked_core_shares(trials: list[TrialSummary]) -> list[float]:
    """Returns the mean busy share of the busiest core, of the second busiest, and so on, over trials and clients."""
    readings = [load.cpu_busy_shares for trial in trials for load in trial.loads if load.cpu_busy_shares]
    ranked = [sorted(shares, reverse=True) for shares in readings]
    return [round(fmean(of_one_rank), 3) for of_one_rank in zip_longest(*ranked, fillvalue=0)]


def withheld_finding(trials: list[TrialSummary]) -> Finding | None:
    """Returns a finding that says why, if any of these trials has no `cpu`."""
    lacking = [trial for trial in trials if "cpu" not in trial.readings]
    if not lacking:
        return None
    message, remedy = _why_unclear(lacking[0].cpu or CpuLoad(fio=0)) or (WITHHELD, "")
    return new_finding(
        "cpu-unclear", f"CPU time is withheld for {len(lacking)} of {len(trials)} trials. {message}", remedy
    )


def _why_unclear(load: CpuLoad) -> tuple[str, str] | None:
    """Returns why a load cannot be trusted, and any remedy that is better than the usual."""
    if load.net is None:
        message = "The client gave too few readings of its load."
        return message, "Use Linux or Windows, and trials of several seconds."
    if load.bias > _MAX_BIAS * max(load.net, load.fio):
        others = max(load.idle, load.bias)
        return f"Other programs used about {others:.2f} cores, beside fio's own {load.fio:.2f}.", ""
    if load.noise > _MAX_NOISE * max(load.net, load.fio):
        message = f"The client's load is only known to within {load.noise:.3f} cores, and fio used {load.fio:.3f}."
        return message, "Raise the load, or run it when the machine is otherwise idle."
    if load.net <= 0 or load.net + load.noise < (1 - _MAX_BIAS) * load.fio:
        return "Other programs did more before the trial than during it, so less is left than fio itself used.", ""
    return None


def _mean_load(loads: list[CpuLoad]) -> CpuLoad | None:
    """Returns the mean of the loads that had enough readings, with the noise of that mean. None if none had."""
    read = [load for load in loads if load.net is not None]
    if not read:
        return None
    # What fio itself used is known, so only the scatter of the rest is error.
    rests = [(load.net or 0) - load.fio for load in read]
    scatter = 2 * stdev(rests) if len(read) > 1 else 0
    return CpuLoad(
        fio=fmean(load.fio for load in read),
        net=fmean(load.net or 0 for load in read),
        idle=fmean(load.idle for load in read),
        noise=max(scatter, fmean(load.noise for load in read)) / math.sqrt(len(read)),
        bias=fmean(load.bias for load in read),
    )


def _per_io(cores_and_rates: list[tuple[float, float]]) -> float | None:
    """Returns microseconds of CPU time for each I/O, from each trial's busy cores and I/Os a second."""
    rate = sum(rate for _, rate in cores_and_rates)
    return 1e6 * sum(cores for cores, _ in cores_and_rates) / rate if rate else None


def _cores(first: tuple[float, float], last: tuple[float, float]) -> float:
    """Returns how many cores were busy, on average, between two readings of (time, busy seconds)."""
    (began_at, busy_before), (ended_at, busy_after) = first, last
    return (busy_after - busy_before) / (ended_at - began_at)
