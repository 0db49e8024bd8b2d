"""What a volume's own counters say of each workload and arm, from the samples that fell within its trials."""

from collections import defaultdict
from statistics import fmean

from flipbench.core.analysis.evidence import CellKey, Evidence
from flipbench.core.diagnosis.load import is_direct
from flipbench.core.diagnosis.server import figure_of
from flipbench.core.formats.counters import COUNTER_FIGURES, CounterSample, OperationTotals
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.planning.plan import Plan
from flipbench.core.plugins.server_view import ServerView

# A sample this close to either end of a trial may lie outside it, since the clocks differ and a request takes time.
_EDGE_SECONDS = 0.25
_SHORTEST_SPAN_SECONDS = 0.5
# The server's clock shows whole seconds. If it strays further from ours, its totals were not counted when asked for.
_CLOCK_SPREAD_SECONDS = 2.5
# Latency is split only where one of fio's I/Os is about one operation at the server.
_SIZE_RATIO = (0.8, 1.25)


def counter_views(plan: Plan, evidence: Evidence) -> dict[CellKey, ServerView]:
    """Returns the figures of each cell that has any. Each trial is one value of each figure."""
    found: dict[CellKey, list[tuple[TrialSummary, dict[str, float]]]] = defaultdict(list)
    for block in evidence.blocks:
        if not block.counters or block.abandoned or not block.proved:
            continue
        for trial in block.trials:
            direct = is_direct(plan.cell(trial.workload, trial.arm))
            if not trial.failure and (figures := _figures(trial, block.counters, direct)):
                found[trial.workload, trial.arm].append((trial, figures))
    return {key: _view_of(trials) for key, trials in found.items()}


def _view_of(trials: list[tuple[TrialSummary, dict[str, float]]]) -> ServerView:
    figures = []
    for name, (label, unit) in COUNTER_FIGURES.items():
        if values := [own[name] for _, own in trials if name in own]:
            figures.append(figure_of(name, label, unit, values))
    moved = fmean(trial.readings["bandwidth"].value for trial, _ in trials)
    return ServerView(figures, {figure.name: figure.value for figure in figures}, moved)


def _figures(trial: TrialSummary, samples: list[CounterSample], direct: bool) -> dict[str, float]:
    """Returns one trial's figures, or none where the samples cannot be trusted to be of it."""
    within = [one for one in samples if trial.started_at + _EDGE_SECONDS <= one.at <= trial.ended_at - _EDGE_SECONDS]
    if not within or "bandwidth" not in trial.readings:
        return {}
    first, last = within[0], within[-1]
    seconds, offsets = last.at - first.at, [one.at - one.counted_at for one in within]
    if seconds < _SHORTEST_SPAN_SECONDS or max(offsets) - min(offsets) > _CLOCK_SPREAD_SECONDS:
        return {}
    read, write, other = (
        _growth(first.read, last.read),
        _growth(first.write, last.write),
        _growth(first.other, last.other),
    )
    # Totals start again after a failover. Ones that stand still under direct I/O are stale.
    if min(*read, *write, *other) < 0 or (direct and not read.operations + write.operations):
        return {}
    figures = {"volume_other_iops": other.operations / seconds}
    for side, totals in (("read", read), ("write", write)):
        figures[f"volume_{side}_iops"] = totals.operations / seconds
        figures[f"volume_{side}_bytes_per_second"] = totals.bytes / seconds
        if totals.operations:
            figures[f"volume_{side}_latency_us"] = totals.latency_us / totals.operations
    if direct:
        figures |= _latency_split(trial, read, write)
    return figures


def _growth(before: OperationTotals, after: OperationTotals) -> OperationTotals:
    return OperationTotals(*(later - earlier for earlier, later in zip(before, after, strict=True)))


def _latency_split(trial: TrialSummary, read: OperationTotals, write: OperationTotals) -> dict[str, float]:
    """Returns the server's share of the mean latency of reads and writes, and the rest, where the two compare."""
    ios, whole_us, in_server_us = 0, 0.0, 0.0
    for flow, totals in ((trial.flows.get("read"), read), (trial.flows.get("write"), write)):
        if flow is None or not flow.ios:
            continue
        if not totals.operations or not flow.latency_mean_us or not flow.bytes:
            return {}
        size_ratio = (totals.bytes / totals.operations) / (flow.bytes / flow.ios)
        if not _SIZE_RATIO[0] <= size_ratio <= _SIZE_RATIO[1]:
            return {}
        ios += flow.ios
        whole_us += flow.ios * flow.latency_mean_us
        in_server_us += flow.ios * totals.latency_us / totals.operations
    if not ios or in_server_us > whole_us:
        return {}
    return {"latency_in_server_us": in_server_us / ios, "latency_elsewhere_us": (whole_us - in_server_us) / ios}
