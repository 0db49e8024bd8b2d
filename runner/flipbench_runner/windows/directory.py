"""A folder that is already there, on a Windows machine."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts.connection import Connection, Workspace
from flipbench_runner.windows import libraries

_DRIVE_REMOTE = 4
_LONGEST_PATH = 32768


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    root, wanted = Path(mount["path"]), mount["filesystems"]
    if not root.is_dir():
        raise RunnerError(
            f"{root} is not a folder. Create it, or correct target.path; a drive that another user mapped is not seen."
        )

    def describe() -> Json:
        found = filesystem_of(root)
        if wanted and found not in wanted:
            raise RunnerError(
                f"{root} is on {found or 'an unknown file system'}, not {' or '.join(wanted)}, "
                "so fio would not reach the target. Map the target there, or correct target.path."
            )
        return {"filesystem": found}

    describe()
    return Connection(root, describe)


def filesystem_of(path: Path) -> str | None:
    kernel = libraries.load("kernel32")
    volume, name = ctypes.create_unicode_buffer(_LONGEST_PATH), ctypes.create_unicode_buffer(261)
    if not (
        kernel.GetVolumePathNameW(os.path.realpath(path), volume, len(volume))
        and kernel.GetVolumeInformationW(volume, None, 0, None, None, None, name, len(name))
    ):
        return None
    found = str(name.value).lower()
    # An SMB server gives the name of its own file system, which is nearly always NTFS.
    return "cifs" if kernel.GetDriveTypeW(volume) == _DRIVE_REMOTE and found != "nfs" else found
