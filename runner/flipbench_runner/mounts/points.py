"""The study's own mount point. One target is mounted at a time, and only what the kernel lists is believed."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from flipbench_runner import Json, RunnerError, files
from flipbench_runner.mounts import mount_table, programs
from flipbench_runner.mounts.connection import Connection, Workspace

# Not in the work folder, where deleting leftovers by hand would reach into a share that is still mounted.
_PARENT = Path("/run")
_UNMOUNT_TRIES = 4
_UNMOUNT_SECONDS = 60
_DETACH_SECONDS = 5


def point_of(workspace: Workspace) -> Path:
    return files.study_folder(Path(os.path.realpath(_PARENT)), workspace.study) / "mounted"


def make_point(workspace: Workspace) -> None:
    """Makes the point, in a folder that keeps other users out. A mount's own mode is for its server to decide."""
    point = point_of(workspace)
    point.parent.mkdir(0o700, exist_ok=True)
    point.mkdir(exist_ok=True)


def belongs_to_a_study(point: Path) -> bool:
    folder = point.parent
    return folder.parent == Path(os.path.realpath(_PARENT)) and folder.name.startswith("flipbench-")


def further_options(settings: Json) -> Json:
    """Returns the options in the setting `mount.options`, as `mount` takes them."""
    pairs = (word.partition("=") for word in settings.get("mount.options", "defaults").split(","))
    return {name: value or True for name, _, value in pairs if name != "defaults"}


def mount(workspace: Workspace, kind: str, source: str, options: Json, stdin: str = "") -> None:
    """Raises ProgramFailed with mount's own words. An option that is True is a bare flag."""
    words = [name if value is True else f"{name}={value}" for name, value in options.items() if value is not False]
    for word in words:
        if not re.fullmatch(r"\w[\w-]*(=[\w.:/$-]+)?", word):
            raise RunnerError(f"{word!r} is not a mount option. Correct the target.")
    if workspace.stop.is_set():
        raise programs.ProgramFailed("the task was stopped")
    point, listed = point_of(workspace), ",".join(["nosuid", "nodev", *words])
    make_point(workspace)
    programs.run("mount", "-t", kind, "-o", listed, "--", source, str(point), stdin=stdin, stop=workspace.stop)


def connection(
    workspace: Workspace, filesystems: tuple[str, ...], facts: Callable[[mount_table.Mounted], Json]
) -> Connection:
    """Checks that the target is really mounted, and returns the connection.

    mount's exit code is not enough: on an empty mount point, fio would measure the client itself.
    """
    point = point_of(workspace)

    def live() -> mount_table.Mounted:
        entry = mount_table.mounted_on(point)
        if entry is None or entry.filesystem not in filesystems:
            raise RunnerError(
                f"No {filesystems[0]} file system is mounted on {point}, so fio would not reach the target. "
                "Look in the client's kernel log for why."
            )
        return entry

    def describe() -> Json:
        entry = live()
        return {"filesystem": entry.filesystem, **facts(entry)}

    live()
    return Connection(point, describe)


def unmount(workspace: Workspace) -> None:
    """Unmounts the target, and removes its point and the folder around that.

    It never does so lazily: the old connection would live on, and the next mount could share it.
    """
    point = point_of(workspace)
    _unmount_and_remove(point)
    _unmount_and_remove(point.parent)


def _unmount_and_remove(point: Path) -> None:
    said = ""
    for attempt in range(_UNMOUNT_TRIES + 1):
        if mount_table.mounted_on(point) is None:
            if point.exists():
                point.rmdir()
            return
        if attempt < _UNMOUNT_TRIES:
            time.sleep(0.3 * attempt)
            options = ["-f"] if attempt else []
            try:
                programs.run("umount", *options, str(point), timeout_seconds=_UNMOUNT_SECONDS)
            except programs.ProgramFailed as error:
                said = f" ({error})"
    raise RunnerError(f"{point} could not be unmounted{said}. End what is using it, then run: umount {point}")


def release(workspace: Workspace) -> None:
    """Takes the mount and its point away for good, even if it is in use or its server does not answer."""
    point = point_of(workspace)
    if not point.parent.exists():
        return
    _end_mount_programs(point)
    for _ in range(_UNMOUNT_TRIES):
        if mount_table.mounted_on(point):
            # The mount leaves the table at once, even if umount then waits to say goodbye to the server.
            with contextlib.suppress(programs.ProgramFailed):
                options = ("--lazy", "--force", "--no-canonicalize", "--internal-only")
                programs.run("umount", *options, str(point), timeout_seconds=_DETACH_SECONDS)
    if mount_table.mounted_on(point):
        raise RunnerError(f"{point} could not be unmounted. As root, run: umount --lazy {point}")
    _end_mount_programs(point)
    for folder in (point, point.parent):
        with contextlib.suppress(OSError):
            folder.rmdir()


def _end_mount_programs(point: Path) -> None:
    """Kills each `mount` or `umount` that is still at work on the point.

    A `mount` whose runner was killed would mount it later, and an `umount` would wait for ever for a server that hangs.
    """
    if sys.platform == "win32":
        return
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_mount = re.fullmatch(rb"u?mount(\.\w+)?\n", (process / "comm").read_bytes())
            if is_mount and os.fsencode(point) in (process / "cmdline").read_bytes().split(b"\0"):
                os.kill(int(process.name), signal.SIGKILL)
