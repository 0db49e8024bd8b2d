"""Open the targets, record originals, launch the clients."""

import contextlib

from flipbench.core.diagnosis.space import check_space
from flipbench.core.state.table import Conflict
from flipbench.results.bundle import layout
from flipbench.workflow.steps import budget
from flipbench.workflow.steps.context import DONE, Context, Originals, Outcome

_LAUNCH_POLL_SECONDS = 15


def open_targets(context: Context) -> Outcome:
    context.require_lease()
    context.say("Creating the storage" if context.rig.new_servers else "Opening the targets")
    for arm in context.plan.arms:
        for name in arm.settings:
            context.rig.setting(name).check_arm(context.access(arm.target), arm.settings)
    waits = [target.open(context.access(number)) for number, target in enumerate(context.rig.targets)]
    _note_filesystems(context)
    context.save_inventory()
    if not any(waits):
        _check_space(context)
    return Outcome(max(waits))


def _check_space(context: Context) -> None:
    """Refuses a study whose files do not fit now, however the targets stood when it was planned."""
    inventory = context.inventory
    if new := [warning for warning in check_space(context.plan, inventory) if warning not in inventory.findings]:
        inventory.findings += new
        context.save_inventory()


def _note_filesystems(context: Context) -> None:
    """Records each local target's file system, to tell it later from the empty folder beneath an unmounted one."""
    for target, facts in zip(context.rig.targets, context.inventory.targets, strict=True):
        if target.local_path and (filesystem := context.world.services.filesystem_at(target.local_path)):
            facts.resources.setdefault("filesystem", filesystem)


def record_originals(context: Context) -> Outcome:
    """Records each setting's original value, once: a second reading could be of a value that this study set."""
    context.require_lease()
    if context.originals is not None:
        return DONE
    values = []
    for number in range(len(context.rig.targets)):
        access, settings = context.access(number), context.rig.settings_on(number)
        if wait_seconds := max((setting.busy(access) for setting in settings), default=0):
            return Outcome(wait_seconds)
        values.append({setting.name: setting.read_original(access) for setting in settings})
    # Guards are asked again before each change; asking now refuses a study before a client costs anything.
    for arm in context.plan.arms:
        for name, original in values[arm.target].items():
            if (wanted := arm.settings.get(name, original)) != original:
                setting, access = context.rig.setting(name), context.access(arm.target)
                setting.guard_original(access, wanted)
                setting.guard(access, wanted)
    originals = Originals(values)
    context.bundle.write(layout.ORIGINALS, originals)
    with contextlib.suppress(Conflict):
        context.index.keep(context.id, "originals", originals.model_dump_json(), once=True)
    return DONE


def launch(context: Context) -> Outcome:
    """Starts the clients, and replaces any that were lost."""
    context.require_lease()
    budget.start_counting_clients(context)
    rig, inventory = context.rig, context.inventory
    until = context.record.deadline_at or 0
    if rig.remote:
        context.say("Starting the clients")
    # Every fleet gets it, or else the arms would differ in their kernels too.
    kernel = next((target.client_kernel for target in rig.targets if target.client_kernel), None)
    ready = []
    for number, (spec, fleet) in enumerate(zip(rig.fleets, inventory.fleets, strict=True)):
        facts = [inventory.targets[target] for target, user in rig.sites if user == number]
        groups = sorted({group for target in facts for group in target.security_groups})
        near = next((target for target in facts if target.zone), facts[0])
        near = near.model_copy(update={"security_groups": groups, "kernel": kernel})
        ready.append(context.world.fleets.launch(context.id, spec, fleet, near, until))
        context.save_inventory()
    if not all(ready):
        return Outcome(_LAUNCH_POLL_SECONDS)
    waits = [_attach(context, number) for number in range(len(rig.targets))]
    context.save_inventory()
    return Outcome(max(waits))


def _attach(context: Context, number: int) -> float:
    access = context.access(number)
    fleets = [fleet for target, fleet in context.rig.sites if target == number]
    access.file_bytes = max(context.plan.space_bytes(number, fleet) for fleet in fleets)
    return access.target.attach(access)
