"""Remove files: stops fio, deletes the study's folders, and puts the clients' own settings back.

This comes before the restore, which may cut a connection or move data. But a target can hang, and must not keep a
setting changed meanwhile: when the step takes long, it restores while it waits.
"""

import logging
import threading
from collections.abc import Callable

from flipbench.core.formats.inventory import ClientMachine, Command, Fleet
from flipbench.core.formats.tasks import ClientReport, DirectoryMount, Mount, Task
from flipbench.core.world import ClientsFailed
from flipbench.workflow.steps.client_output import ClientOutput
from flipbench.workflow.steps.collect import keep_if_finished, keep_last_trials
from flipbench.workflow.steps.context import DONE, Context, Outcome
from flipbench.workflow.steps.leftovers import changed_nodes, client_key, node_not_restored
from flipbench.workflow.steps.restore import restore_early

# Above every block's, so that it ends whatever is running and nothing can run after it.
_SEQUENCE = 1_000_000
_TIMEOUT_SECONDS = 900
# For a later try on this machine, which holds up another command.
_REPEAT_TIMEOUT_SECONDS = 30
# How long the restore waits for this step: usually, and in a local study that was cut short.
_PATIENCE_SECONDS = 300
_SHORT_PATIENCE_SECONDS = 1
_KEEP_SECONDS = 30
_POLL_SECONDS = 5
_LOCAL_POLL_SECONDS = 0.25
_MAX_ATTEMPTS = 2
_log = logging.getLogger("flipbench")


def remove_files(context: Context) -> Outcome:
    inventory = context.inventory
    if inventory.files_removed or not inventory.used_fleets or _may_disturb_another(context):
        return DONE
    if not inventory.removals:
        if inventory.removal_attempts == 0 and inventory.restore_started_at is None:
            _keep(context, keep_if_finished)
        inventory.removal_attempts += 1
        inventory.removals = [sent for fleet in inventory.used_fleets if (sent := _send(context, fleet))]
        context.save_inventory()
    if not all(_ended(context, command) for command in inventory.removals):
        return _wait(context)
    _keep(context, _keep_unless_stored)
    inventory.files_removed = _read_reports(context)
    again = inventory.removals and not inventory.files_removed and inventory.removal_attempts % _MAX_ATTEMPTS
    inventory.removals = []
    # The time spent here does not come out of the restore's own.
    inventory.restore_started_at = inventory.restore_started_at and context.world.now()
    context.save_inventory()
    return Outcome(1) if again and context.rig.remote else DONE


def _may_disturb_another(context: Context) -> bool:
    """Whether removing the files now could disturb another study.

    A later clean-up may find the lease gone, and another study measuring on the same node or folder.
    """
    if context.leases.holds(context.id):
        return False
    return context.rig.remote or context.leases.in_use([k for facts in context.inventory.targets for k in facts.leases])


def _wait(context: Context) -> Outcome:
    record, remote = context.record, context.rig.remote
    waited = context.world.now() - context.inventory.removals[0].sent_at
    cut_short = not remote and (record.cause or record.cancel_requested)
    if waited >= (_SHORT_PATIENCE_SECONDS if cut_short else _PATIENCE_SECONDS):
        _log_failure(context, restore_early)
    return Outcome(max(_POLL_SECONDS, waited / 4) if remote else _LOCAL_POLL_SECONDS)


def _keep(context: Context, action: Callable[[Context], None]) -> None:
    """Runs an action that saves results, logging a failure and limiting the wait for it.

    Saving results must never stand in the way of cleaning up, and a local bundle may be on the target that hangs.
    """
    if context.rig.remote:
        return _log_failure(context, action)
    keeping = threading.Thread(target=_log_failure, args=(context, action), daemon=True)
    keeping.start()
    keeping.join(_SHORT_PATIENCE_SECONDS)
    if keeping.is_alive():
        _log_failure(context, restore_early)
        keeping.join(_KEEP_SECONDS)
    return None


def _log_failure(context: Context, action: Callable[[Context], None]) -> None:
    try:
        action(context)
    except Exception:
        _log.info("%s failed", action.__name__, exc_info=True)


