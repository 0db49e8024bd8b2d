"""The news of a study's end: EventBridge events, SNS messages and metrics, once each.

Each is claimed in the table, sent, and then marked sent. Neither service takes a token against repeats, so only a
function that dies between sending and marking can cause one; nothing is ever lost.
"""

import contextlib
import re
from collections.abc import Callable
from functools import partial
from typing import Literal

from flipbench.core.errors import Transient
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.results import Regression, Result, Status
from flipbench.core.models import StoredModel
from flipbench.core.state.records import Record
from flipbench.core.state.table import Conflict, Write
from flipbench.core.world import World
from flipbench.results.report.sentences import headline
from flipbench.workflow.engines.cloud.executions import stack_of

SOURCE = "flipbench"
FINISHED, FAILED, REGRESSED, NOT_RESTORED = "Study Finished", "Study Failed", "Study Regressed", "Study Not Restored"
# Events and messages are limited to 256 KB.
_MAX_LISTED, _MAX_CHARACTERS = 10, 1000
_MAX_SUBJECT_CHARACTERS = 99
# A claim this old was left by a function that died.
_CLAIM_SECONDS = 120
_SENT = "sent"


class Detail(StoredModel):
    """Every event's `detail`. Each field is public, and stays in later releases."""

    format: int = 1
    id: str
    name: str
    series: str
    labels: dict[str, str]
    status: Status
    gate: Literal["pass", "fail"]
    cause: str | None
    bundle: str
    headline: list[str]
    regressions: list[Regression]
    not_restored: list[Finding]


def publish(world: World, record: Record, result: Result | None, not_restored: list[Finding]) -> None:
    """Tries all that has not been sent yet, and then raises the first failure."""
    detail = _detail(record, result, not_restored)
    new_drop = any(not regression.repeated for regression in detail.regressions)
    happened = {NOT_RESTORED: detail.not_restored, FAILED: record.status == "failed", REGRESSED: new_drop}
    alerts = [kind for kind, so in happened.items() if so]
    if not_restored:
        # At every clean-up, so that the alarm lasts as long as the trouble.
        _count(world, "NotRestored")
    sends = {f"message/{kind}": partial(_notify, world, kind, detail) for kind in alerts}
    sends |= {f"event/{kind}": partial(_put_event, world, kind, detail) for kind in (*alerts, FINISHED)}
    if FAILED in alerts:
        sends["metric/StudiesFailed"] = partial(_count, world, "StudiesFailed")
    failures = []
    for name, send in sends.items():
        try:
            _once(world, (f"announced/{record.id}", name), send)
        except Exception as error:
            failures.append(error)
    if failures:
        raise failures[0]


def _once(world: World, row: tuple[str, str], send: Callable[[], None]) -> None:
    stored, claim = world.table.get(*row), repr(world.now())
    if stored == _SENT:
        return
    try:
        if stored is not None and world.now() - float(stored) < _CLAIM_SECONDS:
            raise Conflict
        world.table.write(Write(*row, claim, expect=stored))
    except Conflict:
        raise Transient("The study's end is being announced by another attempt. It will be checked again.") from None
    try:
        send()
    except Exception:
        with contextlib.suppress(Conflict):
            world.table.write(Write(*row, None, expect=claim))
        raise
    world.table.write(Write(*row, _SENT))


def _detail(record: Record, result: Result | None, not_restored: list[Finding]) -> Detail:
    cause = record.cause and record.cause[:_MAX_CHARACTERS]
    # New drops go first, so that they are never among those left out.
    regressions = sorted(result.regressions, key=lambda regression: regression.repeated) if result else []
    return Detail(
        **record.model_dump(include={"id", "name", "series", "labels", "status", "bundle"}),
        gate="pass" if record.gate == "pass" else "fail",
        cause=cause,
        headline=headline(result) if result else [cause or ""],
        regressions=regressions[:_MAX_LISTED],
        not_restored=[
            finding.model_copy(update={"message": finding.message[:_MAX_CHARACTERS]})
            for finding in not_restored[:_MAX_LISTED]
        ],
    )


def _put_event(world: World, kind: str, detail: Detail) -> None:
    entry = {
        "EventBusName": stack_of(world).event_bus,
        "Source": SOURCE,
        "DetailType": kind,
        "Detail": detail.model_dump_json(),
    }
    reply = world.aws("events").put_events(Entries=[entry])
    # A refused entry still comes back as HTTP 200.
    if reply["FailedEntryCount"]:
        raise Transient(
            f"EventBridge refused an event ({reply['Entries'][0].get('ErrorCode')}). It will be sent again."
        )


def _notify(world: World, kind: str, detail: Detail) -> None:
    details = {
        NOT_RESTORED: [f"{finding.message} {finding.remedy}" for finding in detail.not_restored],
        REGRESSED: [regression.message for regression in detail.regressions],
    }
    paragraphs = (
        f"{kind.capitalize()}: {detail.name} ({detail.id})",
        *details.get(kind, []),
        " ".join(detail.headline),
        f"Bundle: {detail.bundle}\nFor the report: flipbench fetch {detail.id} --api URL",
    )
    # A subject is one line of ASCII.
    subject = re.sub("[^ -~]", "?", f"flipbench: {kind.lower()}: {detail.name}")[:_MAX_SUBJECT_CHARACTERS]
    world.aws("sns").publish(TopicArn=stack_of(world).topic, Subject=subject, Message="\n\n".join(paragraphs))


def _count(world: World, name: str) -> None:
    from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

    metrics = EphemeralMetrics(namespace="flipbench", service=stack_of(world).name)
    metrics.add_metric(name, MetricUnit.Count, 1)
    metrics.flush_metrics()
