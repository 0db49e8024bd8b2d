"""Bundles as folders on this machine."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from flipbench.core.errors import BadInput
from flipbench.results.bundle import layout
from flipbench.results.bundle.folder import Folder
from flipbench.results.bundle.layout import Bundle

_CLAIM = ".claim.partial"


def open_bundle(path: Path) -> Bundle:
    """Opens a bundle. `path` is its folder, or one of the documents at its top."""
    folder = Path(os.path.abspath(path.parent if path.is_file() else path))
    bundle = Bundle(Folder(folder), str(folder))
    bundle.check()
    return bundle


@contextlib.contextmanager
def claimed_folder(out: Path | None, usual: Path, study_id: str) -> Iterator[Path]:
    """Makes the folder for a new bundle: `out` itself if it is new or empty, else one inside it.

    No other command can take it until the block ends, by when the bundle's first files must be there.
    """
    folder = Path(os.path.abspath(out or usual / study_id))
    with contextlib.ExitStack() as claim:
        try:
            names = os.listdir(folder) if folder.is_dir() else []
            _refuse_if_taken(folder)
            if names and _CLAIM not in names:
                folder /= study_id
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK):
                raise BadInput("--out", f"{folder} is not writable. Choose another folder.")
            _claim(folder)
            claim.callback((folder / _CLAIM).unlink, missing_ok=True)
            if folder.name != study_id:
                # Another command may have come and gone since the first look.
                _refuse_if_taken(folder)
        except OSError as error:
            raise BadInput("--out", f"Could not make {folder}: {error.strerror}. Choose another folder.") from None
        yield folder


def _claim(folder: Path) -> None:
    try:
        (folder / _CLAIM).touch(0o600, exist_ok=False)
    except FileExistsError:
        fix = f"Choose another folder or, if that command was killed, delete {_CLAIM} there."
        raise BadInput("--out", f"Another command is writing a bundle in {folder}. {fix}") from None


def _refuse_if_taken(folder: Path) -> None:
    if (folder / layout.MARKER).exists():
        raise BadInput("--out", f"{folder} already holds a bundle. Choose another folder, or delete that one.")
