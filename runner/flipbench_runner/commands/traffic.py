"""The bytes that the device or the mount under a folder has read and written, for all programs together."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from flipbench_runner.mounts import mount_table

_SECTOR_BYTES = 512
_NFS_STATISTICS = Path("/proc/self/mountstats")
_SMB_STATISTICS = Path("/proc/fs/cifs/Stats")


def totals(folder: str) -> tuple[int, int] | None:
    """Returns the bytes read and written so far, or None where Linux does not count them, as for ZFS or FUSE."""
    mount = mount_table.holding(Path(folder))
    with contextlib.suppress(OSError):
        if mount and mount.filesystem in ("nfs", "nfs4"):
            return _of_nfs(_NFS_STATISTICS.read_text(errors="replace"), mount.point)
        if mount and mount.filesystem in ("cifs", "smb3"):
            return _of_smb(_SMB_STATISTICS.read_text(errors="replace"), mount.source)
        # Btrfs gives its files a device number of its own.
        device = os.stat(mount.source).st_rdev if mount and mount.filesystem == "btrfs" else os.stat(folder).st_dev
        fields = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").read_text().split()
        return int(fields[2]) * _SECTOR_BYTES, int(fields[6]) * _SECTOR_BYTES
    return None


def _of_nfs(statistics: str, point: Path) -> tuple[int, int] | None:
    """Returns the fifth and sixth figures of the mount's `bytes` line: those that the server read and wrote."""
    escaped = re.sub(r"[ \t\n\\]", lambda match: f"\\{ord(match[0]):03o}", str(point))
    for section in reversed(statistics.split("\ndevice ")):
        if f" mounted on {escaped} with " in section and (line := re.search(r"^\s*bytes:\s(.*)", section, re.M)):
            return int(line[1].split()[4]), int(line[1].split()[5])
    return None


def _of_smb(statistics: str, source: str) -> tuple[int, int] | None:
    """Returns the sums over every connection to the share."""
    share = "\\".join(source.replace("/", "\\").split("\\")[:4])
    pattern = rf"^\d+\) {re.escape(share)}(?:\t.*)?\nSMBs:.*\nBytes read: (\d+) +Bytes written: (\d+)"
    found = re.findall(pattern, statistics, re.M | re.I)
    return (sum(int(read) for read, _ in found), sum(int(written) for _, written in found)) if found else None
