"""Deleting and reindexing the studies of this machine."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from flipbench.core.errors import BadInput, FlipbenchError, NotFound
from flipbench.core.state.records import ID_PATTERN
from flipbench.core.state.table import DamagedRow
from flipbench.results.bundle import layout
from flipbench.results.bundle.owner import bundle_of
from flipbench.workflow.deletion import delete_study
from flipbench.workflow.engines.local.engine import Engine


def delete_local_study(engine: Engine, study_id: str, force: bool = False) -> str | None:
    """Deletes a study. Returns where its bundle is, if the user had placed it and it was left."""
    folder = Path(os.path.abspath(engine.home / "bundles" / study_id))

    def remove_bundle() -> None:
        try:
            if folder.is_symlink():
                folder.unlink()
            elif folder.exists():
                # The marker goes first, so that what is left of it is never read as a study with fewer trials.
                (folder / layout.MARKER).unlink(missing_ok=True)
                shutil.rmtree(folder)
        except OSError as error:
            raise FlipbenchError(f"Could not remove {folder}: {error.strerror}. Fix that, and try again.") from None

    bundle_left = delete_study(engine.world(), study_id, str(folder), remove_bundle, force)
    shutil.rmtree(engine.home / "work" / study_id, ignore_errors=True)
    return bundle_left


def find_bundles(engine: Engine, names: Sequence[str]) -> list[str]:
    """Returns the bundles that the names lead to: ids, bundles, or folders of them. With none, those in the home."""
    if not names:
        return _bundles_below(engine.home / "bundles")
    found = []
    for name in names:
        path = Path(name)
        if re.fullmatch(ID_PATTERN, name) and not path.exists():
            path = _folder_of(engine, name)
        if not path.exists():
            raise BadInput(str(path), "There is no such bundle. Give its folder, or a folder of bundles.")
        bundles = _bundles_below(path.parent if path.is_file() else path)
        if not bundles:
            raise BadInput(name, f"There is no bundle here: no folder has a {layout.MARKER}. Check the path.")
        found += bundles
    return list(dict.fromkeys(found))


def _folder_of(engine: Engine, study_id: str) -> Path:
    try:
        record = engine.index.get(study_id)
    except (NotFound, DamagedRow):
        return engine.home / "bundles" / study_id
    # Reading it refuses a folder that has become another study's.
    bundle_of(engine.world(), record).files.read(layout.MARKER)
    return Path(record.bundle)


def _bundles_below(top: Path) -> list[str]:
    found = []
    for folder, subfolders, files in os.walk(os.path.abspath(top)):
        if layout.MARKER in files:
            found.append(folder)
            subfolders.clear()
    return sorted(found)
