"""Notes that qualify a result's numbers but are not findings. Every format shows the same ones."""

from flipbench.core.formats.metrics import is_latency, operation_of, percentile_of
from flipbench.core.formats.results import Result
from flipbench.results.report.trial_lengths import trial_length_notes

_SYNC_INCLUDED = "The latency of writes includes the wait for fsync and fdatasync."
_SYNC_LEFT_OUT = (
    "These percentiles leave out the wait for fsync and fdatasync, so they are too low for the jobs that sync."
    " Run the study again for percentiles that include it."
)


def notes_of(result: Result) -> list[str]:
    """Returns the plan's notices, and what the latencies that were judged make of syncs."""
    syncing = [m for m in result.measurements if m.write and (m.sync or _sets_sync(result, m.workload, m.arm))]
    notes = [*result.notices, *trial_length_notes(result)]
    for measurement in syncing:
        metrics = [measurement.metric, *(expectation.metric for expectation in measurement.expectations)]
        judged = [metric for metric in metrics if is_latency(metric) and operation_of(metric) in (None, "write")]
        if measurement.write and measurement.write.includes_sync:
            if judged:
                notes.append(_SYNC_INCLUDED)
        elif any(map(percentile_of, judged)):
            notes.append(_SYNC_LEFT_OUT)
    return list(dict.fromkeys(notes))


def percentiles_and_syncs(result: Result) -> str:
    """Returns the sentence that goes under a table or chart of percentiles, or none if no job syncs."""
    for m in result.measurements:
        if m.write and not m.write.includes_sync and (m.sync or _sets_sync(result, m.workload, m.arm)):
            return "Percentiles leave out fsync; mean latency includes it."
    return _SYNC_INCLUDED if any(m.sync for m in result.measurements) else ""


def _sets_sync(result: Result, workload: str, arm: str) -> bool:
    options = next((each.fio for each in result.workloads if each.name == workload), {})
    options = options | next((each.fio for each in result.arms if each.name == arm), {})
    return any(options.get(option) not in (None, 0, "0") for option in ("fsync", "fdatasync"))
