"""Mountpoint for S3. Its settings are read back from the daemon that serves the mount."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import time
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import mount_table, points, programs
from flipbench_runner.mounts.connection import Connection, Workspace

_MIB = 2**20
# Each setting's flag, and how many of the setting's units make one of the flag's.
_FLAGS = {
    "mountpoint.max_threads": ("--max-threads", 1),
    "mountpoint.throughput_gbps": ("--maximum-throughput-gbps", 1),
    "mountpoint.read_part_size": ("--read-part-size", 1),
    "mountpoint.write_part_size": ("--write-part-size", 1),
    "mountpoint.cache": ("--max-cache-size", _MIB),
    "mountpoint.metadata_ttl": ("--metadata-ttl", 1),
}
# A cache would change Mountpoint's own default for the second, and then arms would differ in both.
_USUAL = {"mountpoint.cache": "off", "mountpoint.metadata_ttl": "minimal"}
_EXIT_SECONDS = 60
_BYTES_WRITTEN = re.compile(rb'"write" : \{\s*"io_bytes" : (\d+)')
# Of the root disk, beside the cache.
_SPARE_BYTES = 512 * _MIB


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    settings = {**_USUAL, **settings}
    version = {"mountpoint_version": _version()}
    _mount(mount, settings, workspace)

    def remount_if_cached() -> None:
        if any(settings[name] != usual for name, usual in _USUAL.items()):
            points.unmount(workspace)
            end_daemon(workspace)
            _mount(mount, settings, workspace)

    connection = points.connection(workspace, ("fuse",), lambda entry: _describe(entry, workspace) | version)
    connection.use_folder, connection.before_trial = _add_placeholder, remount_if_cached
    connection.lost_writes = _failed_uploads
    return connection


def end_daemon(workspace: Workspace) -> None:
    """Waits for the daemon of a mount that has gone, and deletes its cache. The next one must not meet either."""
    if not _home(workspace).exists():
        return
    until = time.monotonic() + _EXIT_SECONDS
    while (daemons := _daemons(workspace)) and time.monotonic() < until:
        time.sleep(0.05)
    for pid in daemons:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    shutil.rmtree(_home(workspace), ignore_errors=True)


def _mount(mount: Json, settings: Json, workspace: Workspace) -> None:
    point, home = points.point_of(workspace), _home(workspace)
    home.mkdir(parents=True, exist_ok=True)
    flags = [f"--prefix={mount['prefix']}", f"--region={mount['region']}", f"--expected-bucket-owner={mount['owner']}"]
    for name, (flag, unit) in _FLAGS.items():
        if (value := settings.get(name, "off")) != "off":
            flags.append(f"{flag}={value // unit if isinstance(value, int) else value}")
    if (cache_bytes := settings["mountpoint.cache"]) != "off":
        if cache_bytes > (room := _cache_room(home)):
            raise RunnerError(
                f"The client's root disk has room for a cache of {room // _MIB:,} MiB. "
                "Lower mountpoint.cache, or use an image or a node with a larger disk."
            )
        flags.append(f"--cache={home}")
    points.make_point(workspace)
    try:
        programs.run("mount-s3", "--allow-delete", *flags, "--", mount["bucket"], str(point), stop=workspace.stop)
    except programs.ProgramFailed as error:
        raise RunnerError(
            f"Could not mount the bucket {mount['bucket']} ({error}). Check that the client's role has the stack's "
            "NodePolicy, and that neither the bucket's policy nor a VPC endpoint's keeps it out."
        ) from None


def _failed_uploads(folder: Path, fio_output: Path) -> list[str]:
    """Returns an error if fresh files that are each written once, from the start, have less than fio wrote.

    A paced job can close its file before its last sync. fio drops that error, and syncs a new, empty file.
    """
    written = sum(map(int, _BYTES_WRITTEN.findall(fio_output.read_bytes())))
    stored = sum(path.stat().st_size for path in folder.glob("fresh.*")) if written else 0
    return [f"an upload failed: the files have {stored:,} of {written:,} bytes"] if stored < written else []


def _version() -> str | None:
    try:
        return programs.run("mount-s3", "--version").strip().removeprefix("mount-s3 ")
    except programs.ProgramFailed:
        return None


def _cache_room(home: Path) -> int:
    return max(shutil.disk_usage(home).free - _SPARE_BYTES, 0)


def _describe(entry: mount_table.Mounted, workspace: Workspace) -> Json:
    daemons = list(_daemons(workspace).values())
    if entry.source != "mountpoint-s3" or len(daemons) != 1:
        raise RunnerError(f"Mountpoint no longer serves {entry.point}. Look in the client's journal for why.")
    given = dict(word.partition("=")[::2] for word in daemons[0])
    facts: Json = {"mountpoint.cache": "off"}
    for name, (flag, unit) in _FLAGS.items():
        if flag in given:
            facts[name] = int(given[flag]) * unit if given[flag].isdigit() else given[flag]
    # Mountpoint makes this folder as it starts its cache.
    if not (_home(workspace) / "mountpoint-cache").is_dir():
        facts["mountpoint.cache"] = "off"
    return facts


def _daemons(workspace: Workspace) -> dict[int, list[str]]:
    """Returns the arguments of each `mount-s3` that runs for the study's mount point, by process id."""
    point, found = str(points.point_of(workspace)), {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = os.fsdecode((process / "cmdline").read_bytes()).split("\0")
            if point in words and any(os.path.basename(word) == "mount-s3" for word in words[:2]):
                found[int(process.name)] = words
    return found


def _add_placeholder(folder: Path) -> None:
    """Gives the folder a file. S3 has no empty folders, so it would be gone at the next mount."""
    if not (folder / "kept").exists():
        (folder / "kept").write_bytes(b"\n")


def _home(workspace: Workspace) -> Path:
    return workspace.work / "mountpoint"
