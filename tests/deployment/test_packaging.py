import importlib.util
import os
import subprocess
import sys
import zipfile

import pytest

from flipbench.deployment import packaging
from tests.cloud_template import ROOT

_ARM_64 = 183  # e_machine, in an ELF header


def test_the_runner_starts_by_itself_and_is_the_same_each_time(tmp_path):
    first, second = tmp_path / "runner.pyz", tmp_path / "again.pyz"
    packaging.build_runner(first)
    packaging.build_runner(second)
    assert first.read_bytes() == second.read_bytes()
    assert not [name for name in zipfile.ZipFile(first).namelist() if name.endswith(".pyc")]
    # -S leaves out the installed copy.
    done = subprocess.run(
        [sys.executable, "-IS", first, "--packages", "missing.json"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "missing.json" in done.stderr


@pytest.mark.slow
@pytest.mark.system
def test_the_functions_package_is_locked_for_arm_and_small_enough(tmp_path, monkeypatch):
    if not (ROOT / ".tools/lambda-packages.lock").exists():
        pytest.skip("uv's cache lacks the Arm wheels: run scripts/system-tools/lambda-packages")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setattr(packaging, "compile_bytecode", lambda folder: None)
    (tmp_path / "stale.py").touch()
    packaging.build_functions(tmp_path)

    assert not (tmp_path / "stale.py").exists()
    for name in ("functions/step.py", "flipbench/results/report/templates", "flipbench_runner/task.py", "vl_convert"):
        assert (tmp_path / name).exists()
    lock = (ROOT / "requirements.lock").read_text().splitlines()
    installed = {path.stem.replace("-", "==").replace("_", "-") for path in tmp_path.glob("*.dist-info")}
    assert installed <= {line.split()[0] for line in lock}
    unwanted = ("aws-cdk", "awscrt", "flask", "werkzeug", "moto", "scipy", "uv")
    assert not [name for name in installed if name.startswith(unwanted)]
    assert {path.read_bytes()[18] for path in tmp_path.rglob("*.so")} == {_ARM_64}
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 0.8 * packaging.MAX_UNZIPPED_BYTES


def test_the_zip_is_readable_by_lambdas_user_and_the_same_each_time(tmp_path, data):
    (data / "module.py").touch(0o600)
    packaging.zip_functions(data, tmp_path / "first.zip")
    os.utime(data / "module.py", (1e9, 1e9))
    packaging.zip_functions(data, tmp_path / "again.zip")
    assert (tmp_path / "first.zip").read_bytes() == (tmp_path / "again.zip").read_bytes()
    assert [entry.external_attr >> 16 for entry in zipfile.ZipFile(tmp_path / "first.zip").infolist()] == [0o100644]


def test_bytecode_stays_good_when_the_files_lose_their_times(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setattr(packaging, "LAMBDA_PYTHON", sys.executable)
    (tmp_path / "module.py").write_text("print('compiled')")
    packaging.compile_bytecode(tmp_path)
    assert os.path.exists(importlib.util.cache_from_source(tmp_path / "module.py"))
    (tmp_path / "module.py").write_text("print('read from source')")
    assert subprocess.check_output([sys.executable, "-c", "import module"], cwd=tmp_path) == b"compiled\n"


def test_without_lambdas_python_it_warns_and_goes_on(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setattr(packaging, "LAMBDA_PYTHON", "3.99")
    packaging.compile_bytecode(tmp_path)
    assert "Put python3.99 on PATH" in capsys.readouterr().err
