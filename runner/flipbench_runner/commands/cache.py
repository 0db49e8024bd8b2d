"""The page cache of a trial's own files: writing it back, and emptying it. No other file is evicted."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import stat
from collections import Counter
from collections.abc import Iterator

from flipbench_runner.mounts import mount_table

LIBC = ctypes.CDLL(None, use_errno=True)
LIBC.mmap.restype = ctypes.c_void_p
_MAP_FAILED = ctypes.c_void_p(-1).value


def write_back(folder_descriptor: int) -> None:
    """Writes the dirty pages of a folder's file system. Syncing file by file would add a commit for each."""
    if LIBC.syncfs(folder_descriptor):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def entries(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """Yields the path and status of a folder and of all that is in it. It follows no link, and enters no mount."""
    # A bind mount can have the folder's own device number, so only the table tells.
    mounts = {str(entry.point) for entry in mount_table.mounted()}
    parent, name = os.path.split(folder)
    waiting = [os.path.join(os.path.realpath(parent), name)]
    while waiting:
        path = waiting.pop()
        if path in mounts:
            continue
        # A server that `prepare` started may be deleting files.
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                waiting += (os.path.join(path, name) for name in os.listdir(path))


def evict(found: list[tuple[str, os.stat_result]]) -> tuple[int, int]:
    """Drops these files, which must be clean, from the cache. Returns their bytes, and how many stayed cached.

    A file with a hard link elsewhere is someone else's too, and is left as it is.
    """
    links = Counter(_identity(status) for _, status in found)
    files = {_identity(each): (path, each) for path, each in found if stat.S_ISREG(each.st_mode) and each.st_size}
    kept_bytes = 0
    for path, status in files.values():
        with contextlib.suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                if status.st_nlink <= links[_identity(status)]:
                    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
                kept_bytes += min(_cached_bytes(descriptor, status.st_size), status.st_size)
            finally:
                os.close(descriptor)
    return sum(status.st_size for _, status in files.values()), kept_bytes


def _identity(status: os.stat_result) -> tuple[int, int]:
    """Returns what tells one file from another. Btrfs repeats inode numbers in each subvolume."""
    return status.st_dev, status.st_ino


def _cached_bytes(descriptor: int, size_bytes: int) -> int:
    """Returns how much of a file is in the page cache. One that cannot be mapped does not use that cache."""
    length = ctypes.c_size_t(size_bytes)
    address = LIBC.mmap(None, length, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, ctypes.c_long(0))
    if address == _MAP_FAILED:
        return 0
    pages = ctypes.create_string_buffer(-(-size_bytes // mmap.PAGESIZE))
    LIBC.mincore(ctypes.c_void_p(address), length, pages)
    LIBC.munmap(ctypes.c_void_p(address), length)
    return (len(pages) - pages.raw.count(0)) * mmap.PAGESIZE
