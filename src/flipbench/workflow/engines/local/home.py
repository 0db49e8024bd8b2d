"""Where local state lives."""

import os
from pathlib import Path

import platformdirs


def home_folder() -> Path:
    chosen = os.environ.get("FLIPBENCH_HOME") or platformdirs.user_data_dir("flipbench", appauthor=False)
    return Path(chosen).expanduser().absolute()
