"""The installed wheel, on an implementation of AWS that we did not write. The steps are in emulator/first_day.py."""

import shutil
import subprocess
import sys

import pytest

from tests.cloud_template import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.system]
# Nothing inside can reach a network, and every process ends with the first.
_ISOLATED = ["unshare", "--net", "--mount-proc", "--pid", "--fork", "--kill-child"]


def test_the_wheel_deploys_runs_a_study_updates_and_destroys(tmp_path):
    if not ((ROOT / ".tools/ministack").exists() and (ROOT / ".tools/lambda-packages.lock").exists()):
        pytest.skip("Run scripts/system-tools/ministack and scripts/system-tools/lambda-packages")
    if not shutil.which("unshare") or subprocess.run([*_ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("Making namespaces needs Linux and root")
    command = [*_ISOLATED, sys.executable, "-u", "-m", "tests.deployment.emulator.first_day", tmp_path]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=550)
    # They are a gigabyte of unpacked functions.
    shutil.rmtree(tmp_path / "tmp", ignore_errors=True)
    assert done.stdout.endswith("All passed.\n"), f"{done.stdout}\nministack's log is in {tmp_path}."
