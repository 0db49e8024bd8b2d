"""A LUN or namespace that was made for this client: connected anew for each task, and formatted once.

A device is formatted only if it came through the study's own connection, has the id that the server gave, and is blank.
"""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Protocol

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import disk, iscsi, nvme, points, programs, volumes
from flipbench_runner.mounts.connection import Connection, Workspace
from flipbench_runner.mounts.paths import DiskPath, describe_use, require_direct, require_id

_FILESYSTEM = "ext4"
_BLANK_BYTES = 2**20


class BlockTransport(Protocol):
    """What the modules `iscsi` and `nvme` both do."""

    def attach(self, mount: Json, settings: Json) -> Path: ...
    def detach(self, mount: Json) -> None: ...
    def detach_command(self, mount: Json) -> str: ...
    def paths(self, mount: Json) -> list[DiskPath]: ...
    def facts(self, mount: Json, live: list[DiskPath]) -> Json: ...


_TRANSPORTS: dict[str, BlockTransport] = {"iscsi": iscsi, "nvme": nvme}


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    if not all(mount[key] for key in ("portals", "target", "initiator", "device_id")):
        raise RunnerError("No LUN or namespace was made for this client. Run the study again.")
    transport = _TRANSPORTS[mount["kind"]]
    # Written first, so that a connection that is only half made is closed too.
    _note(workspace, "attached", mount).write_text(json.dumps(mount), encoding="utf-8")
    own_disk = transport.attach(mount, settings)
    require_id(own_disk, mount["device_id"])
    device = Path("/dev", own_disk.name)
    try:
        _format_once(device, mount, workspace)
        points.mount(workspace, _FILESYSTEM, str(device), points.further_options(settings))
    except programs.ProgramFailed as error:
        raise RunnerError(
            f"Could not set up {_FILESYSTEM} on {mount['device_id']} ({error}). Check that its volume has space."
        ) from None
    at_mount = {path.disk: path.requests() for path in transport.paths(mount)}

    def facts(entry: object) -> Json:
        live = transport.paths(mount)
        if len(live) < len(at_mount):
            raise RunnerError(
                f"Only {len(live)} of {len(at_mount)} paths to {mount['target']} are still up, so fio measured a "
                "failover. Check the server, and run the study again."
            )
        require_direct(live, at_mount)
        return {**transport.facts(mount, live), **describe_use(live, at_mount)}

    return points.connection(workspace, (_FILESYSTEM,), facts)


def disconnect(workspace: Workspace) -> None:
    """Closes every connection that `connect` began. The device must be unmounted first."""
    for note in sorted(workspace.work.glob("block-attached-*")):
        # A note is empty if the runner was killed while writing it, which is before it connects.
        if text := note.read_text(encoding="utf-8"):
            mount = json.loads(text)
            transport = _TRANSPORTS[mount["kind"]]
            try:
                transport.detach(mount)
            except (programs.ProgramFailed, OSError) as error:
                raise RunnerError(
                    f"The connection to {mount['target']} could not be closed ({error}). "
                    f"Run: {transport.detach_command(mount)}"
                ) from None
        note.unlink()


def _format_once(device: Path, mount: Json, workspace: Workspace) -> None:
    claimed, formatted = _note(workspace, "claimed", mount), _note(workspace, "formatted", mount)
    if not claimed.exists():
        _require_blank(device, mount)
        claimed.touch()
    if not formatted.exists():
        disk.format_device(device, _FILESYSTEM)
        formatted.touch()


def _require_blank(device: Path, mount: Json) -> None:
    """Raises RunnerError unless the device starts with zeros.

    A new LUN or namespace reads as zeros, so anything else is somebody's data, whether or not we know its kind.
    """
    with open(device, "rb") as opened:
        head = opened.read(_BLANK_BYTES)
    if head != bytes(_BLANK_BYTES):
        raise RunnerError(
            f"{mount['device_id']} ({device}) holds {volumes.contents(device) or 'data'} that this study did not "
            "make, so it was not formatted. Check what on the client formats new disks."
        )


def _note(workspace: Workspace, what: str, mount: Json) -> Path:
    return workspace.work / f"block-{what}-{hashlib.sha256(mount['device_id'].encode()).hexdigest()}"
