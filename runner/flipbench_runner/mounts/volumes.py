"""Finds the study's EBS volumes among the client's disks, and says whether one has been used."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

from flipbench_runner import RunnerError

_DISKS = Path("/sys/class/block")
_APPEAR_SECONDS = 60
# Blank does not mean zeros: a new encrypted volume reads as random bytes.
_SIGNATURES = {
    "an XFS file system": {0: b"XFSB"},
    "an ext file system": {0x438: b"\x53\xef", 0x44D: b"\0\0\0"},
    "a Btrfs file system": {0x10040: b"_BHRfS_M"},
    "an NTFS file system": {3: b"NTFS    "},
    "part of a RAID": {0x1000: b"\xfc\x4e\x2b\xa9"},
    "an LVM volume": {0x200: b"LABELONE"},
    "a LUKS volume": {0: b"LUKS\xba\xbe"},
    "swap space": {0xFF6: b"SWAPSPACE2"},
    "a partition table": {0x1FE: b"\x55\xaa", 0x1BC: b"\0\0"},
}
_HEAD_BYTES = 0x11000


def find(volume_id: str) -> Path | None:
    """Returns the device of an EBS volume, or None.

    NVMe disks are numbered in the order in which they answer, so it goes by the serial: the id without its hyphen.
    """
    for disk in _DISKS.iterdir():
        # With NVMe multipath, each path to a disk is listed too, under the same serial but with no device.
        device = Path("/dev", disk.name)
        with contextlib.suppress(OSError):
            if (disk / "device/serial").read_text().strip() == volume_id.replace("-", "") and device.exists():
                return device
    return None


def device_of(volume_id: str) -> Path:
    """Waits for a volume's device, which appears some time after EC2 reports it as attached."""
    until = time.monotonic() + _APPEAR_SECONDS
    while not (device := find(volume_id)):
        if time.monotonic() > until:
            raise RunnerError(
                f"No NVMe disk here has the serial of {volume_id}. Use a Nitro instance type, such as m6i or c7i."
            )
        time.sleep(0.5)
    return device


def array_of(member: Path) -> Path | None:
    """Returns the RAID array that holds a disk, or None.

    Names under /dev/md are not used: one can outlive its array, and then lead to another.
    """
    return next((Path("/dev", holder.name) for holder in (_DISKS / member.name).glob("holders/md*")), None)


def contents(device: Path) -> str | None:
    with open(device, "rb") as disk:
        head = disk.read(_HEAD_BYTES)
    for name, marks in _SIGNATURES.items():
        if all(head.startswith(mark, offset) for offset, mark in marks.items()):
            return name
    return None


def require_blank(names: list[str], members: list[Path]) -> None:
    """Raises RunnerError if any of these disks holds something."""
    for name, member in zip(names, members):
        if held := contents(member):
            raise RunnerError(
                f"{name} ({member}) holds {held} that this study did not make, so it was not formatted. "
                "Check what on the client formats new disks."
            )


def size_bytes(device: Path) -> int:
    with open(device, "rb") as disk:
        return disk.seek(0, os.SEEK_END)
