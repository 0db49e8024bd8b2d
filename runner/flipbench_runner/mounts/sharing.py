"""Lets NFS arms that the server takes for different users work on the same files, and keeps other users out.

Under `sys` the server sees root, and under Kerberos an ordinary user. So the study's folder is that user's, with mode
700, which does not stop root. What lies inside is open to whoever gets that far.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from flipbench_runner import Json, RunnerError, files
from flipbench_runner.mounts.connection import Connection, Workspace
from flipbench_runner.mounts.nfs import ANY_KERBEROS

_PRIVATE_MODE, _FOLDER_MODE, _FILE_MODE = 0o700, 0o777, 0o666


def make_private_folder(
    mount: Json, settings: Json, workspace: Workspace, connect: Callable[[Json, Json, Workspace], Connection]
) -> None:
    """Makes the study's folder as the Kerberos user, whichever arm goes first."""
    if not _has_flavours(mount, settings):
        return
    under_sys = settings.get("nfs.sec") == "sys"
    try:
        root = connect(mount, {**settings, "nfs.sec": ANY_KERBEROS} if under_sys else settings, workspace).root
    except RunnerError:
        if mount.get("kerberos_secret") or not under_sys:
            raise
        # This client has no Kerberos identity, so every arm that can run is root.
        root = connect(mount, settings, workspace).root
    files.study_folder(root, workspace.study).mkdir(mode=_PRIVATE_MODE, exist_ok=True)


def require_access(root: Path, mount: Json, settings: Json, workspace: Workspace) -> None:
    """Raises RunnerError if the server keeps this arm's user out of the study's folder."""
    folder = files.study_folder(root, workspace.study)
    if _has_flavours(mount, settings) and folder.exists() and not os.access(folder, os.W_OK | os.X_OK):
        raise RunnerError(
            f"The server keeps this arm out of {folder.name}, which is private to the Kerberos user. Let the clients "
            "be root under sys, and map all nodes to one UNIX user; or on ONTAP, set target.scratch: true."
        )


def open_to_other_arms(folder: Path, mount: Json, settings: Json) -> None:
    """Lets arms with another NFS security flavour use this client's folder and files, whoever made them."""
    if not _has_flavours(mount, settings):
        return
    for path, mode in {folder: _FOLDER_MODE, **dict.fromkeys(folder.iterdir(), _FILE_MODE)}.items():
        # Only the owner may change a mode, and the other arm has already opened what it made.
        with contextlib.suppress(PermissionError):
            if path.lstat().st_mode & mode != mode and not path.is_symlink():
                path.chmod(mode)


def _has_flavours(mount: Json, settings: Json) -> bool:
    return mount["kind"] == "nfs" and bool(mount.get("kerberos_secret") or "nfs.sec" in settings)
