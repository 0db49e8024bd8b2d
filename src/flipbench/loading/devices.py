"""What lies beneath a folder: its disks, its pool or its server, and how busy those and this machine are."""

import contextlib
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from flipbench_runner import system
from flipbench_runner.mounts import mount_table
from flipbench_runner.mounts.mount_table import Mounted

SYS = Path("/sys")
_WATCH_SECONDS = 0.5
# `server:/export`, or `//server/share`.
_NETWORK_SOURCE = re.compile(r"(?P<host>[^/]+):(?P<export>/.*)|//(?P<smb_host>[^/]+)(?P<share>/[^/]+).*")


class Backing(NamedTuple):
    """The storage under a file system. What could not be learned is empty."""

    # Whole disks, by the kernel's names.
    disks: frozenset[str] = frozenset()
    pool: str = ""
    server: str = ""
    export: str = ""


class MachineLoad(NamedTuple):
    """The work of other programs."""

    cores: int
    busy_cores: float | None
    # By disk, the share of the time in which it had I/O in flight.
    disk_shares: dict[str, float]


def backing_of(path: str) -> Backing:
    """Returns the storage that a path's writes go to."""
    mount = mount_table.holding(Path(path))
    if mount is None:
        return Backing()
    if mount.filesystem == "zfs":
        return Backing(pool=mount.source.partition("/")[0])
    if mount.filesystem == "overlay":
        # A container cannot see the folder that takes its writes.
        upper = mount.options.get("upperdir", "")
        is_visible = os.path.isabs(upper) and os.path.exists(upper) and mount_table.holding(Path(upper)) != mount
        return backing_of(upper) if is_visible else Backing()
    if source := _NETWORK_SOURCE.fullmatch(mount.source):
        server = mount.options.get("addr") or source["host"] or source["smb_host"]
        return Backing(server=server.lower(), export=source["export"] or source["share"].lower())
    device = _block_device(path, mount)
    return _backing_of_device(device) if device else Backing()


def shared_part(one: Backing, other: Backing) -> str | None:
    """Returns what two file systems have in common, such as `disk (sda)`, or None."""
    if disks := one.disks & other.disks:
        return f"disk ({', '.join(sorted(disks))})"
    if one.pool and one.pool == other.pool:
        return "pool"
    if one.server and one.server == other.server:
        return "export" if one.export.rstrip("/") == other.export.rstrip("/") else "server"
    return None


def watch_load(disks: Iterable[str]) -> MachineLoad:
    """Watches the cores and these disks for a moment."""
    began, cpu_before = time.monotonic(), system.busy_seconds()
    before = {disk: _busy_seconds(disk) for disk in disks}
    time.sleep(_WATCH_SECONDS)
    seconds, cpu_after = time.monotonic() - began, system.busy_seconds()
    busy_cores = None if cpu_before is None or cpu_after is None else max(cpu_after - cpu_before, 0) / seconds
    shares = {disk: min((_busy_seconds(disk) - before[disk]) / seconds, 1) for disk in before}
    return MachineLoad(os.cpu_count() or 1, busy_cores, shares)


def _block_device(path: str, mount: Mounted) -> Path | None:
    """Returns a file system's device in sysfs. Btrfs and FUSE make up a device number, but their source is real."""
    numbers = [os.stat(path).st_dev]
    if mount.source.startswith("/dev/"):
        with contextlib.suppress(OSError):
            numbers.append(os.stat(mount.source).st_rdev)
    links = (SYS / "dev" / "block" / f"{os.major(number)}:{os.minor(number)}" for number in numbers)
    return next((link.resolve() for link in links if link.exists()), None)


def _backing_of_device(device: Path) -> Backing:
    """Follows partitions, LVM, RAID, encryption and loop devices down to whole disks."""
    if (device / "partition").exists():
        return _backing_of_device(device.parent)
    if parts := [_backing_of_device(part.resolve()) for part in device.glob("slaves/*")]:
        return Backing(frozenset(disk for part in parts for disk in part.disks))
    with contextlib.suppress(OSError):
        image = os.fsdecode((device / "loop" / "backing_file").read_bytes()).removesuffix("\n")
        # The file system may since have been mounted over its own image.
        if os.stat(image).st_dev != _number_of(device) and any(beneath := backing_of(image)):
            return beneath
    return Backing(frozenset({device.name}))


def _number_of(device: Path) -> int:
    major, minor = (device / "dev").read_text().split(":")
    return os.makedev(int(major), int(minor))


def _busy_seconds(disk: str) -> float:
    try:
        # The tenth field is the milliseconds with I/O in flight.
        return int((SYS / "class" / "block" / disk / "stat").read_text().split()[9]) / 1000
    except OSError:
        return 0
