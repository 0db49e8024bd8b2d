"""An EBS volume on Windows, as an NTFS drive."""

from __future__ import annotations

from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts.connection import Connection, Workspace
from flipbench_runner.windows import journal, powershell
from flipbench_runner.windows.powershell import ScriptFailed


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    if len(mount["volume_ids"]) != 1 or mount["filesystem"] not in ("default", "ntfs"):
        raise RunnerError("Windows clients take one volume, with NTFS. Change the target, or use Linux clients.")
    volume = mount["volume_ids"][0]
    journal.write(workspace, "disk", {"volumes": sorted({volume, *journal.read(workspace, "disk").get("volumes", [])})})
    drive = _call(workspace, "Connect-Disk", volume)

    def check(found: Json) -> Json:
        if not found["letter"] or found != {"letter": drive["letter"], "filesystem": "NTFS"}:
            raise RunnerError(f"{volume} is not mounted as NTFS, so fio would not reach it. Check the node's disks.")
        return {"filesystem": "ntfs"}

    check(drive)
    return Connection(Path(f"{drive['letter']}:\\"), lambda: check(_call(workspace, "Read-Disk", volume)))


def disconnect(workspace: Workspace) -> list[str]:
    """Takes the disks offline, so that an existing node lets them be detached."""
    left = []
    for volume in journal.read(workspace, "disk").get("volumes", []):
        try:
            _call(workspace, "Disconnect-Disk", volume)
        except RunnerError as error:
            left.append(str(error))
    return left


def _call(workspace: Workspace, function: str, volume: str) -> Json:
    try:
        return powershell.call(workspace.work, "disk", function, {"serial": volume.replace("-", "")})
    except ScriptFailed as error:
        raise RunnerError(f"Windows could not handle {volume} ({error}). Check the node's disks.") from None
