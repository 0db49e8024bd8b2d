"""The kernel's table of mounts."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

PROC_MOUNTS = Path("/proc/mounts")


@dataclass
class Mounted:
    source: str
    point: Path
    filesystem: str
    # A bare flag has the value "".
    options: dict[str, str]


def mounted() -> list[Mounted]:
    """In the order of mounting. Empty on a system without /proc."""
    rows = [line.split(b" ") for line in PROC_MOUNTS.read_bytes().split(b"\n")] if PROC_MOUNTS.exists() else []
    return [_parse(*map(_unescape, row[:4])) for row in rows if len(row) >= 4]


def mounted_on(point: Path) -> Mounted | None:
    return next((entry for entry in reversed(mounted()) if entry.point == point), None)


def holding(path: Path) -> Mounted | None:
    """A later mount hides an earlier one below it. The root is an exception: it may be listed late."""
    real = Path(os.path.realpath(path))
    above = [entry for entry in mounted() if real.is_relative_to(entry.point)]
    above.sort(key=lambda entry: entry.point != Path("/"))
    return above[-1] if above else None


def _parse(source: str, point: str, filesystem: str, options: str) -> Mounted:
    pairs = (option.partition("=") for option in options.split(","))
    return Mounted(source, Path(point), filesystem, {name: value for name, _, value in pairs})


def _unescape(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-3][0-7]{2})", lambda match: bytes([int(match[1], 8)]), field))
