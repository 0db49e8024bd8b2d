"""Findings about one named job of several."""

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.diagnosis.cell_findings import slow_rate
from flipbench.core.diagnosis.load import measured_load
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.results import Measurement
from flipbench.core.planning.plan import Cell


def slow_job(cell: Cell, clients: int, measurement: Measurement, evidence: Evidence) -> Finding | None:
    """Returns a finding if a named job fell short of its own rate, which a busier job's I/O can hide in the total."""
    for job in measurement.jobs:
        load, trials = measured_load(job, cell), evidence.jobs[job.name].good[measurement.workload, measurement.arm]
        if finding := slow_rate(cell.of_job(job.name), clients, trials, load):
            return finding.reworded(f"Job '{job.name}': {finding.message}")
    return None
