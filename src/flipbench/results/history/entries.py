"""What one study adds to its series. It comes from the result and the plan, so a bundle is enough to rebuild it."""

import json
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from flipbench.core.formats.findings import Finding
from flipbench.core.formats.metrics import Metric, OutputFigure, higher_is_better, is_latency, percentile_of
from flipbench.core.formats.results import Interval, JobMeasurement, Measurement, Regression, Result, WorkloadFacts
from flipbench.core.models import StoredModel, text_of
from flipbench.core.planning.corrections import corrections
from flipbench.core.planning.plan import Cell, Plan
from flipbench.core.planning.rates import is_paced
from flipbench.results.history.conditions import Conditions, conditions_of, describe_command, digest, work_digest

UNSET = "unset"


class LineKey(NamedTuple):
    """A workload under an arm or, with `baseline`, a comparison. `work` is a digest of what fio was asked to do."""

    workload: str
    arm: str
    baseline: str | None
    metric: Metric
    work: str


class Level(NamedTuple):
    """One study's figure on one line of history. For a comparison, `value` is the arm's divided by the baseline's."""

    key: LineKey
    value: float
    interval: Interval | None
    regressed: bool
    # How the figure was worked out, where releases differ in that. Only levels of one method can be compared.
    method: str = ""
    suspected: bool = False
    figure: OutputFigure | None = None

    @property
    def higher_is_better(self) -> bool:
        return higher_is_better(self.key.metric, self.figure)


class Entry(StoredModel):
    study: str
    at: str
    # By arm: its target, and what it ran on.
    facts: dict[str, dict[str, str]]
    levels: list[Level]
    # By workload and arm: what its `work` is a digest of. Each is a JSON object, parsed only if the work changed.
    options: dict[str, dict[str, str]] = {}
    # Whether the study reported a drop, on any line, that no earlier study had.
    announced: bool = False
    # The rest are unknown in an entry of an earlier release.
    conditions: Conditions | None = None
    # Those that regressed, and then those that are suspected.
    drops: list[Regression] = []
    # The workloads that have no sound figure under some arm.
    missing: list[str] = []
    lines_without_history: int | None = None


def entry_of(result: Result, plan: Plan) -> Entry:
    """Returns a study's entry in history.

    A study that did not complete has no levels: its figures may be from half of a mirrored pair.
    """
    # Clients that a study launches have new host names every time.
    passing = {"host"} if plan.rig.remote else set()
    # A second point from the same trials would look like a second night that confirms the first.
    repeated = any(resumption.in_history for resumption in plan.resumptions)
    counts = result.status == "completed" and not repeated
    levels = list(_levels(result, plan)) if counts else []
    followed = {(level.key.workload, level.key.arm) for level in levels}
    missing = [m.workload for m in result.measurements if counts and (m.workload, m.arm) not in followed]
    return Entry(
        study=result.id,
        at=result.started_at or result.finished_at or "",
        facts={
            arm.name: {"target": arm.target} | {k: v for k, v in arm.environment.items() if k not in passing}
            for arm in result.arms
        },
        levels=levels,
        options=_options(result, plan),
        announced=any(not regression.repeated for regression in result.regressions),
        conditions=conditions_of(plan),
        drops=[*result.regressions, *result.suspected],
        missing=list(dict.fromkeys(missing)),
        lines_without_history=result.lines_without_history,
    )


def _levels(result: Result, plan: Plan) -> Iterator[Level]:
    regressed = {(r.workload, r.arm, r.baseline, r.metric) for r in result.regressions}
    suspected = {(r.workload, r.arm, r.baseline, r.metric) for r in result.suspected}
    for key, value, interval, method in _figures(result, plan):
        figure = plan.workloads[plan.workload_numbers[key.workload]].figure if key.metric == "figure" else None
        yield Level(key, value, interval, key[:4] in regressed, method, key[:4] in suspected, figure)


