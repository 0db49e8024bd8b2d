"""The study's data files. Nothing outside the study's own folder is ever written or deleted."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import time
import zlib
from pathlib import Path

from flipbench_runner import Json, RunnerError, extents
from flipbench_runner.fio import Fio

_REMOVE_TRIES = 5


def study_folder(root: Path, study: str) -> Path:
    if not re.fullmatch(r"[0-9A-Za-z-]+", study):
        raise RunnerError(f"{study!r} is not a study id.")
    return root / f"flipbench-{study}"


def prepare(folder: Path, pools: list[Json], task: Json, runner: Fio, place: int) -> None:
    """Writes the pools of files that are missing, after checking that they fit.

    A marker is written after each pool, since a file has its full size long before it is fully written.
    """
    discarded = [pool for pool in pools if pool["name"] in task.get("discards", [])]
    discard(folder, discarded)
    missing = [pool for pool in pools if pool not in discarded and not _is_complete(folder, pool)]
    used = sum(entry.stat().st_size for entry in os.scandir(folder))
    needed, free = task["space_bytes"] - used, shutil.disk_usage(folder).free
    if needed > free:
        raise RunnerError(
            f"Too little space in {folder.parent.parent}: the files need {needed / 2**20:,.0f} MiB, and "
            f"{free / 2**20:,.0f} MiB is free. Lower size or numjobs, or free some space."
        )
    # What a failed attempt left cannot be written over on all storage.
    discard(folder, missing)
    for pool in missing:
        _write_pool(folder, pool, task, runner, place)


def rewrite(folder: Path, pools: list[Json], task: Json, runner: Fio, place: int) -> None:
    """Writes these pools anew, wherever the file system has room at this moment."""
    discard(folder, pools)
    for pool in pools:
        _write_pool(folder, pool, task, runner, place)


def discard(folder: Path, pools: list[Json]) -> None:
    """Deletes these pools, and waits until their space is free for the next files."""
    if not pools:
        return
    for pool in pools:
        _marker(folder, pool).unlink(missing_ok=True)
        for path in folder.glob(f"{pool['name']}.*"):
            path.unlink()
    # A journalling file system gives freed blocks out again only once the deletion is committed.
    commit(folder)


def commit(folder: Path) -> None:
    """Waits until the changes to a folder are on the storage, where the system can sync a folder."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def layouts(folder: Path, pools: list[Json]) -> dict[str, Json]:
    """Returns how each pool's files lie on the disk, where the file system says."""
    found = {pool["name"]: extents.describe([folder / name for name in pool["files"]]) for pool in pools}
    return {name: layout for name, layout in found.items() if layout}


def _write_pool(folder: Path, pool: Json, task: Json, runner: Fio, place: int) -> None:
    seed = zlib.crc32(f"{task['study']} {pool['name']} {place}".encode()) >> 1
    run = runner.run(f"prepare-{pool['name']}", pool["job"], seed, folder, task["timeout_seconds"])
    if run["exit_code"]:
        said = " ".join(run["stderr"].split())[:300]
        raise RunnerError(f"fio could not write the files in {folder} ({said}). Check the target's space.")
    # Mountpoint uploads an empty file only some time after it is closed.
    _marker(folder, pool).write_bytes(b"\n")


def require(folder: Path, pools: list[Json]) -> None:
    """Raises RunnerError if the folder or its prepared files have gone.

    The folder is checked even when no files are needed: without it, fio would measure the disk beneath the mount.
    """
    homes = [folder if pool.get("writer") is None else folder.with_name(f"client-{pool['writer']}") for pool in pools]
    missing = [home for home, pool in zip(homes, pools) if not _is_complete(home, pool)]
    if not folder.is_dir() or folder in missing:
        raise RunnerError(f"The prepared files in {folder} have gone. Check that the target stays mounted.")
    if missing:
        raise RunnerError(
            f"This client cannot see the common files that another wrote in {missing[0]}. "
            "Use storage that all clients share, or remove files: common."
        )


def remove_fresh(folder: Path) -> None:
    for path in folder.glob("fresh.*"):
        path.unlink()


def remove(folder: Path) -> None:
    """Deletes a folder, retrying because other clients may be deleting it too, or still have a file open in it."""
    for attempt in range(_REMOVE_TRIES):
        time.sleep(0.2 * attempt)
        shutil.rmtree(folder, ignore_errors=True)
        if folder.name not in os.listdir(folder.parent):
            return
    raise RunnerError(f"{folder} could not be deleted.")


def _marker(folder: Path, pool: Json) -> Path:
    return folder / f"whole-{pool['name']}"


def _is_complete(folder: Path, pool: Json) -> bool:
    try:
        sizes_match = all((folder / name).stat().st_size >= size for name, size in pool["files"].items())
        return sizes_match and _marker(folder, pool).exists()
    except FileNotFoundError:
        return False
