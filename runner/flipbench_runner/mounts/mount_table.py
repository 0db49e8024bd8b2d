"""The kernel's table of mounts."""

from __future__ import annotations

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from flipbench_runner import RunnerError

PROC_MOUNTS = Path("/proc/mounts")


@dataclass
class Mounted:
    source: str
    point: Path
    filesystem: str
    # A bare flag has the value "".
    options: dict[str, str]


def mounted() -> list[Mounted]:
    """Returns the mounts in the order of mounting, or none on a system without /proc."""
    return list(_parse_table(PROC_MOUNTS.read_bytes())) if PROC_MOUNTS.exists() else []


def mounted_on(point: Path) -> Mounted | None:
    return next((entry for entry in reversed(mounted()) if entry.point == point), None)


def holding(path: Path) -> Mounted | None:
    """Returns the mount that holds a path.

    A later mount hides an earlier one below it. The root is an exception: it may be listed late.
    """
    real = Path(os.path.realpath(path))
    folders = {real, *real.parents}
    above = [entry for entry in mounted() if entry.point in folders]
    above.sort(key=lambda entry: entry.point != Path("/"))
    return above[-1] if above else None


def require_none_in(folder: Path) -> None:
    """Raises RunnerError if anything is mounted on or in a folder, since deleting that would empty the mount."""
    real = Path(os.path.realpath(folder.parent), folder.name)
    for entry in mounted():
        if real in (entry.point, *entry.point.parents):
            raise RunnerError(f"Something is still mounted on {entry.point}. Unmount it, and run `flipbench cleanup`.")


@functools.lru_cache(maxsize=1)
def _parse_table(table: bytes) -> list[Mounted]:
    """Parses the mount table. It is cached, since each block reads the table several times and it seldom changes."""
    rows = [line.split(b" ") for line in table.split(b"\n")]
    return [_parse(*map(_unescape, row[:4])) for row in rows if len(row) >= 4]


def _parse(source: str, point: str, filesystem: str, options: str) -> Mounted:
    pairs = (option.partition("=") for option in options.split(","))
    return Mounted(source, Path(point), filesystem, {name: value for name, _, value in pairs})


def _unescape(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-3][0-7]{2})", lambda match: bytes([int(match[1], 8)]), field))
