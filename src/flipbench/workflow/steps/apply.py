"""Apply: gives the target the settings of the present block's arm, and checks that it still has room."""

from functools import partial

from flipbench.core.diagnosis.space import check_space
from flipbench.core.models import Value
from flipbench.core.plugins.flip import Wanted, flip, in_order
from flipbench.core.plugins.setting import Setting
from flipbench.core.plugins.target import TargetContext
from flipbench.workflow.steps.context import DONE, Context, Outcome


def apply(context: Context) -> Outcome:
    context.require_lease()
    arm = context.run_state.schedule.queue[0].arm
    access = context.access(context.plan.arms[arm].target)
    for setting, value in in_order(wanted_by(context, arm)):
        if wait_seconds := flip(access, setting, value, partial(_permit, context, access, setting, value)):
            context.say(f"Changing {setting.name}")
            return Outcome(wait_seconds)
    return _check_space(context)


def _check_space(context: Context) -> Outcome:
    """Ends a study whose files no longer fit, since others may have written meanwhile."""
    measured = [number for number, facts in enumerate(context.inventory.targets) if facts.space]
    for number in measured:
        if wait_seconds := context.rig.targets[number].measure_space(context.access(number)):
            return Outcome(wait_seconds)
    if measured:
        context.save_inventory()
        check_space(context.plan, context.inventory)
    return DONE


def wanted_by(context: Context, arm: int) -> Wanted:
    """Returns the target's settings under an arm. A setting that the arm leaves out has its original value."""
    chosen = context.plan.arms[arm]
    assert context.originals is not None, "originals are recorded before the first block"
    originals = context.originals[chosen.target]
    return [(context.rig.setting(name), chosen.settings.get(name, value)) for name, value in originals.items()]


def _permit(context: Context, access: TargetContext, setting: Setting, value: Value) -> None:
    setting.guard(access, value)
    if access.number not in context.inventory.changed_targets:
        context.inventory.changed_targets.append(access.number)
        context.save_inventory()
