"""Restore: applies the originals as one more arm, and reads them all back.

Slow settings are restored after the clients are gone, so that nothing bills through a cooldown.
"""

from flipbench.core.errors import Unresponsive, describe
from flipbench.core.plugins.flip import Wanted, in_order, put_back
from flipbench.workflow.steps.context import DONE, Context, Outcome
from flipbench.workflow.steps.leftovers import not_restored, setting_key, settings_to_restore

_MAX_ATTEMPTS = 3
_PATIENCE_SECONDS = 1800


def restore(context: Context) -> Outcome:
    return _restore(context, slow=False)


def restore_early(context: Context) -> None:
    """Restores settings while an earlier step is still waiting. A final failure is left for `restore` to handle."""
    if context.inventory.restore_attempts < _MAX_ATTEMPTS:
        restore(context)


def restore_slow(context: Context) -> Outcome:
    return _restore(context, slow=True)


def _restore(context: Context, slow: bool) -> Outcome:
    inventory, now = context.inventory, context.world.now()
    pending = {
        target: chosen
        for target, wanted in settings_to_restore(context).items()
        if (chosen := [pair for pair in wanted if bool(pair[0].slow_seconds) == slow])
    }
    if not pending:
        return DONE
    context.require_lease()
    inventory.restore_started_at = inventory.restore_started_at or now
    errors: list[Exception] = []
    wait_seconds = max([_put_back(context, target, wanted, errors) for target, wanted in pending.items()])
    if wait_seconds:
        settings = [setting for wanted in pending.values() for setting, _ in wanted]
        patience = _PATIENCE_SECONDS + sum(4 * s.slow_seconds + s.cooldown_seconds for s in settings)
        if not slow:
            # A slow change that is under way, such as a failover, holds the others up.
            patience += 2 * sum(context.rig.setting(name).slow_seconds for name in context.rig.setting_names)
        if now >= inventory.restore_started_at + patience:
            wait_seconds = 0
    elif [target for target, wanted in pending.items() if not _read_back(context, target, wanted, errors)]:
        inventory.restore_attempts += 1
        if any(isinstance(error, Unresponsive) for error in errors):
            inventory.restore_attempts = _MAX_ATTEMPTS
        if inventory.restore_attempts % _MAX_ATTEMPTS:
            wait_seconds = context.world.services.retry_seconds
    context.save_inventory()
    return Outcome(wait_seconds)


def _put_back(context: Context, target: int, wanted: Wanted, errors: list[Exception]) -> float:
    """Applies each original, whatever became of the others, and returns the seconds to wait. Adds to `errors`."""
    access = context.access(target)
    for setting, value in in_order(wanted):
        try:
            if wait_seconds := put_back(access, setting, value):
                return wait_seconds
        except Exception as error:
            errors.append(error)
            key = setting_key(target, setting)
            context.inventory.not_restored[key] = not_restored(access, setting, value, describe(error))
    return 0


def _read_back(context: Context, target: int, wanted: Wanted, errors: list[Exception]) -> bool:
    """Returns whether every setting reads as its original. Adds to `errors`.

    All or none count as restored, since putting one back later may reset another.
    """
    access, inventory = context.access(target), context.inventory
    wrong = []
    for setting, value in wanted:
        key = setting_key(target, setting)
        try:
            reason = None if (found := setting.read(access)) == value else f"It still reads {found}."
        except Exception as error:
            errors.append(error)
            reason = describe(error)
        if reason:
            wrong.append(key)
            inventory.not_restored.setdefault(key, not_restored(access, setting, value, reason))
        else:
            inventory.not_restored.pop(key, None)
    if not wrong:
        inventory.restored += [setting_key(target, setting) for setting, _ in wanted]
        for setting, value in wanted:
            inventory.findings += setting.after_restoring(access, value, context.record.started_at or 0)
    return not wrong
