"""Connecting to a target, one file per kind of mount."""

from __future__ import annotations

import contextlib
import json
import sys
import zlib
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import (
    block,
    directory,
    disk,
    kerberos,
    lustre,
    mountpoint,
    nfs,
    points,
    refused,
    smb,
    tuning,
)
from flipbench_runner.mounts.connection import Connection, Workspace

__all__ = [
    "Connection",
    "Workspace",
    "connect",
    "disconnect_all",
    "filesystem_of",
    "is_emptied_by_service",
    "was_connected",
]
_KINDS = {
    "directory": directory.connect,
    "disk": disk.connect,
    "iscsi": block.connect,
    "lustre": lustre.connect,
    "mountpoint": mountpoint.connect,
    "nfs": nfs.connect,
    "nvme": block.connect,
    "smb": smb.connect,
}


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    """Opens a new connection, since most settings reach only new ones. It stays open after the task."""
    refused.check_address(mount)
    if sys.platform == "win32":
        from flipbench_runner import windows

        return windows.connect(mount, settings, workspace)
    tuning.undo(workspace)
    _close(workspace)
    connection = _KINDS[mount["kind"]](mount, settings, workspace)
    if mount["kind"] in ("nfs", "smb"):
        # A removal that is tried again finds the work folder gone.
        workspace.work.mkdir(parents=True, exist_ok=True)
        _connected(mount, workspace.work).touch()
    return tuning.tune(connection, mount, settings, workspace)


def is_emptied_by_service(mount: Json) -> bool:
    """Whether clients need not remove their files: a LUN or namespace is deleted whole, and a bucket's keys in bulk."""
    return mount["kind"] in ("iscsi", "nvme", "mountpoint")


def was_connected(mount: Json, work: Path) -> bool:
    """Whether this Linux client has noted in `work` that it mounted an NFS export or an SMB share."""
    return _connected(mount, work).exists()


def _connected(mount: Json, work: Path) -> Path:
    return work / f"connected-{zlib.crc32(json.dumps(mount, sort_keys=True).encode()):08x}"


def disconnect_all(workspace: Workspace) -> list[str]:
    """Undoes all that `connect` did. Returns, in words, each client setting that could not be put back."""
    if sys.platform == "win32":
        from flipbench_runner import windows

        return windows.disconnect_all(workspace)
    # The disks are deleted with the study, so a scheduler that cannot be put back must not keep them connected.
    with contextlib.suppress(RunnerError, ValueError):
        tuning.undo(workspace)
    try:
        _close(workspace)
    except RunnerError as error:
        return [str(error)]
    return disk.stop_arrays(workspace)


def _close(workspace: Workspace) -> None:
    """Ends the last task's connection on Linux, from the top down."""
    try:
        points.unmount(workspace)
        mountpoint.end_daemon(workspace)
        block.disconnect(workspace)
    finally:
        kerberos.log_out(workspace)


def filesystem_of(folder: Path) -> str | None:
    """Returns the type of a folder's file system, as a directory mount's `filesystems` names it."""
    if sys.platform == "win32":
        from flipbench_runner.windows.directory import filesystem_of

        return filesystem_of(folder)
    return directory.filesystem_of(folder)
