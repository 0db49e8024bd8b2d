"""Runs a study on the test storage with the real command, for the benchmarks that know the true answer."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from flipbench.core.formats.results import Result
from tests.doubles.storage import KnownStorage


def run_planted_study(study: dict[str, Any], storage: KnownStorage, folder: Path) -> Result:
    """Runs a study whose targets are folders of `storage`, and returns its result. All its state stays in `folder`."""
    (folder / "study.json").write_text(json.dumps(study))
    done = subprocess.run(
        [sys.executable, "-m", "flipbench", "run", "study.json", "--json"],
        cwd=folder,
        env=os.environ | storage.env | {"FLIPBENCH_HOME": str(folder / "home")},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{study} exited with {done.returncode}: {done.stderr}")
    return Result.model_validate_json(done.stdout)
