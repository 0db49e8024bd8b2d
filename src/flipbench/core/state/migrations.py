"""Brings what earlier releases stored to today's shape: a bundle's documents as they are read, and the index.

Both builds of 0.1.0 wrote format 1. No bundle is changed on disk.
"""

import contextlib
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from flipbench.core.errors import NotFound
from flipbench.core.formats.metrics import METRICS, higher_is_better
from flipbench.core.formats.trials import BlockSummary
from flipbench.core.state.listings import ALL, listing, note_series
from flipbench.core.state.records import LAST_ID, Record
from flipbench.core.state.table import Conflict, Table, Write, until_written
from flipbench.core.version import VERSION

# The run times of 0.1.0's short trials, which it did not record.
_SHORT_RUNTIME_SECONDS = (1, 2, 4, 6)
# The findings under which 0.1.0 gave no verdict, with the reason that each stands for.
_WITHHOLDING = ("carry-over", "too-few-ios", "layout-differs", "no-crossing", "bound-not-met", "depth-ceiling")
_INVALIDATING = ("setting-not-proved", "options-differ")
_REASONS = {code: code for code in (*_WITHHOLDING, *_INVALIDATING)} | {"single-run": "too-few-rounds"}
# While this row exists, studies with ids below its value have yet to be gone through.
_CURSOR = ("list/backfill", "cursor")
_STUDIES_PER_REQUEST = 300
# Three rows each, in transactions of at most 100.
_STUDIES_PER_WRITE = 30


def plan(content: bytes) -> bytes:
    """Replaces the planned looks with a budget of rounds, and fills in the facts that the judge needs."""
    old = _loaded(content, lacking='"fixed_rounds":')
    if "looks" not in old:
        return content
    looks, sites = old.pop("looks"), [(arm["target"], arm["fleet"]) for arm in old["arms"]]
    old |= {"max_rounds": looks[-1], "fixed_rounds": len(looks) == 1}
    for arm, site in zip(old["arms"], sites, strict=True):
        arm["storage"] = sites.index(site)
    # The first build stored no method, and did not time syncs.
    untimed_syncs = not old.pop("method", {}).get("order_term")
    for workload in old["workloads"]:
        workload["spaced"] = len(set(sites)) > 1
        if workload.get("auto"):
            workload["length_reason"] = "that is what its pilot trials chose"
        for cell in workload["cells"] if untimed_syncs else ():
            options = (job.get(option) for job in cell["jobs"] for option in ("fsync", "fdatasync"))
            cell["omits_sync_time"] = any(value not in (None, 0, "0") for value in options)
    return json.dumps(old).encode()


def result(content: bytes) -> bytes:
    """Gives each missing verdict its reason and explanation, and each job's loss its side effect. Verdicts stay."""
    old = _loaded(content, lacking='"provisional":')
    if "measurements" not in old:
        return content
    for comparison in old.get("comparisons", []):
        if comparison.get("verdict") in ("undecided", "invalid"):
            comparison |= _why(comparison)
        if losses := [*_job_losses(comparison, old)]:
            comparison["side_effects"] = losses
    for measurement in old["measurements"]:
        for expectation in measurement.get("expectations", []):
            expectation["explanation"] = expectation.pop("reason", None)
    return json.dumps(old).encode()


def progress(content: bytes) -> bytes:
    """Keeps, of another release's `progress.json`, only what cleaning up needs: the command that was running."""
    old = _loaded(content, lacking=f'"release":"{VERSION}"')
    if "schedule" not in old:
        return content
    kept = {key: old[key] for key in ("sequence", "begun", "command", "tier_use", "counters") if key in old}
    schedule = {"tally": {}, "queue": old["schedule"]["queue"]}
    return json.dumps(kept | {"schedule": schedule, "release": old.get("release", "0.1.0")}).encode()


def block(summary: BlockSummary) -> BlockSummary:
    """Labels the short trials of 0.1.0, which had only their ramp to tell them by."""
    for trial in summary.trials if summary.kind == "counted" else ():
        if trial.length == "full" and trial.ramp_seconds is not None:
            seconds = trial.ended_at - trial.started_at
            # A failed trial may have run for any time, but each length had a ramp of its own.
            by_ramp = {0.25: 1, 0.5: 2, 1: 4, 3: 6}.get(trial.ramp_seconds) if trial.failure else None
            trial.length = "short"
            trial.runtime_seconds = by_ramp or min(_SHORT_RUNTIME_SECONDS, key=lambda length: abs(length - seconds))
    return summary


