"""Where local state lives."""

import contextlib
import os
from pathlib import Path

import platformdirs

_FOLDERS = ("locks", "bundles", "work")
_OWN = (*_FOLDERS, "secrets", "state.sqlite", "state.sqlite-journal")


def home_folder() -> Path:
    chosen = os.environ.get("FLIPBENCH_HOME") or platformdirs.user_data_dir("flipbench", appauthor=False)
    return Path(chosen).expanduser().absolute()


def make_home(home: Path) -> None:
    """Creates the home, and closes it to other users: the index and the bundles hold each hook's commands.

    A folder that holds other things too is left as open as it is, and only flipbench's own parts are closed.
    """
    home.mkdir(0o700, parents=True, exist_ok=True)
    for name in _FOLDERS:
        (home / name).mkdir(0o700, exist_ok=True)
    # SQLite would create it readable by all. Its journal takes the same mode.
    if not (home / "state.sqlite").exists():
        (home / "state.sqlite").touch(0o600)
    names = os.listdir(home)
    paths = [home / name for name in names if name in _OWN]
    for path in [*paths, home] if len(paths) == len(names) else paths:
        # Some file systems have no modes.
        with contextlib.suppress(OSError):
            if (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o7700)
