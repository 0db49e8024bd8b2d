"""Brings a target's settings to wanted values, in an order that the target accepts."""

from collections.abc import Callable

from flipbench.core.models import Value
from flipbench.core.plugins.setting import Setting
from flipbench.core.plugins.target import TargetContext

Wanted = list[tuple[Setting, Value]]


def in_order(wanted: Wanted) -> Wanted:
    """Sorts settings into the order in which they can be applied.

    First come the changes that release a dependency (such as turning cloud write off), in reverse order; then the rest,
    in their usual order.
    """
    ascending = sorted(wanted, key=lambda pair: (pair[0].order, pair[0].name))
    letting_go = [pair for pair in ascending if _lets_go(*pair)]
    return [*reversed(letting_go), *(pair for pair in ascending if pair not in letting_go)]


def flip(access: TargetContext, setting: Setting, value: Value, before_change: Callable[[], None]) -> float:
    """Applies one setting if it differs. Returns the seconds to wait before calling again, or 0."""
    if wait_seconds := setting.busy(access):
        return wait_seconds
    if setting.holds(access, value):
        return 0
    before_change()
    return setting.apply(access, value)


def put_back(access: TargetContext, setting: Setting, original: Value) -> float:
    """Applies a setting's original, unless it is known to hold. Returns the seconds to wait, as `flip` does."""
    if wait_seconds := setting.busy(access):
        return wait_seconds
    if setting.is_restored(access, original):
        return 0
    return setting.apply(access, original)


def _lets_go(setting: Setting, value: Value) -> bool:
    return value is False and bool(setting.needs(True))
