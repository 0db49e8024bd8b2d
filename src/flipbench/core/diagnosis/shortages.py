"""Before a study runs: the percentiles that its trials cannot have enough I/Os for."""

import math

from flipbench.core.diagnosis.load import all_have_rates, load_at_latency
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.metrics import Metric, ios_needed, operation_of, percentile_of
from flipbench.core.planning.metadata import file_counts
from flipbench.core.planning.plan import Cell, Workload

# Storage this fast leaves only the offered rates to limit a load.
_INSTANT_SECONDS = 1e-9


def too_few_ios_warnings(workload: Workload, cell: Cell, clients: int) -> list[Finding]:
    """Returns a warning for each judged percentile that a trial is too small for, however fast the storage is."""
    judged = dict.fromkeys([(None, workload.metric), *((bound.job, bound.metric) for bound in workload.bounds)])
    warnings = []
    for job, metric in judged:
        if not percentile_of(metric):
            continue
        most, needed = _most_ios(cell.of_job(job), clients, metric), ios_needed(metric)
        if most < needed:
            whose = f"Job '{job}'" if job else "A trial"
            message = f"{whose} has about {most:,.0f} I/Os at most, and {metric} needs {needed:,}."
            remedy = (
                f"{'Raise nrfiles' if cell.metadata_operation else 'Lengthen the trial'}, or use a lower percentile."
            )
            warnings.append(new_finding("too-few-ios", message, remedy))
    return warnings


def _most_ios(cell: Cell, clients: int, metric: Metric) -> float:
    """Returns how many of a metric's I/Os a trial can have. It is infinite where only the storage limits that."""
    if cell.runtime_seconds is None:
        return sum(file_counts(cell)) * clients if cell.metadata_operation else math.inf
    if not all_have_rates(cell):
        return math.inf
    load = load_at_latency(cell, clients, _INSTANT_SECONDS, math.inf)
    # There is at most one sync for each write.
    by_operation = {None: load.iops, "read": load.read_iops, "write": load.write_iops, "sync": load.write_iops}
    return by_operation[operation_of(metric)] * cell.runtime_seconds
