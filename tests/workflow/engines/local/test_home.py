"""A home folder that cannot be used."""

import os
import subprocess
import sys

import pytest

from flipbench.workflow.engines.local.engine import Engine


@pytest.mark.parametrize("kept_bytes", [0, 4096], ids=["all of it", "all but the first page"])
def test_a_corrupt_index_is_named_as_such_and_left_as_it_is(flipbench, home, kept_bytes):
    Engine().table.keep_room()
    whole = (home / "state.sqlite").read_bytes()
    damaged = whole[:kept_bytes].ljust(len(whole), b"x")
    (home / "state.sqlite").write_bytes(damaged)
    done = flipbench("list")
    assert done.returncode
    assert "The file is damaged" in done.stderr
    assert "flipbench reindex" in done.stderr
    assert (home / "state.sqlite").read_bytes() == damaged


@pytest.mark.parametrize("used_before", [False, True])
def test_a_read_only_home_is_named_as_such(study_file, home, used_before):
    (home / "locks").mkdir(parents=True)
    if used_before:
        Engine().table.keep_room()
    for path in [home, *home.rglob("*")]:
        path.chmod(path.stat().st_mode & 0o555)
    command = [sys.executable, "-m", "flipbench", "run", study_file()]
    if os.geteuid() == 0:
        command = ["setpriv", "--bounding-set=-dac_override", *command]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode
    assert "writable" in done.stderr
    assert "FLIPBENCH_HOME" in done.stderr
    assert "Make room" not in done.stderr
