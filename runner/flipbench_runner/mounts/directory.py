"""A folder that is already there."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import mount_table, nfs, smb
from flipbench_runner.mounts.connection import Connection, Workspace


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    root, wanted = Path(mount["path"]), mount["filesystems"]
    if not root.is_dir():
        raise RunnerError(f"{root} is not a folder. Create or mount it, or correct target.path.")

    def describe() -> Json:
        facts = _facts(root)
        if wanted and facts["filesystem"] not in wanted:
            raise RunnerError(
                f"{root} is on {facts['filesystem'] or 'an unknown file system'}, not {' or '.join(wanted)}, "
                "so fio would not reach the target. Mount the target there, or correct target.path."
            )
        return facts

    describe()
    return Connection(root, describe)


def filesystem_of(root: Path) -> str | None:
    filesystem: str | None = _facts(root)["filesystem"]
    return filesystem


def _facts(root: Path) -> Json:
    entry = mount_table.holding(root)
    if entry is None:
        return {"filesystem": _macos_filesystem(root) if sys.platform == "darwin" else None}
    if entry.filesystem in nfs.FILESYSTEMS:
        return {"filesystem": entry.filesystem, **nfs.facts(entry)}
    return {"filesystem": entry.filesystem, **(smb.facts(entry) if entry.filesystem in smb.FILESYSTEMS else {})}


def _macos_filesystem(root: Path) -> str | None:
    """Returns the type of a folder's file system on macOS, where mount prints `SOURCE on POINT (TYPE, ...)`."""
    listing = subprocess.run(["mount"], capture_output=True, text=True, check=False).stdout
    types = dict(re.findall(r"^.+? on (/.*) \((\w+)[,)]", listing, re.MULTILINE))
    real = Path(os.path.realpath(root))
    return next((types[str(path)] for path in (real, *real.parents) if str(path) in types), None)
