"""The study's own volumes, alone or as a RAID: formatted once, with nothing left to finish in the background."""

from __future__ import annotations

from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import instance_store, points, programs, volumes
from flipbench_runner.mounts.connection import Connection, Workspace

_MKFS_OPTIONS = {
    "ext4": ["-F", "-E", "lazy_itable_init=0,lazy_journal_init=0,nodiscard"],
    "xfs": ["-f", "-K"],
    "btrfs": ["-f", "-K"],
}
# ext4 writes an inode for each 16 KiB, which would take half an hour on a volume of 16 TiB.
_BYTES_PER_INODE = 16 * 1024
_MAX_INODES = 4 * 1024**2
_FORMAT_SECONDS = 600


def filesystem_of(mount: Json) -> str:
    return "ext4" if mount["filesystem"] == "default" else str(mount["filesystem"])


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    filesystem, ids = filesystem_of(mount), mount["volume_ids"]
    if mount.get("instance_store"):
        members = instance_store.members(mount["instance_store"], workspace)
        names = [member.name for member in members]
    else:
        members, names = [volumes.device_of(volume_id) for volume_id in ids], ids
    claimed, formatted = workspace.work / f"claimed-{ids[0]}", workspace.work / f"formatted-{ids[0]}"
    if not claimed.exists():
        volumes.require_blank(names, members)
        claimed.touch()
    try:
        device = members[0] if mount["raid"] is None else _array(ids[0], mount["raid"], members, not formatted.exists())
        if not formatted.exists():
            format_device(device, filesystem)
            formatted.touch()
        points.mount(workspace, filesystem, str(device), points.further_options(settings))
    except programs.ProgramFailed as error:
        raise RunnerError(
            f"Could not set up {filesystem} on {', '.join(names)} ({error}). "
            "Check that the volumes are large enough, and that the client's kernel has this file system, RAID level "
            "and any mount.options."
        ) from None
    return points.connection(workspace, (filesystem,), lambda entry: {"raid": mount["raid"], "volumes": len(members)})


def stop_arrays(workspace: Workspace) -> list[str]:
    """Stops the study's RAID arrays so that the volumes can be detached.

    Returns a message for each that would not stop.
    """
    failures = []
    for claim in sorted(workspace.work.glob("claimed-*")):
        member = volumes.find(claim.name.removeprefix("claimed-"))
        if not (array := member and volumes.array_of(member)):
            continue
        try:
            programs.run("mdadm", "--stop", str(array))
        except programs.ProgramFailed as error:
            failures.append(f"The array {array} could not be stopped ({error}). Run: mdadm --stop {array}")
    return failures


def _array(name: str, level: int, members: list[Path], new: bool) -> Path:
    link, disks = f"/dev/md/fb-{name}", list(map(str, members))
    if volumes.array_of(members[0]) is None:
        # A first sync would compete with fio for hours. Left alone, mdadm gives only large arrays a bitmap.
        redundant = ["--assume-clean", "--bitmap=none"] if level else []
        shape = ["--run", f"--level={level}", f"--raid-devices={len(members)}", "--metadata=1.2", *redundant]
        programs.run("mdadm", *(["--create", link, *shape] if new else ["--assemble", link]), *disks)
    [array, *others] = {volumes.array_of(member) for member in members}
    if array is None or others:
        raise programs.ProgramFailed(f"{', '.join(disks)} are not all in one array")
    return array


def format_device(device: Path, filesystem: str) -> None:
    options = list(_MKFS_OPTIONS[filesystem])
    if filesystem == "ext4" and volumes.size_bytes(device) > _MAX_INODES * _BYTES_PER_INODE:
        options += ["-N", str(_MAX_INODES)]
    programs.run(f"mkfs.{filesystem}", "-q", *options, str(device), timeout_seconds=_FORMAT_SECONDS)
