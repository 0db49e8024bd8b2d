"""Lustre, with stand-ins for mount and lfs that follow their manuals. Debian has no Lustre."""

import json
import threading

import pytest

from flipbench.core.formats.tasks import LustreMount, Task
from flipbench_runner import needs
from flipbench_runner.mounts import lustre, mount_table, points
from flipbench_runner.task import run_task

MOUNT = LustreMount(server="fs-1.fsx.invalid", name="abcd1234")
# It has two storage targets. `data_version` frees the share of a file's blocks that KEPT does not keep.
LFS = """
import subprocess
verb, *options, path = sys.argv[1:]
state = os.environ["LAYOUT"]
if verb == "setstripe":
    assert os.path.isdir(path)
    json.dump({} if options == ["--delete"] else dict(option.split("=") for option in options), open(state, "w"))
elif verb == "getstripe":
    layout = {"--stripe-count": 1, "--stripe-size": 1048576} | json.load(open(state))
    layout["--stripe-count"] = 2 if layout["--stripe-count"] == "-1" else min(int(layout["--stripe-count"]), 2)
    assert os.path.isfile(path)
    print(layout[options[0]])
else:
    assert (verb, options) == ("data_version", ["-w"])
    size = os.path.getsize(path)
    os.truncate(path, round(float(os.environ["KEPT"]) * size))
    os.truncate(path, size)
"""


@pytest.fixture
def run(workspace, programs, tmp_path, monkeypatch):
    """Runs a task that prepares no files, and returns its report."""
    (table := tmp_path / "mounts").touch()
    monkeypatch.setattr(mount_table, "PROC_MOUNTS", table)
    monkeypatch.setattr(lustre.time, "sleep", lambda seconds: None)
    monkeypatch.setenv("LAYOUT", str(tmp_path / "layout"))
    line = "f'10.0.0.1@tcp:/abcd1234 {sys.argv[-1]} lustre rw,{sys.argv[4]} 0 0\\n'"
    programs.add("mount", f"open({str(table)!r}, 'a').write({line})")
    programs.add("umount", f"import shutil; open({str(table)!r}, 'w'); shutil.rmtree(sys.argv[-1])")
    programs.add("lfs", LFS)

    def run(settings, kept=1):
        monkeypatch.setenv("KEPT", str(kept))
        keys = {"study": "s1", "name": "t", "sequence": 1, "action": "run", "timeout_seconds": 60}
        task = Task(mounts={"i-1": [MOUNT]}, settings=settings, **keys).model_dump()
        run_task(task, "i-1", workspace.work, threading.Event(), {})
        return json.loads((workspace.work / "t/report.json").read_text())

    return run


def test_it_is_mounted_as_aws_says_and_leaves_no_probe(run, programs, workspace):
    assert run({})["after"]["filesystem"] == "lustre"
    point = points.point_of(workspace)
    source = "fs-1.fsx.invalid@tcp:/abcd1234"
    assert programs.calls("mount") == [["-t", "lustre", "-o", "nosuid,nodev,flock", "--", source, str(point)]]
    assert list(point.glob("*/client-0/*")) == []
    assert set(needs.mount_programs(MOUNT.model_dump()).values()) == {"lustre-client"}


def test_another_kind_of_lock_takes_the_place_of_flock(run):
    assert (
        run({"mount.options": "localflock,noatime"})["before"]["mount_options"] == "rw,nosuid,nodev,localflock,noatime"
    )


def test_the_striping_that_a_new_file_got_is_reported_and_not_what_was_asked(run):
    report = run({"lustre.stripe_count": 8, "lustre.stripe_size": 4194304})
    assert (report["before"]["lustre.stripe_count"], report["after"]["lustre.stripe_size"]) == (2, 4194304)


def test_an_arm_without_striping_takes_the_last_arms_away_and_a_size_alone_uses_every_target(run, programs):
    run({"lustre.stripe_size": 65536})
    run({})
    assert [call[1:-1] for call in programs.calls("lfs") if call[0] == "setstripe"] == [
        ["--stripe-size=65536", "--stripe-count=-1"],
        ["--delete"],
    ]


@pytest.mark.parametrize(("kept", "found"), [(1, "none"), (0.55, "lz4"), (0, None)])
def test_compression_shows_in_the_space_of_a_file_whose_blocks_have_been_counted(run, kept, found):
    assert run({}, kept)["before"]["lustre.compression"] == found


def test_a_kernel_without_lustre_is_named(run, programs):
    programs.add("mount", "sys.exit('mount.lustre: No such device. Are the lustre modules loaded?')")
    assert "kernel has a Lustre module" in run({})["error"]
