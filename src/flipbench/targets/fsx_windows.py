"""When FSx backs a file system up, and when it maintains it."""

from collections.abc import Mapping
from typing import Any

from flipbench.core.formats.inventory import ServiceWindow

_DAY_SECONDS = 86_400
_WINDOW_SECONDS = 1800
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# 1 January 1970 was a Thursday.
_FIRST_MONDAY = 4 * _DAY_SECONDS


def windows_of(configuration: Mapping[str, Any]) -> list[ServiceWindow]:
    """Returns the windows in a file system's own configuration, such as `OntapConfiguration`. Their times are UTC."""
    windows = []
    daily = configuration.get("DailyAutomaticBackupStartTime")
    if daily and configuration.get("AutomaticBackupRetentionDays"):
        windows.append(
            ServiceWindow(
                name="daily backup",
                start=f"{daily} UTC",
                starts_at=_seconds(daily),
                period_seconds=_DAY_SECONDS,
                seconds=_WINDOW_SECONDS,
                takes_snapshot=True,
            )
        )
    if weekly := configuration.get("WeeklyMaintenanceStartTime"):
        day, _, time = weekly.partition(":")
        windows.append(
            ServiceWindow(
                name="weekly maintenance",
                start=f"{_DAYS[int(day) - 1]}s, {time} UTC",
                starts_at=_FIRST_MONDAY + (int(day) - 1) * _DAY_SECONDS + _seconds(time),
                period_seconds=7 * _DAY_SECONDS,
                seconds=_WINDOW_SECONDS,
            )
        )
    return windows


def _seconds(time: str) -> int:
    hours, minutes = time.split(":")
    return 3600 * int(hours) + 60 * int(minutes)
