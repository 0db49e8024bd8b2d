"""The paths from this client to one LUN or namespace, and the I/O that each has carried."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import programs

DISKS = Path("/sys/block")
# On FSx, sessions have taken 100 s to appear after a login returned.
_WAIT_SECONDS = 180
_POLL_SECONDS = 0.1
# A path carried I/O if it had this much of an even share. One on standby still gets a few reads, from udev.
_CARRYING_SHARE = 0.1
# Paths to the partner node may have this many requests, or this share of them all.
_STRAY_REQUESTS, _STRAY_SHARE = 100, 0.01


@dataclass
class DiskPath:
    """One iSCSI session or NVMe controller, and the disk that the kernel shows through it."""

    address: str
    # Its folder in sysfs.
    disk: Path
    # False where the server says that another path is shorter.
    optimized: bool

    def requests(self) -> int:
        """Returns how many reads and writes it has carried."""
        counts = (self.disk / "stat").read_text().split()
        return int(counts[0]) + int(counts[4])


def require_direct(paths: list[DiskPath], requests_before: dict[Path, int]) -> None:
    """Raises RunnerError if I/O has gone through the partner node since an earlier count."""
    counts = [(path, path.requests() - requests_before.get(path.disk, 0)) for path in paths]
    indirect = sum(count for path, count in counts if not path.optimized)
    if indirect > max(_STRAY_REQUESTS, _STRAY_SHARE * sum(count for _, count in counts)):
        raise RunnerError(
            f"{indirect:,} requests went through the partner node, which is slower than the one that owns the volume. "
            "Check that the owner's address is open to the client, and run the study again."
        )


def describe_use(paths: list[DiskPath], requests_before: dict[Path, int]) -> Json:
    """Returns the requests of each path since an earlier count, and in words which paths carried I/O."""
    counts = [path.requests() - requests_before.get(path.disk, 0) for path in paths]
    least = max(_CARRYING_SHARE * sum(counts) / len(counts), 1)
    carrying = [path for path, count in zip(paths, counts) if count >= least]
    places = sorted({path.address if path.optimized else f"{path.address} (not optimized)" for path in carrying})
    words = f"{len(carrying)} of {len(paths)}"
    return {
        "paths": [
            {"address": path.address, "requests": count, "carried": count >= least}
            for path, count in zip(paths, counts)
        ],
        "paths_used": f"{words}, to {' and '.join(places)}" if places else words,
    }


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
