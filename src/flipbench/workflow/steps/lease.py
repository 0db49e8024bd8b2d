"""Lease and release: a study has its targets to itself from before the first change until they are put back."""

from flipbench.core.planning.extent import deadline_seconds
from flipbench.workflow.steps.context import DONE, Context, Outcome
from flipbench.workflow.steps.leftovers import may_still_run_fio, settings_not_restored


def lease(context: Context) -> Outcome:
    rig = context.rig
    keys = [
        *(key for facts in context.inventory.targets for key in facts.leases),
        *(key for name in rig.setting_names for key in rig.setting(name).leases()),
        *(key for spec in rig.fleets for key in context.world.fleets.leases(spec)),
    ]
    if blocker := context.leases.take(context.id, keys):
        stuck = context.index.get(blocker).stuck
        context.say(f"Queued behind {blocker}{', which could not be restored' if stuck else ''}")
        return Outcome(branch="stuck" if stuck else "queued")
    if context.record.started_at is None:
        now = context.world.now()
        context.update(status="running", started_at=now, deadline_at=now + deadline_seconds(context.plan))
    return DONE


def release(context: Context) -> Outcome:
    """A target stays held while another study would take its state for the original, or measure this one's load."""
    if not settings_not_restored(context) and not may_still_run_fio(context):
        context.leases.release(context.id)
        for waiting in context.leases.unblocked():
            context.world.wake(waiting)
    return DONE
