"""Bundles as folders on this machine."""

import os
from pathlib import Path

from flipbench.core.errors import BadInput
from flipbench.results.bundle import layout
from flipbench.results.bundle.folder import Folder
from flipbench.results.bundle.layout import Bundle


def open_bundle(path: Path) -> Bundle:
    """Opens a bundle. `path` is its folder, or one of the documents at its top."""
    folder = Path(os.path.abspath(path.parent if path.is_file() else path))
    bundle = Bundle(Folder(folder), str(folder))
    bundle.check()
    return bundle


def choose_folder(out: Path | None, usual: Path, study_id: str) -> Path:
    """Makes the folder for a new bundle: `out` itself if it is new or empty, else one inside it."""
    folder = Path(os.path.abspath(out or usual / study_id))
    if (folder / layout.MARKER).exists():
        raise BadInput("--out", f"{folder} already holds a bundle. Choose another folder, or delete that one.")
    try:
        if folder.is_dir() and any(folder.iterdir()):
            folder /= study_id
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput("--out", f"Could not make {folder}: {error.strerror}. Choose another folder.") from None
    if not os.access(folder, os.W_OK):
        raise BadInput("--out", f"{folder} is not writable. Choose another folder.")
    return folder
