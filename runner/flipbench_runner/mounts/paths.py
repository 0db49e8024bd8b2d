"""The paths from this client to one LUN or namespace, and the I/O that each has carried."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from flipbench_runner import RunnerError
from flipbench_runner.mounts import programs

DISKS = Path("/sys/block")
# On FSx, sessions have taken 100 s to appear after a login returned.
_WAIT_SECONDS = 180
_POLL_SECONDS = 0.1
_SECTOR_BYTES = 512


@dataclass
class DiskPath:
    """One iSCSI session or NVMe controller, and the disk that the kernel shows through it."""

    address: str
    # Its folder in sysfs.
    disk: Path
    # False where the server says that another path is shorter.
    optimized: bool

    def traffic(self) -> tuple[int, int]:
        """Returns the requests and the bytes that it has carried, reads and writes together."""
        counts = [int(count) for count in (self.disk / "stat").read_text().split()]
        return counts[0] + counts[4], (counts[2] + counts[6]) * _SECTOR_BYTES


def attribute(path: Path) -> str:
    """Returns the text of a file in sysfs, or "" if the kernel has no such thing at this moment."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def load_modules(*names: str) -> bool:
    """Loads these kernel modules, and returns whether the kernel has them all."""
    try:
        programs.run("modprobe", "-a", *names)
    except programs.ProgramFailed:
        return False
    return True


def wait_until(ready: Callable[[], bool], seconds: float = _WAIT_SECONDS) -> bool:
    """Returns whether `ready` came true in time."""
    until = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > until:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def require_id(disk: Path, wanted: str) -> None:
    """Raises RunnerError unless the disk, or every disk beneath a multipath device, has the wanted id."""
    for member in list(disk.glob("slaves/*")) or [disk]:
        found = attribute(member / "wwid") or attribute(member / "device/wwid")
        if not found or found.lower() != wanted.lower():
            raise RunnerError(
                f"/dev/{member.name} has the id {found or 'none'}, and the study's own device is {wanted}, so it "
                "was neither formatted nor mounted. Check that nothing else is mapped to this client's initiator."
            )