def note_old_rows(table: Table) -> None:
    """Starts a backfill if the newest study was stored by the first build. Call it before adding a study."""
    newest = table.query(ALL, limit=1, descending=True)
    if newest and not newest[0][1]:
        table.write(Write(*_CURSOR, LAST_ID))


def backfill(table: Table, read: Callable[[str], Record]) -> str | None:
    """Adds a batch of the first build's studies to the lists that it did not keep: by series, by gate, and of series.

    Its rows in the list of all studies are empty, where later ones hold a name. They are gone through newest first, so
    no request takes long. Returns the lowest id down to which the lists are whole, or None if they all are.
    """
    note_old_rows(table)
    cursor = table.get(*_CURSOR)
    if cursor is None:
        return None
    rows = table.query(ALL, after=cursor, limit=_STUDIES_PER_REQUEST, descending=True)
    records = []
    for study_id, name in rows:
        if not name:
            with contextlib.suppress(NotFound):
                records.append(read(study_id))
    for series in {record.series for record in records if record.series}:
        note_series(table, series)
    for start in range(0, len(records), _STUDIES_PER_WRITE):
        writes = [write for record in records[start : start + _STUDIES_PER_WRITE] for write in _rows_of(record)]
        until_written(table, partial(table.write, *writes))
    reached = rows[-1][0] if len(rows) == _STUDIES_PER_REQUEST else None
    # Another request may have gone further meanwhile.
    with contextlib.suppress(Conflict):
        table.write(Write(*_CURSOR, reached, expect=cursor))
    return reached


def _rows_of(record: Record) -> list[Write]:
    partitions = [ALL, listing("series", record.series)]
    if record.finished and record.gate:
        partitions.append(listing("gate", record.gate))
    return [Write(partition, record.id, record.name) for partition in partitions]


def _why(comparison: dict[str, Any]) -> dict[str, str]:
    """Returns the reason and the explanation of a comparison with no verdict, from its findings."""
    for finding in [] if comparison.get("rounds_to_decide") else comparison.get("findings", []):
        if reason := _REASONS.get(finding["code"], "failed-trial" if finding["severity"] == "error" else None):
            return {"reason": reason, "explanation": f"{finding['message']} {finding.get('remedy', '')}"}
    return {"reason": "noise" if comparison.get("rounds") else "too-few-rounds"}


def _job_losses(comparison: dict[str, Any], result: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields as side effects the jobs that 0.1.0 named: worse by more than the margin, with intervals apart."""
    if comparison.get("verdict") in ("worse", "invalid") or not comparison.get("job_changes"):
        return
    cells = [m for m in result["measurements"] if m["workload"] == comparison["workload"]]
    jobs = {(m["arm"], job["name"]): job for m in cells for job in m.get("jobs", []) if job.get("interval")}
    for name, changes in comparison["job_changes"].items():
        job, usual = jobs.get((comparison["arm"], name)), jobs.get((comparison["baseline"], name))
        if not (job and usual and job["metric"] == usual["metric"] and job["metric"] in METRICS):
            continue
        metric, change = job["metric"], changes.get(job["metric"], 0)
        low, high = job["interval"][0] / usual["interval"][1] - 1, job["interval"][1] / usual["interval"][0] - 1
        loss, least_loss = (-change, -high) if higher_is_better(metric) else (change, low)
        if loss > result["margin"] and least_loss > 0:
            yield {
                "job": name,
                "metric": metric,
                "baseline_value": usual["value"],
                "value": usual["value"] * (1 + change),
                "change": change,
                "interval": (min(low, change), max(high, change)),
                "is_worse": True,
            }


def _loaded(content: bytes, lacking: str) -> dict[str, Any]:
    """Returns a document that lacks a text which today's have, and otherwise nothing. Its reader reports bad JSON."""
    if lacking.encode() in content:
        return {}
    try:
        document = json.loads(content)
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}
