"""Lets arms that the server takes for different users work on the same files."""

from __future__ import annotations

import contextlib
from pathlib import Path

from flipbench_runner import Json

_FOLDER_MODE, _FILE_MODE = 0o777, 0o666


def open_to_other_arms(folder: Path, mount: Json, settings: Json) -> None:
    """Lets arms with another NFS security flavour use this client's folder and files.

    Over NFS, `sys` is root and Kerberos is its own user. Either may have made this client's folder and files.
    """
    if mount["kind"] != "nfs" or not (mount.get("kerberos_secret") or "nfs.sec" in settings):
        return
    modes = {folder.parent: _FOLDER_MODE, folder: _FOLDER_MODE, **dict.fromkeys(folder.iterdir(), _FILE_MODE)}
    for path, mode in modes.items():
        # Only the owner may change a mode, and the other arm has already opened what it made.
        with contextlib.suppress(PermissionError):
            if path.lstat().st_mode & mode != mode and not path.is_symlink():
                path.chmod(mode)