def _keep_unless_stored(context: Context) -> None:
    command = context.run_state.command
    if command and context.bundle.read_block(command.task) is None:
        keep_last_trials(context, context.record.cause or "The study ended during this block.")


def _send(context: Context, number: int) -> Command | None:
    rig, inventory, fleets = context.rig, context.inventory, context.world.fleets
    present = inventory.fleets[number].present
    lost = fleets.lost(present)
    clients: list[ClientMachine] = [client for client in present if client not in lost]
    if not clients:
        return None
    targets = [target for target, fleet in rig.sites if fleet == number]
    timeout_seconds = _REPEAT_TIMEOUT_SECONDS if inventory.torn_down_at and not rig.remote else _TIMEOUT_SECONDS
    task = Task(
        study=context.id,
        name=f"remove-{number}-{inventory.removal_attempts}",
        sequence=_SEQUENCE + inventory.removal_attempts,
        action="remove",
        mounts={c.id: [_mount(context, t, c) for t in targets] for c in clients},
        timeout_seconds=timeout_seconds,
    )
    handles, now = fleets.send(task, rig.fleets[number]), context.world.now()
    return Command(
        task=task.name,
        fleet=number,
        clients=[*task.mounts],
        handles=handles,
        sent_at=now,
        due_at=now,
        timeout_at=now + timeout_seconds,
    )


def _mount(context: Context, target: int, client: ClientMachine) -> Mount:
    """Returns the mount from which a client removes its files, with the type of file system to expect there.

    The check keeps an empty mount point from passing for a target without files. It is left out until the hooks are
    restored, since a hook may have mounted another file system.
    """
    rig, inventory = context.rig, context.inventory
    mount = rig.targets[target].mount(inventory.targets[target], client)
    filesystem = inventory.targets[target].resources.get("filesystem")
    if filesystem and isinstance(mount, DirectoryMount) and (inventory.torn_down_at or not rig.hooks):
        mount.filesystems = [filesystem]
    return mount


def _ended(context: Context, command: Command) -> bool:
    try:
        return context.world.fleets.finished(context.id, command) or context.world.now() > command.timeout_at
    except ClientsFailed:
        return True


def _read_reports(context: Context) -> bool:
    """Whether all is gone. Any one client clears a shared folder; an existing node must clear its own."""
    inventory, cleared = context.inventory, set()
    reports: dict[str, ClientReport] = {}
    for command in inventory.removals:
        reports |= ClientOutput(context.world.fleets, context.id, command).reports()
    for number in inventory.used_fleets:
        spec, fleet = context.rig.fleets[number], inventory.fleets[number]
        clients = spec.nodes[: spec.size] if spec and spec.nodes else [client.id for client in fleet.present]
        clean = [client in reports and _left_no_files(context, reports[client], fleet) for client in clients]
        if spec and spec.nodes:
            put_back = [_note_settings(context, node, reports.get(node)) for node in clients]
            clean = [all(clean) and all(put_back)]
        if any(clean):
            cleared.add(number)
    return cleared.issuperset(inventory.used_fleets)


def _left_no_files(context: Context, report: ClientReport, fleet: Fleet) -> bool:
    """Whether the client is known to have left no files.

    A mount that never worked cannot be cleared, but has nothing on it. The local runner cannot vouch for that, because
    its notes are lost in a power cut and at tear-down.
    """
    may_have_written = report.wrote_files or fleet.lost or not context.rig.remote
    return report.status == "finished" and not (report.left and may_have_written)


def _note_settings(context: Context, node: str, report: ClientReport | None) -> bool:
    """Whether an existing node is as it was."""
    inventory, key = context.inventory, client_key(node)
    if key in inventory.restored:
        return True
    inventory.not_restored.pop(key, None)
    if report and report.not_restored:
        inventory.not_restored[key] = node_not_restored(node, " ".join(report.not_restored))
        return False
    if report and report.status == "finished":
        inventory.restored.append(key)
    return node not in changed_nodes(context)
