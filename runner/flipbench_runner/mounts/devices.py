"""The block devices beneath a mount, as sysfs shows them."""

from __future__ import annotations

import os
import re
from pathlib import Path

from flipbench_runner.mounts.mount_table import Mounted

SYS = Path("/sys")


def device_of(entry: Mounted) -> Path | None:
    """Returns the sysfs folder of the disk or array that is mounted, or None if the mount is of no block device."""
    named = SYS / "class/block" / os.path.basename(os.path.realpath(entry.source))
    if entry.source.startswith("/dev/") and named.exists():
        return whole_disk(named)
    # The root may be listed as /dev/root, and a container has few nodes in /dev.
    numbered = SYS / "dev/block" / device_number(entry.point)
    return whole_disk(numbered) if numbered.exists() else None


def device_number(path: Path) -> str:
    """Returns `major:minor` of the file system that holds a path, or nothing if the path cannot be read."""
    try:
        number = path.stat().st_dev
    except OSError:
        return ""
    return f"{os.major(number)}:{os.minor(number)}"


def whole_disk(device: Path) -> Path:
    """Returns the disk that a partition is on, which is where the queue and the model are."""
    real = device.resolve()
    return real.parent if (real / "partition").exists() else real


def members_of(device: Path) -> list[Path]:
    """Returns the disks directly beneath an array or a mapped device."""
    return sorted({whole_disk(member) for member in device.glob("slaves/*")})


def disks_of(device: Path) -> list[Path]:
    """Returns the disks at the bottom of a stack of devices."""
    members = members_of(device)
    if not members:
        return [device]
    return [disk for member in members for disk in disks_of(member)]


def scheduled_devices(device: Path) -> list[Path]:
    """Returns the devices whose scheduler orders this one's I/O. An md array has none, and leaves it to its members."""
    if scheduler_of(device):
        return [device]
    return [scheduled for member in members_of(device) for scheduled in scheduled_devices(member)]


def scheduler_of(device: Path) -> str | None:
    """Returns the scheduler in use, which the kernel lists in brackets among those on offer."""
    chosen = re.search(r"\[(.+)\]", attribute(device / "queue/scheduler"))
    return chosen[1] if chosen else None


def attribute(path: Path) -> str:
    """Returns a sysfs file's text, or nothing where this kernel or device lacks it."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
