"""The folders of a trial of create, stat or delete. They are made anew for it, and deleted after it."""

from __future__ import annotations

import contextlib
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from flipbench_runner import Stopped, files

# A folder takes one change at a time, so each has a thread.
_MAX_THREADS = 32


@contextlib.contextmanager
def new_folders(parent: Path, file_counts: dict[str, int], stop: threading.Event) -> Iterator[None]:
    """Makes each named folder with so many empty files, named `0`, `1` and so on, for the length of the block.

    A folder is never reused: one that has held files stays larger on most file systems.
    """
    if not file_counts:
        yield
        return
    folders = [parent / name for name in file_counts]
    try:
        with ThreadPoolExecutor(_MAX_THREADS) as threads:
            list(threads.map(lambda folder: _make(folder, file_counts[folder.name], stop), folders))
        files.commit(parent)
        yield
    finally:
        # What cannot be deleted here goes with the study's folder, or is reported then.
        with ThreadPoolExecutor(_MAX_THREADS) as threads:
            list(threads.map(lambda folder: shutil.rmtree(folder, ignore_errors=True), folders))
        files.commit(parent)


def _make(folder: Path, count: int, stop: threading.Event) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number in range(count):
        if stop.is_set():
            raise Stopped
        (folder / str(number)).touch(exist_ok=False)
