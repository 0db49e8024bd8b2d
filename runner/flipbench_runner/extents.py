"""Counts the pieces that files lie in on their disk."""

from __future__ import annotations

import struct
import sys
from pathlib import Path

from flipbench_runner import Json

_FS_IOC_FIEMAP = 0xC020660B
# start, length, flags, mapped extents, room for extents, reserved. With no room, the kernel only counts them.
_FIEMAP = struct.Struct("=QQIIII")


def describe(paths: list[Path]) -> Json | None:
    """Returns the files' count, bytes and extents, and their device; or None where the file system does not say."""
    if sys.platform != "linux" or not paths:
        return None
    import fcntl

    extents = 0
    try:
        for path in paths:
            with open(path, "rb") as file:
                reply = fcntl.ioctl(file, _FS_IOC_FIEMAP, _FIEMAP.pack(0, 2**64 - 1, 0, 0, 0, 0))
            extents += _FIEMAP.unpack(reply)[3]
        size_bytes = sum(path.stat().st_size for path in paths)
        return {"files": len(paths), "bytes": size_bytes, "extents": extents, "device": paths[0].stat().st_dev}
    except OSError:
        return None
