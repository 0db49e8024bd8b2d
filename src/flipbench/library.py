"""The two functions of the Python interface."""

import os
from pathlib import Path

from flipbench.core.formats.results import Result
from flipbench.loading.study_file import load_study
from flipbench.results.bundle.bundles import open_bundle
from flipbench.workflow.engines.local.engine import Engine


def run_study(study: str | os.PathLike[str], *, out: str | os.PathLike[str] | None = None) -> Result:
    """Runs a study file on this machine. Raises BadInput, having changed nothing, if it cannot start.

    A study that fails is a Result too: look at its `status`.
    """
    engine = Engine()
    with load_study(Path(study)) as loaded:
        study_id = engine.submit(loaded, Path(out) if out else None)
    return engine.run(study_id)


def read_result(bundle: str | os.PathLike[str]) -> Result:
    """Returns the result of the bundle in a folder. A word that only a later release knows is kept as text."""
    return open_bundle(Path(bundle)).result(keep_unknown_words=True)
