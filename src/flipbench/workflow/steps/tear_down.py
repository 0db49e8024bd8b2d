"""Tear down: terminates the clients and deletes the storage that the study created."""

from collections.abc import Callable
from functools import partial

from flipbench.core.errors import describe
from flipbench.core.formats.findings import new_finding
from flipbench.workflow.steps.context import DONE, Context, Outcome
from flipbench.workflow.steps.leftovers import RESOURCES

_POLL_SECONDS = 15
_PATIENCE_SECONDS = 1800


def tear_down(context: Context) -> Outcome:
    inventory, now = context.inventory, context.world.now()
    if context.record.started_at is None or inventory.torn_down_at:
        return DONE
    inventory.tear_down_started_at = inventory.tear_down_started_at or now
    known = [client for fleet in inventory.fleets for client in fleet.present]
    parts: list[Callable[[], float]] = [
        lambda: 0 if context.world.fleets.terminate(context.id, known) else _POLL_SECONDS,
        *(partial(target.destroy, context.access(n)) for n, target in enumerate(context.rig.targets)),
    ]
    waits = []
    for part in parts:
        try:
            waits.append(part())
        except Exception as error:
            inventory.not_restored[RESOURCES] = new_finding("not-restored", describe(error))
            waits.append(4 * _POLL_SECONDS)
    if not any(waits):
        inventory.torn_down_at = now
    context.save_inventory()
    # Waiting does not help with a mount that this machine cannot take away, and would hold up the user's command.
    if not context.rig.remote and not any(waits[1:]):
        return DONE
    # A file server that is still being created cannot be deleted until it is ready.
    servers = (server.creation_seconds[1] + server.deletion_seconds[1] for server in context.rig.new_servers)
    patience_seconds = _PATIENCE_SECONDS + max(servers, default=0)
    return Outcome(max(waits)) if now < inventory.tear_down_started_at + patience_seconds else DONE
