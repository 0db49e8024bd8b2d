"""Lease and release: a study has its targets to itself from before the first change until they are put back."""

from flipbench.core.planning.extent import deadline_seconds
from flipbench.workflow.steps.context import DONE, Context, Outcome
from flipbench.workflow.steps.leftovers import may_still_run_fio, settings_not_restored


def lease(context: Context) -> Outcome:
    if not context.leases.involves(context.id):
        waits = [target.identify(context.access(number)) for number, target in enumerate(context.rig.targets)]
        if any(waits):
            return Outcome(max(waits))
    if blocker := context.leases.take(context.id, lease_keys(context), context.world.services.max_running):
        stuck = context.index.get(blocker).stuck
        context.say(f"Queued behind {blocker}{', which could not be restored' if stuck else ''}")
        return Outcome(branch="stuck" if stuck else "queued")
    if context.record.started_at is None:
        now = context.world.now()
        context.update(status="running", started_at=now, deadline_at=now + deadline_seconds(context.plan))
    return DONE


def release(context: Context) -> Outcome:
    """Lets go of the study's leases, and wakes those that waited for them.

    A target stays held while another study would take its state for the original, or measure this one's load.
    """
    if not settings_not_restored(context) and not may_still_run_fio(context):
        context.leases.release(context.id)
        for waiting in context.leases.unblocked():
            context.world.wake(waiting)
    elif keys := _setting_leases(context):
        # One hook that cannot be put back must not shut out every other.
        context.leases.narrow(context.id, keys)
    return DONE


def lease_keys(context: Context) -> list[str]:
    return [
        *(key for facts in context.inventory.targets for key in facts.leases),
        *_setting_leases(context),
        *(key for spec in context.rig.fleets for key in context.world.fleets.leases(spec)),
    ]


def _setting_leases(context: Context) -> list[str]:
    return [key for name in context.rig.setting_names for key in context.rig.setting(name).leases()]
