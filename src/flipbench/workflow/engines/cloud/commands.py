"""Tasks as SSM commands. A command carries only names: its parameters stay readable in SSM's history."""

from typing import Any

from flipbench.aws import sdk
from flipbench.core.formats.inventory import Command
from flipbench.core.formats.tasks import Mount, NfsMount, SmbMount, Task
from flipbench.core.world import ClientsFailed

_MAX_PER_CALL = 50
_DELIVERY_SECONDS = 300
# Around the runner's own time: installing before it, and uploading after.
_SCRIPT_SECONDS = 600
_LIVE = ("Pending", "InProgress", "Delayed", "Cancelling")


def secrets_needed(task: Task) -> list[str]:
    mounts = (mount for own in task.mounts.values() for mount in own)
    return sorted({name for mount in mounts for name in _secrets_of(mount) if name})


def send(document: str, task: Task, name_in_bucket: str, secrets: list[str], install: bool) -> list[str]:
    ssm, clients = sdk.client("ssm"), list(task.mounts)
    parameters = {
        "Study": task.study,
        "Task": name_in_bucket,
        "Secrets": ",".join(secrets) or "none",
        "Install": str(install).lower(),
        "Timeout": str(task.timeout_seconds + _SCRIPT_SECONDS),
    }
    try:
        return [
            ssm.send_command(
                InstanceIds=clients[start : start + _MAX_PER_CALL],
                DocumentName=document,
                Parameters={name: [value] for name, value in parameters.items()},
                TimeoutSeconds=_DELIVERY_SECONDS,
                # By default, 50 run at a time and the first failure stops the rest.
                MaxConcurrency="100%",
                MaxErrors="100%",
                Comment=f"flipbench {task.study} {task.name}",
            )["Command"]["CommandId"]
            for start in range(0, len(clients), _MAX_PER_CALL)
        ]
    except ssm.exceptions.InvalidInstanceId:
        raise ClientsFailed("A client is no longer managed by SSM. Check that nothing else stops it.") from None


def _secrets_of(mount: Mount) -> list[str | None]:
    if isinstance(mount, SmbMount):
        return [mount.secret, mount.kerberos_secret]
    return [mount.kerberos_secret] if isinstance(mount, NfsMount) else []


def states(command: Command) -> tuple[set[str], list[str]]:
    """Returns the clients that are still running the command, and a description of the first failure, if any.

    A client that SSM does not list yet counts as running.
    """
    paginator = sdk.client("ssm").get_paginator("list_command_invocations")
    invocations = [
        invocation
        for handle in command.handles
        for page in paginator.paginate(CommandId=handle, PaginationConfig={"PageSize": _MAX_PER_CALL})
        for invocation in page["CommandInvocations"]
    ]
    over = [invocation for invocation in invocations if invocation["Status"] not in _LIVE]
    failed = [invocation for invocation in over if invocation["Status"] != "Success"]
    return set(command.clients) - {invocation["InstanceId"] for invocation in over}, [
        *map(_describe_failure, failed[:1])
    ]


def _describe_failure(invocation: Any) -> str:
    client = invocation["InstanceId"]
    details = sdk.client("ssm").get_command_invocation(CommandId=invocation["CommandId"], InstanceId=client)
    said = " ".join(details.get("StandardErrorContent", "").split())[-500:]
    return f"The command on client {client} ended as {details['StatusDetails']}. {said}".strip()
