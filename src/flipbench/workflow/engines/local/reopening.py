"""Gives a rebuilt index what clean-up needs for one study, from that study's bundle."""

from collections.abc import Callable

from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.inventory import ClientMachine, Fleet, Inventory, TargetFacts
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.side_effects import clean_up_effects
from flipbench.core.state.records import Record
from flipbench.results.bundle import layout
from flipbench.workflow import unrestored
from flipbench.workflow.engines.local.engine import Engine
from flipbench.workflow.engines.local.fleets import CLIENT
from flipbench.workflow.steps.context import Context, Originals
from flipbench.workflow.steps.lease import lease_keys
from flipbench.workflow.steps.takeover import REOPENED


def reopen(engine: Engine, study_id: str, agree: Callable[[list[str]], None]) -> None:
    """Opens a study that may have left a setting changed, so that the next `recover` puts that back.

    The bundle may be anyone's, so `agree` is first given all that this would do, and raises to refuse.
    """
    context = Context(engine.world(), study_id)
    record = context.record
    if study_id not in unrestored.noted(engine.table):
        return
    bundle = context.bundle
    plan, originals = bundle.read(layout.PLAN, Plan), bundle.read(layout.ORIGINALS, Originals)
    stored = bundle.read(layout.RECORD, Record)
    by_hand = f"Put its settings back by hand, and run `flipbench delete {study_id} --force`."
    if not (plan and originals and stored):
        raise BadInput(record.bundle, f"This no longer has the study's plan and originals. {by_hand}")
    if plan.rig.remote:
        raise BadInput(study_id, f"This study ran on AWS, so this machine cannot clean it up. {by_hand}")
    agree(clean_up_effects(plan, study_id, originals.root))
    if inventory := bundle.read(layout.INVENTORY, Inventory):
        shown = [target.discover(context.world, study_id) for target in plan.rig.targets]
        if [*map(_logins, inventory.targets)] != [*map(_logins, shown)]:
            message = f"Its {layout.INVENTORY} has other servers or secrets than its {layout.PLAN}."
            raise BadInput(record.bundle, f"{message} {by_hand}")
    context.rig = plan.rig
    context.inventory = inventory or _found_again(context, plan)
    if blocker := context.leases.take(study_id, lease_keys(context)):
        context.leases.release(study_id)
        raise FlipbenchError(f"Study {blocker} is using the same target or hooks. Try again when it has ended.")
    context.save_inventory()
    engine.index.keep(study_id, REOPENED, "agreed")
    engine.index.keep(study_id, "rig", plan.rig.model_dump_json())
    engine.index.keep(study_id, "originals", originals.model_dump_json())
    started_at = stored.started_at or stored.created_at
    engine.index.put(stored.model_copy(update={"bundle": record.bundle, "closed": False, "started_at": started_at}))
    unrestored.note(engine.table, study_id, [])


def _logins(facts: TargetFacts) -> tuple[object, ...]:
    """Returns the facts that decide which servers clean-up reaches, and with which secrets."""
    ontap = facts.ontap
    return facts.address, ontap and (ontap.hosts, ontap.secret, ontap.smb_names, ontap.smb_secret, ontap.svm_name)


def _found_again(context: Context, plan: Plan) -> Inventory:
    """Returns the inventory of a study that was killed: any of its targets may have been changed, and have files."""
    targets = plan.rig.targets
    context.inventory = Inventory(
        targets=[target.discover(context.world, context.id) for target in targets],
        fleets=[Fleet(clients=[ClientMachine(id=CLIENT)])],
        used_fleets=[0],
        changed_targets=[*range(len(targets))],
    )
    # It logs in, and looks up what its lease and its settings need. A scratch volume is found again by its name.
    for number, target in enumerate(targets):
        target.identify(context.access(number))
        target.open(context.access(number))
    return context.inventory
