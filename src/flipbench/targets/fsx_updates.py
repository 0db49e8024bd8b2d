"""The updates that FSx lists for a file system or a volume."""

from typing import Any, NamedTuple

_ENDED = ("COMPLETED", "FAILED", "CANCELLED")


class FsxUpdate(NamedTuple):
    requested_at: float
    under_way: bool
    # Why it did not go through, if it did not.
    failure: str | None


def updates_of(description: Any, action_type: str) -> list[FsxUpdate]:
    """Returns the administrative actions of one type, oldest first."""
    actions = description.get("AdministrativeActions", [])
    updates = [_update(action) for action in actions if action["AdministrativeActionType"] == action_type]
    return sorted(updates, key=lambda update: update.requested_at)


def _update(action: Any) -> FsxUpdate:
    status, failure = action["Status"], None
    if status in ("FAILED", "CANCELLED"):
        failure = action.get("FailureDetails", {}).get("Message", status.lower())
    return FsxUpdate(action["RequestTime"].timestamp(), status not in _ENDED, failure)
