"""A copy of a bundle, in a folder on this machine."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.results.bundle import layout
from flipbench.results.bundle.bundles import claimed_folder
from flipbench.results.bundle.folder import Folder


def save_bundle(study_id: str, files: Iterator[tuple[str, bytes]], out: Path | None) -> Path:
    """Writes a bundle's files to a new folder, and returns the folder.

    The marker goes last, so a copy that broke off is never read as a study with fewer trials.
    """
    if (first := next(files, None)) is None:
        raise FlipbenchError(f"Study {study_id} has no files. See `flipbench status {study_id}`.")
    marker = {}
    with claimed_folder(out, Path(), study_id) as folder:
        for name, content in itertools.chain([first], files):
            if not (folder / name).resolve().is_relative_to(folder.resolve()):
                raise FlipbenchError(f"The bundle names a file outside itself, {units.shown(name)}. Do not use it.")
            if name == layout.MARKER:
                marker[name] = content
            else:
                Folder(folder).write({name: content})
        Folder(folder).write(marker)
    return folder


def check_folder(out: Path) -> None:
    """Raises BadInput now if a bundle could not be saved there later, and leaves no folder of its own."""
    existed = out.exists()
    with claimed_folder(out, Path(), f".check-{os.getpid()}") as folder:
        pass
    if not (existed and folder.samefile(out)):
        folder.rmdir()
