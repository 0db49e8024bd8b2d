"""`flipbench inspect --json`. Every field here is public, and stays in later releases."""

from flipbench.core import units
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.flows import LAST_BIN_US, Flow, percentiles_us
from flipbench.core.formats.results import Figures
from flipbench.core.models import StoredModel
from flipbench.results.imported.groups import Group
from flipbench.results.imported.operations import blocks_per_operation, operations_of
from flipbench.results.imported.reports import Form
from flipbench.results.imported.runs import Run
from flipbench.results.imported.waits import omits_submit, omitted_submit_us


class InspectedGroup(StoredModel):
    name: str
    seconds: float
    # The options that the output shows, without names, paths and reporting.
    fio: dict[str, str]
    read: Figures | None = None
    write: Figures | None = None
    trim: Figures | None = None
    mixed: Figures | None = None
    # fsync and fdatasync alone.
    sync: Figures | None = None
    # For a metadata engine, in place of the directions: what it does, and its figures. `iops` is operations a second.
    operation: str | None = None
    operations: Figures | None = None
    filenames: list[str] = []
    # Where different jobs ran together, each by itself.
    jobs: list["InspectedGroup"] = []


class InspectedRun(StoredModel):
    file: str
    # Its place among the runs of its file, from 1, and when it ended, as fio printed it.
    number: int = 1
    time: str | None = None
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
    """Returns a run's figures, findings and notes."""
    groups, notes = [_inspect_group(group) for group in run.groups], list(run.notes)
    notes += [note for group in run.groups for part in group.parts or [group] if (note := _submit_note(part))]
    for group in groups:
        figures = filter(None, (group.read, group.write, group.trim, group.mixed, group.sync, group.operations))
        if any((each.latency_p99_9_us or each.latency_p99_us or 0) >= LAST_BIN_US for each in figures):
            notes.append(f"fio's percentiles stop at 17.1 s. Those of '{group.name}' are at least that.")
        if group.sync:
            notes.append(f"The write percentiles of '{group.name}' leave out the wait for syncs; the mean includes it.")
        elif group.write and any(group.fio.get(option, "0") != "0" for option in ("fsync", "fdatasync")):
            notes.append(f"'{group.name}' syncs, but this output does not time that, and its latencies leave it out.")
    if run.groups:
        notes += [f"Group {group.number}, '{group.name}', has no results in the text." for group in run.missing]
    return InspectedRun(
        file=file,
        number=run.number or 1,
        time=run.time,
        format=run.form,
        fio_version=run.version,
        groups=groups,
        findings=run.findings,
        notes=notes,
    )


def _submit_note(group: Group) -> str | None:
    for way, flow in group.flows.items():
        percentiles = flow.percentiles_us or percentiles_us(flow.histogram)
        if any(omits_submit(group, (way,), name, latency_us) for name, latency_us in percentiles.items()):
            mean_us, deviation_us = map(units.format_latency, omitted_submit_us(group, (way,)))
            return (
                f"The percentiles of '{group.name}' are of completion only. They leave out the time to submit a {way}: "
                f"{mean_us} on average, with a deviation of {deviation_us}. lat_percentiles=1 includes it."
            )
    return None


def _inspect_group(group: Group) -> InspectedGroup:
    """Returns a group as `inspect` reports it. Only the fields that apply are set, and the JSON omits the rest."""
    inspected = InspectedGroup(name=group.name, seconds=group.seconds, fio=dict(sorted(group.work.options.items())))
    if group.operation:
        inspected.operation = group.operation
        if operations := operations_of(group):
            per_second = sum(iops for iops, _ in group.rates.values()) / (blocks_per_operation(group) or 1)
            inspected.operations = _figures(operations, per_second, 0)
    # Operations and real I/O do not add up.
    elif not any(part.operation for part in group.parts):
        for way, flow in group.flows.items():
            setattr(inspected, way, _figures(flow, *group.rates[way]))
    if group.sync:
        inspected.sync = _figures(group.sync, group.sync.iops, 0)
    if group.filenames:
        inspected.filenames = group.filenames
    if group.parts:
        inspected.jobs = [_inspect_group(part) for part in group.parts]
    return inspected


def _figures(flow: Flow, iops: float, bytes_per_second: float) -> Figures:
    percentiles = flow.percentiles_us or percentiles_us(flow.histogram)
    return Figures(
        iops=iops,
        bytes_per_second=bytes_per_second,
        latency_mean_us=flow.latency_mean_us,
        latency_p50_us=percentiles.get("50"),
        latency_p90_us=percentiles.get("90"),
        latency_p95_us=percentiles.get("95"),
        latency_p99_us=percentiles.get("99"),
        latency_p99_9_us=percentiles.get("99.9"),
        latency_p99_99_us=percentiles.get("99.99"),
    )
