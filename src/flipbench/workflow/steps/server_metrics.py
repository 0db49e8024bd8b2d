"""Server metrics: fetches what CloudWatch saw, once the clients are gone.

Points arrive minutes late, and the newest may still be growing, so the step waits for the last minute
that a trial covered. Whatever has not come by then is missing, which the result says. No study fails here.
"""

from flipbench.core.diagnosis.minutes import attributable, covered_minutes
from flipbench.core.errors import describe
from flipbench.core.formats.server_metrics import ServerMetrics
from flipbench.core.plugins.storage import StorageUse
from flipbench.results.bundle import layout
from flipbench.workflow.steps.context import DONE, Context, Outcome

_POLL_SECONDS = 60
# After a minute's end: when its points are taken as whole, and when they are given up.
_WHOLE_SECONDS = 300
_PATIENCE_SECONDS = 600


def server_metrics(context: Context) -> Outcome:
    record = context.record
    if record.started_at is None or not context.rig.remote:
        return DONE
    targets = [number for number, target in enumerate(context.rig.targets) if target.has_server_metrics]
    if not targets:
        return DONE
    now = context.world.now()
    metrics = context.bundle.read(layout.SERVER_METRICS, ServerMetrics)
    metrics = metrics or ServerMetrics(asked_at=now, last_minutes=_last_minutes(context))
    awaited = [_fetch(context, metrics, number, record.started_at) for number in targets]
    context.bundle.write(layout.SERVER_METRICS, metrics)
    if not any(awaited) or record.cancel_requested or now >= (metrics.asked_at or 0) + _PATIENCE_SECONDS:
        return DONE
    context.say("Waiting for server metrics")
    return Outcome(_poll_seconds(metrics, now))


def _poll_seconds(metrics: ServerMetrics, now: float) -> float:
    """Returns the usual wait, or less if a last minute is taken as whole, or the step gives up, before then."""
    moments: list[float] = [minute + 60 + _WHOLE_SECONDS for minute in metrics.last_minutes.values()]
    moments += [now + _POLL_SECONDS, (metrics.asked_at or 0) + _PATIENCE_SECONDS]
    return min(moment - now for moment in moments if moment > now)


def _last_minutes(context: Context) -> dict[int, int]:
    plan = context.plan
    return {
        plan.arms[plan.arm_numbers[block.arm]].target: covered_minutes(trial)[-1]
        for block in context.bundle.evidence().blocks
        for trial in attributable(block)
    }


def _fetch(context: Context, metrics: ServerMetrics, target: int, started_at: float) -> bool:
    """Says whether asking again may bring more that the result needs."""
    now, minute = context.world.now(), metrics.last_minutes.get(target)
    facts, kind = context.inventory.targets[target], context.rig.targets[target]
    try:
        series = context.world.services.read_series(target, kind.metric_sources(facts), started_at, now + 60)
    except PermissionError as error:
        metrics.errors[target] = str(error)
        return False
    except Exception as error:
        metrics.errors[target] = describe(error)
        return minute is not None
    metrics.errors.pop(target, None)
    metrics.series = [*(known for known in metrics.series if known.target != target), *series]
    if minute is None or now >= minute + 60 + _PATIENCE_SECONDS:
        return False
    # A workload may do only reads or only writes; of the rest, the server's CPU explains the most.
    needs: list[tuple[str, ...]] = [("read_iops", "write_iops")]
    storage = kind.storage_model(facts, StorageUse())
    if storage and storage.reports_server_cpu:
        needs.append(("cpu_percent",))
    newest = {one.name: max(one.points) for one in series}
    wanted = minute if now >= minute + 60 + _WHOLE_SECONDS else minute + 60
    return not all(any(newest.get(name, 0) >= wanted for name in names) for names in needs)
