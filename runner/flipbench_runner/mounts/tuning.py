"""Settings that are written to sysfs once the study's own mount stands: read-ahead, and the I/O scheduler."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import shutil
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import devices, environment, mount_table, points, programs
from flipbench_runner.mounts.connection import Connection, Workspace
from flipbench_runner.mounts.mount_table import Mounted

_SETTLE_SECONDS = 10


def tune(connection: Connection, mount: Json, settings: Json, workspace: Workspace) -> Connection:
    """Applies the settings, and returns a connection that also describes its environment."""
    # A setting is proved later, by the service. What the target itself asks for is checked here.
    usual_read_ahead = None if "nfs.read_ahead" in settings else mount.get("read_ahead_bytes")
    read_ahead = settings.get("nfs.read_ahead", usual_read_ahead)
    own = mount_table.mounted_on(points.point_of(workspace))
    if own and read_ahead is not None:
        _write(environment.read_ahead_file(own), str(read_ahead // 1024), "nfs.read_ahead")
    if own and "disk.scheduler" in settings:
        _set_scheduler(own, settings["disk.scheduler"], workspace)

    def describe() -> Json:
        facts = {**connection.describe(), **environment.facts(connection.root)}
        if usual_read_ahead is not None and facts.get("read_ahead_bytes") != usual_read_ahead:
            raise RunnerError(
                f"Something changed the read-ahead of {connection.root}, so the arms would differ in it. "
                "Look for a udev rule or a tuning service on the client."
            )
        return facts

    return dataclasses.replace(connection, describe=describe)


def undo(workspace: Workspace) -> None:
    """Puts back the schedulers of the study's disks, so that an arm that sets none gets their own.

    Call it before unmounting: only then is it certain that a recorded name still means the same disk.
    """
    record = _record(workspace)
    if not record.exists():
        return
    originals = json.loads(record.read_text())
    own = mount_table.mounted_on(points.point_of(workspace))
    if own:
        for device in _scheduled(own):
            if device.name in originals:
                _write(device / "queue/scheduler", originals[device.name], "disk.scheduler")
    record.unlink()


def _set_scheduler(entry: Mounted, scheduler: str, workspace: Workspace) -> None:
    scheduled = _scheduled(entry)
    if not scheduled:
        raise RunnerError(f"The kernel gives {entry.source} no I/O scheduler. Remove disk.scheduler.")
    _record(workspace).write_text(json.dumps({device.name: devices.scheduler_of(device) for device in scheduled}))
    for device in scheduled:
        _write(device / "queue/scheduler", scheduler, "disk.scheduler")


def _scheduled(entry: Mounted) -> list[Path]:
    device = devices.device_of(entry)
    return devices.scheduled_devices(device) if device else []


def _record(workspace: Workspace) -> Path:
    return workspace.work / "schedulers.json"


def _write(path: Path, value: str, setting: str) -> None:
    # udev's rules set both of these a moment after a device or a mount appears, and would undo this.
    if shutil.which("udevadm"):
        with contextlib.suppress(programs.ProgramFailed):
            programs.run("udevadm", "settle", timeout_seconds=_SETTLE_SECONDS)
    try:
        path.write_text(value)
    except OSError as error:
        raise RunnerError(
            f"Could not write {value} to {path} ({error.strerror}). "
            f"Check that the client's kernel offers this value of {setting}."
        ) from None