def _figures(result: Result, plan: Plan) -> Iterator[tuple[LineKey, float, Interval | None, str]]:
    """Yields each line's key, value, interval and method."""
    lengths = {facts.name: _length_method(facts, plan) for facts in result.workloads}
    work: dict[tuple[str, str], str] = {}
    methods: dict[tuple[str, str, Metric], str] = {}
    for m in result.measurements:
        own_work, cell = work_digest(plan, m.workload, m.arm), plan.cell(m.workload, m.arm)
        if m.capacity and m.capacity.is_lower_bound:
            # It moves with the client, so a fall would not be the storage's.
            continue
        if m.capacity and m.capacity.iops == 0:
            # The lowest rate that failed stands in for none, so that the fall shows on the line.
            yield (
                LineKey(m.workload, m.arm, None, m.metric, own_work),
                m.capacity.curve[0].iops,
                None,
                _method(m, cell, m.metric, ""),
            )
        if not _is_trustworthy(m):
            continue
        work[m.workload, m.arm] = own_work
        parts: list[tuple[str, Measurement | JobMeasurement, Cell]] = [(m.workload, m, cell)]
        parts += [(f"{m.workload}/{job.name}", job, cell.of_job(job.name)) for job in m.jobs]
        for name, part, jobs in parts:
            for metric, value, interval in _followed(part, jobs):
                method = methods[name, m.arm, metric] = _method(part, jobs, metric, lengths[m.workload])
                yield LineKey(name, m.arm, None, metric, own_work), value, interval, method
    for c in result.comparisons:
        sides = [work.get((c.workload, arm)) for arm in (c.arm, c.baseline)]
        if c.change is None or c.change <= -1 or not all(sides) or _has_error(c.findings):
            continue
        changes = [(c.metric, c.change, (c.interval[0] + 1, c.interval[1] + 1) if c.interval else None)]
        if c.metric != "latency" and "latency" in c.changes and (c.workload, c.arm, "latency") in methods:
            changes.append(("latency", c.changes["latency"], None))
        for metric, change, interval in changes:
            own, other = (methods.get((c.workload, arm, metric), "") for arm in (c.arm, c.baseline))
            yield LineKey(c.workload, c.arm, c.baseline, metric, digest(sides)), change + 1, interval, own or other


def _followed(part: Measurement | JobMeasurement, cell: Cell) -> Iterator[tuple[Metric, float, Interval | None]]:
    """Yields the figures that history follows for a workload or a job.

    Paced jobs keep their rate on storage that gets much slower, so their latency is followed as well.
    """
    if part.value:
        yield part.metric, part.value, part.interval
    if is_paced(cell) and not is_latency(part.metric) and part.metric != "capacity":
        flows = [flow for flow in (part.read, part.write, part.metadata) if flow and flow.iops and flow.latency_mean_us]
        if flows:
            yield "latency", fmean([flow.latency_mean_us or 0 for flow in flows], [flow.iops for flow in flows]), None


def _length_method(facts: WorkloadFacts, plan: Plan) -> str:
    """Returns how a figure is defined where flipbench may shorten its trials.

    It goes by the plan, and not by the length that was used, since storage that gets much slower gets longer trials.
    """
    workload = plan.workloads[plan.workload_numbers[facts.name]]
    if not (facts.trial and workload.first_timing):
        return ""
    if workload.auto:
        return "the figure is that of short trials"
    return f"trials are cut to {workload.first_timing.runtime_seconds:g}s to fit the time"


def _method(measurement: Measurement | JobMeasurement, cell: Cell, metric: Metric, length_method: str) -> str:
    """Returns what sets a figure apart from the first release's."""
    figures = [found for found in (measurement.read, measurement.write) if found]
    included = []
    if any(found.includes_sync for found in figures):
        included.append("the wait for fsync")
    if any(found.includes_submission for found in figures):
        included.append("the time to submit")
    percentiles = f"percentiles include {' and '.join(included)}" if included and percentile_of(metric) else ""
    return "; ".join(filter(None, (percentiles, length_method, *corrections(cell, metric))))


def _is_trustworthy(measurement: Measurement) -> bool:
    return bool(measurement.trials) and not measurement.failed_trials and not _has_error(measurement.findings)


def _has_error(findings: list[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def _options(result: Result, plan: Plan) -> dict[str, dict[str, str]]:
    options: dict[str, dict[str, str]] = {}
    for m in result.measurements:
        described = json.dumps(_described_work(plan, m.workload, m.arm))
        for name in (m.workload, *(f"{m.workload}/{job.name}" for job in m.jobs)):
            options.setdefault(name, {})[m.arm] = described
    return options


def _described_work(plan: Plan, workload: str, arm: str) -> dict[str, str]:
    """Returns what is behind `work_digest`, by name. Jobs that differ in an option have their values listed."""
    cell, chosen = plan.cell(workload, arm), plan.arms[plan.arm_numbers[arm]]
    described = describe_command(plan, workload, arm)
    for key in dict.fromkeys(key for job in cell.jobs for key in job if key != "name"):
        described[key] = ", ".join(dict.fromkeys(text_of(job.get(key, UNSET)) for job in cell.jobs))
    described |= {"job groups": str(len(cell.jobs)), "files": cell.files, "clients": str(chosen.clients)}
    described["runtime"] = f"{cell.runtime_seconds:g}s" if cell.runtime_seconds else "none"
    if bound := plan.workloads[plan.workload_numbers[workload]].latency_bound:
        described["capacity"] = f"{bound.metric} {bound.text}"
    return described | {name: text_of(value) for name, value in chosen.settings.items()}
