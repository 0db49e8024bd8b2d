"""A Windows client: its connections, through PowerShell, and its counters, through the system's own libraries."""

from __future__ import annotations

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts.connection import Connection, Workspace
from flipbench_runner.windows import directory, disk, kerberos, smb
from flipbench_runner.windows.counters import (
    addresses,
    allowances,
    busy_seconds,
    core_ticks,
    memory_bytes,
    network_bytes,
)

__all__ = [
    "addresses",
    "allowances",
    "busy_seconds",
    "connect",
    "core_ticks",
    "disconnect_all",
    "memory_bytes",
    "network_bytes",
]
_KINDS = {"directory": directory.connect, "disk": disk.connect, "smb": smb.connect}


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    if mount["kind"] not in _KINDS:
        raise RunnerError(f"Windows clients cannot mount {mount['kind']}. Use Linux clients.")
    return _KINDS[mount["kind"]](mount, settings, workspace)


def disconnect_all(workspace: Workspace) -> list[str]:
    """Returns, in words, each thing that could not be put back."""
    left = [*smb.disconnect(workspace), *disk.disconnect(workspace)]
    try:
        kerberos.leave_realm(workspace)
    except RunnerError as error:
        left.append(str(error))
    return left
