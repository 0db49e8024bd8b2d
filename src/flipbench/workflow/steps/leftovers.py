"""What clean-up has still to do. Only proof that a thing is done takes it off these lists."""

from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.flip import Wanted
from flipbench.core.plugins.setting import Setting
from flipbench.core.plugins.target import TargetContext
from flipbench.workflow.steps.context import Context

RESOURCES = "resources"
_CLIENT_SETTINGS = "client/"
_UNANSWERED = (
    "It did not answer, so it may still have the study's client settings, or its iSCSI or NVMe connections. "
    "Bring its SSM agent back, and the janitor will undo them."
)


def client_key(node: str) -> str:
    return f"{_CLIENT_SETTINGS}{node}"


def node_not_restored(node: str, reason: str) -> Finding:
    return new_finding("not-restored", f"Node {node} is not back as it was. {reason}")


def setting_key(target: int, setting: Setting) -> str:
    return f"{target}/{setting.name}"


def not_restored(access: TargetContext, setting: Setting, value: Value, reason: str) -> Finding:
    message = f"{setting.name} on {access.target.describe()} is not back at {text_of(value)}. {reason}"
    return new_finding("not-restored", message, f"To put it back by hand: {setting.manual_fix(access, value)}")


def settings_to_restore(context: Context) -> dict[int, Wanted]:
    """Returns the settings still to be restored, by target. A target on which nothing was changed is left out."""
    inventory = context.inventory
    return {
        target: [
            (setting, value)
            for name, value in (context.originals or [])[target].items()
            if (setting := context.rig.setting(name)).outlives(context.rig.targets[target])
            and setting_key(target, setting) not in inventory.restored
        ]
        for target in inventory.changed_targets
    }


def settings_not_restored(context: Context) -> dict[str, Finding]:
    known = context.inventory.not_restored
    found = {client_key(node): node_not_restored(node, _UNANSWERED) for node in changed_nodes(context)}
    found |= {key: finding for key, finding in known.items() if key.startswith(_CLIENT_SETTINGS)}
    for target, wanted in settings_to_restore(context).items():
        keys = {setting_key(target, setting): (setting, value) for setting, value in wanted}
        failed = {key: known[key] for key in keys if key in known}
        access, reason = context.access(target), "Restoring it did not finish."
        found |= failed or {key: not_restored(access, *pair, reason) for key, pair in keys.items()}
    return found


def changed_nodes(context: Context) -> list[str]:
    """Returns the existing nodes that have yet to say that they are as they were.

    On Windows, client settings are the whole node's. On Linux they are mount options, and only sessions outlive them.
    """
    inventory = context.inventory
    if inventory.files_removed or not inventory.used_fleets:
        return []
    rig = context.rig
    has_client_settings = any(rig.setting(name).on_client for name in rig.setting_names)
    with_sessions = {
        fleet
        for number, fleet in rig.sites
        if rig.targets[number].formats_disks and rig.targets[number].network_protocol
    }
    specs = [
        spec
        for fleet in inventory.used_fleets
        if (spec := rig.fleets[fleet]) and (fleet in with_sessions or (has_client_settings and spec.os == "windows"))
    ]
    return [node for spec in specs for node in spec.nodes[: spec.size] if client_key(node) not in inventory.restored]


def may_still_run_fio(context: Context) -> bool:
    """Returns the clients that have neither ended their last task nor been terminated."""
    inventory = context.inventory
    return bool(inventory.used_fleets) and not inventory.files_removed and inventory.torn_down_at is None


def not_cleaned_up(context: Context) -> dict[str, Finding]:
    """Returns a finding for each setting that is not restored, and for clients or storage that may still bill."""
    found = settings_not_restored(context)
    if context.record.started_at and context.inventory.torn_down_at is None:
        message = "Clients or storage that the study created may still exist."
        remedy = f"The janitor keeps trying. By hand, delete all that is tagged flipbench:study={context.id}."
        if context.accepted and not context.rig.remote:
            message, remedy = "A mount or a volume of the study may still exist.", "Run `flipbench cleanup`."
        said = context.inventory.not_restored.get(RESOURCES)
        found[RESOURCES] = new_finding("not-restored", f"{message} {said.message if said else ''}".strip(), remedy)
    return found


def files_left(context: Context) -> list[Finding]:
    inventory = context.inventory
    if inventory.files_removed or not inventory.used_fleets:
        return []
    rig, found = context.rig, {}
    # Deleting the folder by hand would also empty a mount that a command left in it.
    remedy = "" if rig.remote else "Unmount anything that is mounted in that folder, and run `flipbench cleanup`."
    for number, fleet in rig.sites:
        target, spec = rig.targets[number], rig.fleets[fleet]
        if fleet in inventory.used_fleets and not target.disposable:
            where = f"flipbench-{context.id} in {target.describe()}"
            if target.local_path:
                where = f"{target.local_path.rstrip('/')}/flipbench-{context.id}"
                where += " (unless that was on a client's own disk)" if spec and not spec.nodes else ""
            found[where] = new_finding("files-left", f"The study's files could not be removed: {where}.", remedy)
    return [*found.values()]
