import json
import os
import shutil
import sys
import zipapp
from pathlib import Path

import pytest

import flipbench_runner
from flipbench_runner.mounts import Workspace, points


@pytest.fixture(scope="session")
def runner_pyz(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runner")
    package = shutil.copytree(Path(flipbench_runner.__file__).parent, folder / "source/flipbench_runner")
    shutil.copy(package / "__main__.py", folder / "source")
    zipapp.create_archive(folder / "source", folder / "runner.pyz", filter=lambda path: path.suffix == ".py")
    return folder / "runner.pyz"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """A study on this client, with its mount point under the test's folder."""
    (tmp_path / "work").mkdir()
    monkeypatch.setattr(points, "_PARENT", tmp_path)
    return Workspace("s1", tmp_path / "work", {})


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Puts stand-ins first on PATH. `add(name, python)` defines one; `calls(name)` gives its arguments so far."""

    class Programs:
        folder = tmp_path / "bin"

        def add(self, name, python=""):
            log = f"print(json.dumps(sys.argv[1:]), file=open({str(self.folder / name)!r} + '.calls', 'a'), flush=True)"
            (self.folder / name).write_text(f"#!{sys.executable} -S\nimport json, os, sys\n{log}\n{python}\n")
            (self.folder / name).chmod(0o755)

        def calls(self, name):
            log = self.folder / f"{name}.calls"
            return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    Programs.folder.mkdir()
    monkeypatch.setenv("PATH", f"{Programs.folder}:{os.environ['PATH']}")
    return Programs()
