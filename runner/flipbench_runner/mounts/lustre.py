"""Lustre. Striping and compression are shown by what becomes of a file that this client writes."""

from __future__ import annotations

import os
import time
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import points, programs
from flipbench_runner.mounts.connection import Connection, Workspace

# Each setting's option of `lfs setstripe` and `lfs getstripe`.
_STRIPING = {"lustre.stripe_count": "--stripe-count", "lustre.stripe_size": "--stripe-size"}
_ALL_TARGETS = -1
_PROBE_BLOCKS, _PROBE_HALF_BYTES = 1024, 2048
_PROBE_TRIES = 4
# Half of the probe compresses away. Far less than half means that the server has not counted its blocks yet.
_COUNTED_SHARE, _COMPRESSED_SHARE = 0.4, 0.8


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    source, options = f"{mount['server']}@tcp:/{mount['name']}", points.further_options(settings)
    if not options.keys() & {"localflock", "noflock"}:
        options["flock"] = True
    try:
        points.mount(workspace, "lustre", source, options)
    except programs.ProgramFailed as error:
        raise RunnerError(
            f"Could not mount {source} ({error}). Check that the client's kernel has a Lustre module that suits the "
            "file system's version, and that TCP 988 and 1018 to 1023 are open both ways."
        ) from None
    folders: list[Path] = []

    def use_folder(folder: Path) -> None:
        _set_striping(folder, settings)
        folders.append(folder)

    connection = points.connection(workspace, ("lustre",), lambda entry: _probe(folders[-1], settings))
    connection.use_folder = use_folder
    return connection


def _set_striping(folder: Path, settings: Json) -> None:
    """Gives the folder the layout that its new files get. Without a setting, that is the file system's own."""
    wanted = {name: settings[name] for name in _STRIPING if name in settings}
    if not wanted:
        _lfs("setstripe", "--delete", str(folder))
        return
    # A stripe's size means nothing on one target.
    wanted.setdefault("lustre.stripe_count", _ALL_TARGETS)
    _lfs("setstripe", *(f"{_STRIPING[name]}={value}" for name, value in wanted.items()), str(folder))


def _probe(folder: Path, settings: Json) -> Json:
    """Writes a file, and returns how it was striped and whether it was compressed."""
    path = folder / "probe"
    try:
        with open(path, "wb") as file:
            for _ in range(_PROBE_BLOCKS):
                file.write(os.urandom(_PROBE_HALF_BYTES) + b"x" * _PROBE_HALF_BYTES)
            file.flush()
            os.fsync(file.fileno())
        facts: Json = {"lustre.compression": _compression(path)}
        for name in _STRIPING.keys() & settings.keys():
            printed = _lfs("getstripe", _STRIPING[name], str(path)).strip()
            facts[name] = int(printed) if printed.isdigit() else None
        return facts
    finally:
        path.unlink(missing_ok=True)


def _compression(path: Path) -> str | None:
    for attempt in range(_PROBE_TRIES):
        time.sleep(attempt)
        try:
            # This takes the client's lock on the file away, so that `stat` asks the server.
            programs.run("lfs", "data_version", "-w", str(path))
        except programs.ProgramFailed:
            return None
        status = path.stat()
        share = 512 * status.st_blocks / status.st_size
        if share >= _COUNTED_SHARE:
            return "lz4" if share < _COMPRESSED_SHARE else "none"
    return None


def _lfs(*arguments: str) -> str:
    try:
        return programs.run("lfs", *arguments)
    except programs.ProgramFailed as error:
        raise RunnerError(f"lfs {arguments[0]} failed ({error}). See `lfs df` on the client.") from None
