"""`flipbench inspect --json`. Every field here is public, and stays in later releases."""

from flipbench.core.formats.findings import Finding
from flipbench.core.formats.flows import LAST_BIN_US, percentiles_us
from flipbench.core.formats.results import Figures
from flipbench.core.models import StoredModel
from flipbench.results.imported.groups import Group
from flipbench.results.imported.reports import Form, Way
from flipbench.results.imported.runs import Run


class InspectedGroup(StoredModel):
    name: str
    seconds: float
    # The options that the output shows, without names, paths and reporting.
    fio: dict[str, str]
    read: Figures | None = None
    write: Figures | None = None
    trim: Figures | None = None
    mixed: Figures | None = None


class InspectedRun(StoredModel):
    file: str
    format: Form
    fio_version: str | None
    groups: list[InspectedGroup]
    findings: list[Finding]
    notes: list[str]


class Unread(StoredModel):
    file: str
    reason: str


class Inspection(StoredModel):
    runs: list[InspectedRun]
    unread: list[Unread]

    def as_json(self) -> str:
        return self.model_dump_json(indent=1, exclude_unset=True)


def inspect_run(file: str, run: Run) -> InspectedRun:
    groups, notes = [], list(run.notes)
    for group in run.groups:
        figures = {str(way): _figures(group, way) for way in group.flows}
        options = dict(sorted(group.work.options.items()))
        groups.append(InspectedGroup(name=group.name, seconds=group.seconds, fio=options, **figures))
        if any((each.latency_p99_9_us or each.latency_p99_us or 0) >= LAST_BIN_US for each in figures.values()):
            notes.append(f"fio's percentiles stop at 17.1 s. Those of '{group.name}' are at least that.")
    if run.groups:
        notes += [f"Group {group.number}, '{group.name}', has no results in the text." for group in run.missing]
    return InspectedRun(
        file=file, format=run.form, fio_version=run.version, groups=groups, findings=run.findings, notes=notes
    )


def _figures(group: Group, way: Way) -> Figures:
    flow = group.flows[way]
    percentiles = flow.percentiles_us or percentiles_us(flow.histogram)
    return Figures(
        iops=group.rates[way][0],
        bytes_per_second=group.rates[way][1],
        latency_mean_us=flow.latency_mean_us,
        latency_p50_us=percentiles.get("50"),
        latency_p90_us=percentiles.get("90"),
        latency_p99_us=percentiles.get("99"),
        latency_p99_9_us=percentiles.get("99.9"),
    )
