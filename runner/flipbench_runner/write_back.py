"""Flushes a trial's writes, and notices if some never reached the storage, which fio does not always report."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from flipbench_runner import Json

_LOST = (errno.EIO, errno.ENOSPC, errno.EDQUOT, errno.ESTALE)
# With these engines, fio 3.33 drops the error of any sync. fio 3.41 reports it.
_QUEUES_SYNCS = re.compile(r"^ioengine=(io_uring|posixaio)$", re.MULTILINE)
_SYNCS = re.compile(r"^(end_fsync|fsync_on_close|fsync|fdatasync)=[1-9]", re.MULTILINE)
# These write a file back as it is closed, and fio can drop the error of a close.
_FLUSHING_ON_CLOSE = ("nfs", "nfs4", "cifs", "smb3", "lustre")


@contextlib.contextmanager
def checked(folder: Path, trial: Json, filesystem: str | None) -> Iterator[list[str]]:
    """Flushes the trial's files as the block ends, so that their dirty pages are not written during the next trial.

    The list that it yields then has each error by which writes were lost.
    """
    errors: list[str] = []
    queues_syncs = _QUEUES_SYNCS.search(trial["job"]) and _SYNCS.search(trial["job"])
    needs_watching = sys.platform == "linux" and trial["writes"] and (queues_syncs or filesystem in _FLUSHING_ON_CLOSE)
    with _watching(folder, errors) if needs_watching else contextlib.nullcontext():
        yield errors
        for path in (path for pattern in trial["writes"] for path in folder.glob(pattern)):
            try:
                with open(path, "r+b") as file:
                    os.fsync(file.fileno())
            except OSError as error:
                # Some storage cannot sync, or open a file for writing again.
                if error.errno in _LOST:
                    errors.append(os.strerror(error.errno))


@contextlib.contextmanager
def _watching(folder: Path, errors: list[str]) -> Iterator[None]:
    """Adds any error of write-back that fio may have dropped.

    Once a sync or a close has returned an error, Linux repeats it only to descriptors that were already open.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # This takes any error from before the trial.
        _syncfs(descriptor)
        yield
        if (code := _syncfs(descriptor)) in _LOST:
            errors.append(os.strerror(code))
    finally:
        os.close(descriptor)


def _syncfs(descriptor: int) -> int:
    """Flushes a file system, and returns the number of its latest error of write-back, or 0."""
    return ctypes.get_errno() if ctypes.CDLL(None, use_errno=True).syncfs(descriptor) else 0
