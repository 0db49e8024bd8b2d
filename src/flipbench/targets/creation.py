"""How a target marks the storage that it creates, so that a repeated step or clean-up finds it again."""

import hashlib
from typing import TYPE_CHECKING, Any

from flipbench.aws.instances import described
from flipbench.aws.tags import all_tags
from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.target import TargetContext

if TYPE_CHECKING:
    from flipbench.core.world import Stack, World

_SINCE = "waiting_since"
_PATIENCE_SECONDS = 900


def stack_of(world: "World") -> "Stack":
    if world.stack is None:
        raise FlipbenchError("This target needs the deployed service. Run the study with --api URL.")
    return world.stack


def token(access: TargetContext, *parts: object) -> str:
    """Returns an idempotency token of 64 characters, the same however often a step is delivered."""
    whole = (stack_of(access.world).name, access.study, access.number, *parts)
    return hashlib.sha256("/".join(map(str, whole)).encode()).hexdigest()


def tags(access: TargetContext, **more: object) -> list[dict[str, str]]:
    own = [{"Key": f"flipbench:{key}", "Value": str(value)} for key, value in {"target": access.number, **more}.items()]
    return [*all_tags(stack_of(access.world), access.study, access.client_specs), *own]


def tag_of(resource: Any, key: str) -> str | None:
    return next((tag["Value"] for tag in resource.get("Tags", []) if tag["Key"] == key), None)


def instances(access: TargetContext) -> dict[str, Any]:
    """Returns the target's client instances by id. One that EC2 does not show yet is left out."""
    return {one["InstanceId"]: one for one in described([client.id for client in access.clients])}


def note_progress(access: TargetContext) -> None:
    access.facts.resources[_SINCE] = str(access.world.now())


def seconds_stalled(access: TargetContext) -> float | None:
    """Returns the seconds since the last progress, or None if nothing is under way."""
    since = access.facts.resources.get(_SINCE)
    return access.world.now() - float(since) if since else None


def keep_waiting(
    access: TargetContext, seconds: float, failure: str, patience_seconds: float = _PATIENCE_SECONDS
) -> float:
    """Raises `failure` once nothing has moved for too long."""
    stalled = seconds_stalled(access)
    if stalled is None:
        note_progress(access)
    elif stalled > patience_seconds:
        raise FlipbenchError(failure)
    return seconds


def stop_waiting(access: TargetContext) -> float:
    access.facts.resources.pop(_SINCE, None)
    return 0
