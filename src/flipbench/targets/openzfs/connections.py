"""Whether others are connected to an OpenZFS file system. CloudWatch gives only a count, and minutes late."""

from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.setting import BlockEvidence
from flipbench.core.plugins.target import TargetContext
from flipbench.core.state.table import Write
from flipbench.targets import fsx_gauges

_DEPARTURES = "openzfs-clients"
# In the target's resources: the most connections that the study's own clients have had.
_OWN = "own_connections"
_METRIC_LAG_SECONDS = 360
_WAY_ON = "set target.disturb_others: true"


def refuse_if_others(access: TargetContext, name: str) -> None:
    file_system, own = access.facts.resources["file_system"], int(access.facts.resources.get(_OWN, 0))
    metrics = {"connections": ("ClientConnections", {"FileSystemId": file_system})}
    count = fsx_gauges.latest(access.world.aws, metrics, access.world.now()).get("connections")
    harm = f"What others write to the volume keeps an arm's {name} for good"
    if count is None:
        raise FlipbenchError(
            f"{harm}, and CloudWatch does not show whether anyone is connected to {file_system}. "
            f"Try again in some minutes, or {_WAY_ON}."
        )
    if count > own:
        raise FlipbenchError(
            f"{harm}, and {file_system} has {count} connections, of which at most {own} are the study's. "
            f"Disconnect the others. Or, if none of them writes to this volume, {_WAY_ON}."
        )


def note_own(access: TargetContext, block: BlockEvidence) -> None:
    """Records how many connections the study's clients may have. Each keeps its mount until its next block."""
    each = [count for report in block.reports.values() if isinstance(count := report.after.get("nfs.nconnect"), int)]
    own = len(access.all_clients) * max(each, default=1)
    if own > int(access.facts.resources.get(_OWN, 0)):
        access.facts.resources[_OWN] = str(own)
        access.save()


def note_departure(access: TargetContext) -> None:
    """Records that the study's clients have left, since the next study must not take them for strangers."""
    if access.clients:
        access.world.table.write(Write(_DEPARTURES, access.facts.resources["file_system"], str(access.world.now())))


def seconds_until_counted(access: TargetContext) -> float:
    """Returns how long an earlier study's clients may still be in CloudWatch's count."""
    left_at = access.world.table.get(_DEPARTURES, access.facts.resources["file_system"])
    return max(float(left_at) + _METRIC_LAG_SECONDS - access.world.now(), 0) if left_at else 0
