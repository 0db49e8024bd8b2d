"""The manual's hook for `noatime`, on a real mount."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from flipbench.core.study.document import read_document
from flipbench.workflow.engines.local.mounting import may_mount

pytestmark = [pytest.mark.system, pytest.mark.skipif(sys.platform != "linux" or not may_mount(), reason="needs root")]
MANUAL = Path(__file__).parents[4] / "docs" / "local-mounts.md"


@pytest.fixture
def study(data):
    """The manual's study, on a tmpfs that is mounted with `relatime`."""
    [text] = re.findall(r"```yaml\n(name: atime\n.*?)```", MANUAL.read_text(), re.S)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m,nosuid,nodev,relatime", "test", data], check=True)
    yield read_document(text.replace("/mnt/data", str(data)).encode()).data
    subprocess.run(["umount", data], check=True)


def options(folder):
    return subprocess.run(["findmnt", "-no", "OPTIONS", folder], capture_output=True, text=True, check=True).stdout


def behaviour(folder):
    """Names the option by what reading does: to an old access time, and to a recent one."""
    file, changed = folder / "file", []
    file.write_text("text")
    for seconds in (-10 * 86400, 3600):
        os.utime(file, (accessed := int(file.stat().st_mtime) + seconds, file.stat().st_mtime))
        file.read_text()
        changed.append(file.stat().st_atime != accessed)
    return {(False, False): "noatime", (True, False): "relatime", (True, True): "strictatime"}[tuple(changed)]


def test_the_hook_goes_from_each_option_to_each_other_and_keeps_the_rest(study, data):
    hook, before = study["hooks"]["atime"], options(data)
    for value in ("noatime", "relatime", "strictatime", "noatime", "strictatime", "relatime"):
        subprocess.run(hook["set"], shell=True, check=True, env=os.environ | {"FLIPBENCH_VALUE": value})
        read = subprocess.run(hook["get"], shell=True, check=True, capture_output=True, text=True).stdout
        assert (read.strip(), behaviour(data)) == (value, value)
    assert options(data) == before


def test_the_study_runs_and_leaves_the_mount_as_it_was(study, data, flipbench, tmp_path):
    before = options(data)
    short = {"trial": {"runtime": "100ms", "ramp": "0s"}, "stop": {"rounds": 2}}
    (tmp_path / "study.json").write_text(json.dumps(study | short))
    result = json.loads(flipbench("run", "study.json", "--json").stdout)
    assert (result["status"], [each["trials"] for each in result["measurements"]]) == ("completed", [2, 2])
    assert (options(data), os.listdir(data)) == (before, [])
