"""What one study adds to its series. It comes from the result and the plan, so a bundle is enough to rebuild it."""

import hashlib
import json
from collections.abc import Iterator
from typing import NamedTuple

from flipbench.core.formats.findings import Finding
from flipbench.core.formats.metrics import Metric, percentile_of
from flipbench.core.formats.results import Interval, JobMeasurement, Measurement, Result, WorkloadFacts
from flipbench.core.models import StoredModel, text_of
from flipbench.core.planning.plan import Plan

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


def entry_of(result: Result, plan: Plan) -> Entry:
    """Returns a study's entry in history.

    A study that did not complete has no levels: its figures may be from half of a mirrored pair.
    """
    # Clients that a study launches have new host names every time.
    passing = {"host"} if plan.rig.remote else set()
    # A second point from the same trials would look like a second night that confirms the first.
    repeated = any(resumption.in_history for resumption in plan.resumptions)
    return Entry(
        study=result.id,
        at=result.started_at or result.finished_at or "",
        facts={
            arm.name: {"target": arm.target} | {k: v for k, v in arm.environment.items() if k not in passing}
            for arm in result.arms
        },
        levels=list(_levels(result, plan)) if result.status == "completed" and not repeated else [],
        options=_options(result, plan),
        announced=any(not regression.repeated for regression in result.regressions),
    )


def _levels(result: Result, plan: Plan) -> Iterator[Level]:
    regressed = {(r.workload, r.arm, r.baseline) for r in result.regressions}
    suspected = {(r.workload, r.arm, r.baseline) for r in result.suspected}
    work = {(m.workload, m.arm): _work(plan, m.workload, m.arm) for m in result.measurements if _is_trustworthy(m)}
    lengths = {facts.name: _length_method(facts, plan) for facts in result.workloads}
    methods = {(m.workload, m.arm): _method(m, lengths[m.workload]) for m in result.measurements}
    for m in result.measurements:
        if m.value and (m.workload, m.arm) in work:
            key = LineKey(m.workload, m.arm, None, m.metric, work[m.workload, m.arm])
            yield Level(
                key, m.value, m.interval, key[:3] in regressed, methods[m.workload, m.arm], key[:3] in suspected
            )
        if m.capacity and m.capacity.iops == 0:
            # The lowest rate that failed stands in for none, so that the fall shows on the line.
            key = LineKey(m.workload, m.arm, None, m.metric, _work(plan, m.workload, m.arm))
            yield Level(key, m.capacity.curve[0].iops, None, key[:3] in regressed, "", key[:3] in suspected)
        for job in m.jobs:
            if job.value and (m.workload, m.arm) in work:
                key = LineKey(f"{m.workload}/{job.name}", m.arm, None, job.metric, work[m.workload, m.arm])
                yield Level(
                    key,
                    job.value,
                    job.interval,
                    key[:3] in regressed,
                    _method(job, lengths[m.workload]),
                    key[:3] in suspected,
                )
    for c in result.comparisons:
        sides = [work.get((c.workload, arm)) for arm in (c.arm, c.baseline)]
        if c.change is not None and c.change > -1 and all(sides) and not _has_error(c.findings):
            key = LineKey(c.workload, c.arm, c.baseline, c.metric, _digest(sides))
            interval = (c.interval[0] + 1, c.interval[1] + 1) if c.interval else None
            method = methods[c.workload, c.arm] or methods[c.workload, c.baseline]
            yield Level(key, c.change + 1, interval, key[:3] in regressed, method, key[:3] in suspected)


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


def _method(measurement: Measurement | JobMeasurement, length_method: str) -> str:
    """Returns what sets a figure apart from the first release's."""
    figures = [found for found in (measurement.read, measurement.write) if found]
    included = []
    if any(found.includes_sync for found in figures):
        included.append("the wait for fsync")
    if any(found.includes_submission for found in figures):
        included.append("the time to submit")
    percentiles = (
        f"percentiles include {' and '.join(included)}" if included and percentile_of(measurement.metric) else ""
    )
    return "; ".join(filter(None, (percentiles, length_method)))


def _is_trustworthy(measurement: Measurement) -> bool:
    return bool(measurement.trials) and not measurement.failed_trials and not _has_error(measurement.findings)


def _has_error(findings: list[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def _work(plan: Plan, workload: str, arm: str) -> str:
    cell, chosen = plan.cell(workload, arm), plan.arms[plan.arm_numbers[arm]]
    # Naming a job does not change its work.
    jobs = [{key: value for key, value in job.items() if key != "name"} for job in cell.jobs]
    work: list[object] = [jobs, cell.files, cell.runtime_seconds, chosen.settings, chosen.clients]
    if bound := plan.workloads[plan.workload_numbers[workload]].latency_bound:
        work += [bound.metric, bound.limit]
    return _digest(work)


def _options(result: Result, plan: Plan) -> dict[str, dict[str, str]]:
    options: dict[str, dict[str, str]] = {}
    for m in result.measurements:
        described = json.dumps(_described_work(plan, m.workload, m.arm))
        for name in (m.workload, *(f"{m.workload}/{job.name}" for job in m.jobs)):
            options.setdefault(name, {})[m.arm] = described
    return options


def _described_work(plan: Plan, workload: str, arm: str) -> dict[str, str]:
    """Returns the options and settings behind `_work`, by name. Jobs that differ in one have their values listed."""
    cell, chosen = plan.cell(workload, arm), plan.arms[plan.arm_numbers[arm]]
    described = {}
    for key in dict.fromkeys(key for job in cell.jobs for key in job if key != "name"):
        described[key] = ", ".join(dict.fromkeys(text_of(job.get(key, UNSET)) for job in cell.jobs))
    described |= {"job groups": str(len(cell.jobs)), "files": cell.files, "clients": str(chosen.clients)}
    described["runtime"] = f"{cell.runtime_seconds:g}s" if cell.runtime_seconds else "none"
    if bound := plan.workloads[plan.workload_numbers[workload]].latency_bound:
        described["capacity"] = f"{bound.metric} {bound.text}"
    return described | {name: text_of(value) for name, value in chosen.settings.items()}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]
