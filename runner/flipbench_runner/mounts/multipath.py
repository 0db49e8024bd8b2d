"""One device over several iSCSI paths, made with dmsetup.

It is the table that multipathd makes for ONTAP. Starting that daemon would also let it claim the node's other disks.
"""

from __future__ import annotations

import re
from pathlib import Path

from flipbench_runner import RunnerError
from flipbench_runner.mounts import programs
from flipbench_runner.mounts.paths import DISKS, DiskPath, attribute, load_modules


def available() -> bool:
    """Returns whether the kernel has multipath. Call it before logging in, so that new paths learn their state."""
    load_modules("scsi_dh_alua")
    return load_modules("dm_multipath", "dm_service_time")


def join(name: str, paths: list[DiskPath]) -> Path:
    """Makes a device of this name over exactly these paths, and returns its sysfs folder.

    A node's own multipathd may make another over the same paths, at any moment. That one is never used.
    """
    try:
        programs.run("dmsetup", "create", name, "--table", _table(paths))
        [device] = [device for device in DISKS.glob("dm-*") if attribute(device / "dm/name") == name]
    except programs.ProgramFailed as error:
        raise RunnerError(
            f"The {len(paths)} iSCSI paths could not be joined into one device ({error}). "
            "Look in the client's kernel log for why."
        ) from None
    return device


def require_no_failed_path(name: str) -> None:
    """Raises RunnerError if the device has given up a path. It is never taken back, even once its session is."""
    exists = any(attribute(device / "dm/name") == name for device in DISKS.glob("dm-*"))
    if exists and re.search(r"\b\d+:\d+ F\b", programs.run("dmsetup", "status", name)):
        raise RunnerError(
            "An iSCSI path failed during the block, so fio measured fewer sessions, or the way through the partner "
            "node. Check the server and the network, and run the study again."
        )


def remove(name: str, disks: list[Path]) -> None:
    """Removes the device of this name, and any other that holds these disks."""
    held = {held.name for disk in disks for held in disk.glob("holders/dm-*")}
    for device in DISKS.glob("dm-*"):
        found = attribute(device / "dm/name")
        if found and (found == name or device.name in held):
            programs.run("dmsetup", "remove", "--retry", found)


def _table(paths: list[DiskPath]) -> str:
    """Returns the device-mapper table for a multipath device.

    The optimized paths share the load. The others are used only when all of those have failed.
    """
    groups = []
    for optimized in (True, False):
        members = [f"{attribute(path.disk / 'dev')} 1" for path in paths if path.optimized == optimized]
        if members:
            groups.append(f"service-time 0 {len(members)} 1 {' '.join(members)}")
    return f"0 {attribute(paths[0].disk / 'size')} multipath 0 0 {len(groups)} 1 {' '.join(groups)}"
