"""Mountpoint, with a stand-in for mount-s3 that follows its source. `tests/platforms` has real mounts."""

import json
import os
import signal
import threading

import pytest

from flipbench.core.formats.tasks import BucketMount, Task, TrialOrder
from flipbench_runner import RunnerError, fio, mounts
from flipbench_runner.mounts import mount_table, mountpoint, points
from flipbench_runner.task import run_task

MOUNT = BucketMount(bucket="b-1", prefix="data/s1/", region="us-east-1", owner="123456789012")
# Its daemon lives until the mount leaves the table. `umount` puts the files aside, and drops empty folders as S3 does.
MOUNT_S3 = """
import argparse, time
parser = argparse.ArgumentParser(allow_abbrev=False)
for name in "bucket point --prefix --region --expected-bucket-owner --cache --metadata-ttl".split():
    parser.add_argument(name)
for name in "max-threads maximum-throughput-gbps read-part-size write-part-size max-cache-size".split():
    parser.add_argument("--" + name, type=int)
parser.add_argument("--allow-delete", action="store_true")
parser.add_argument("--version", action="version", version="mount-s3 1.22.0")
flags, table = parser.parse_args(), os.environ["TABLE"]
assert flags.prefix.endswith("/") and (flags.cache or not flags.max_cache_size) and not os.listdir(flags.point)
if flags.cache:
    os.mkdir(flags.cache + "/mountpoint-cache")
if os.path.exists(table + ".keys"):
    os.replace(table + ".keys", flags.point)
with open(table, "w") as file:
    file.write(f"mountpoint-s3 {flags.point} fuse rw 0 0\\n")
if not os.fork():
    while os.path.getsize(table):
        time.sleep(0.01)
"""
UMOUNT = """
for folder, _, _ in os.walk(sys.argv[-1], topdown=False):
    if not os.listdir(folder):
        os.rmdir(folder)
if os.path.exists(sys.argv[-1]):
    os.replace(sys.argv[-1], os.environ["TABLE"] + ".keys")
open(os.environ["TABLE"], "w").close()
"""
WRITE = "[global]\nrw=write\nsize=4k\n[job0]\nfilename=fresh.0.0\n"


@pytest.fixture
def run(workspace, programs, tmp_path, monkeypatch):
    """Runs a task of so many small writes, and returns its report."""
    (table := tmp_path / "mounts").touch()
    monkeypatch.setattr(mount_table, "PROC_MOUNTS", table)
    monkeypatch.setenv("TABLE", str(table))
    programs.add("mount-s3", MOUNT_S3)
    programs.add("umount", UMOUNT)
    # The daemon is known by its program's name, which must come first or after one interpreter.
    script = programs.folder / "mount-s3"
    script.write_text(script.read_text().replace(" -S\n", "\n", 1))

    def run(settings, trials=0, action="run"):
        keys = {"study": "s1", "name": "t", "sequence": 1, "action": action, "timeout_seconds": 60}
        timing = {"seed": 1, "ramp_seconds": 0, "pause_seconds": 0, "timeout_seconds": 60}
        orders = [TrialOrder(name=f"trial-{number}", job=WRITE, **timing) for number in range(trials)]
        task = Task(mounts={"i-1": [MOUNT]}, settings=settings, trials=orders, **keys).model_dump()
        run_task(task, "i-1", workspace.work, threading.Event(), {})
        return json.loads((workspace.work / "t/report.json").read_text())

    yield run
    table.write_text("")


def times_mounted(programs):
    return sum("--version" not in str(call) for call in programs.calls("mount-s3"))


def test_each_setting_is_read_back_from_the_daemon(run):
    values = {"max_threads": 4, "throughput_gbps": 5, "read_part_size": 2**24, "write_part_size": 2**25}
    settings = {f"mountpoint.{k}": v for k, v in (values | {"cache": 2**26, "metadata_ttl": 30}).items()}
    assert settings.items() <= run(settings)["after"].items()
    usual = {name: value for name, value in run({})["after"].items() if name in settings}
    assert usual == {"mountpoint.cache": "off", "mountpoint.metadata_ttl": "minimal"}


def test_mountpoints_version_is_reported(run):
    assert run({})["after"]["mountpoint_version"] == "1.22.0"


def test_a_daemon_with_other_flags_than_were_asked_for_is_reported_as_it_is(run, programs):
    (programs.folder / "real").mkdir()
    real = (programs.folder / "mount-s3").rename(programs.folder / "real/mount-s3")
    programs.add("mount-s3", f"os.execv({str(real)!r}, [w.replace('threads=4', 'threads=2') for w in sys.argv])")
    assert run({"mountpoint.max_threads": 4})["before"]["mountpoint.max_threads"] == 2


@pytest.mark.parametrize(("settings", "mounted"), [({}, 2), ({"mountpoint.cache": 2**20}, 4)])
def test_a_folder_without_data_outlives_its_mount_and_no_trial_meets_anothers_cache(run, programs, settings, mounted):
    run(settings)
    assert (run(settings, trials=2).get("error"), times_mounted(programs)) == (None, mounted)


@pytest.mark.parametrize("is_lost", [True, False])
def test_a_trial_whose_objects_are_shorter_than_what_fio_wrote_has_lost_writes(run, workspace, monkeypatch, is_lost):
    real = fio.Fio.run

    def lose_the_upload(self, name, job, seed, folder, **keys):
        report = real(self, name, job, seed, folder, **keys)
        os.truncate(folder / "fresh.0.0", 0 if is_lost else 4096)
        return report

    monkeypatch.setattr(fio.Fio, "run", lose_the_upload)
    run({}, trials=1)
    error = json.loads((workspace.work / "t/trial-0.run.json").read_text())["write_back_error"]
    assert error == ("an upload failed: the files have 0 of 4,096 bytes" if is_lost else None)


def test_a_mount_whose_daemon_has_died_is_not_measured(run, workspace):
    connection = mounts.connect(MOUNT.model_dump(), {}, workspace)
    (pid,) = mountpoint._daemons(workspace)
    os.kill(pid, signal.SIGKILL)
    while mountpoint._daemons(workspace):
        pass
    with pytest.raises(RunnerError, match="no longer serves"):
        connection.describe()


def test_a_cache_that_the_disk_has_no_room_for_is_refused(run):
    assert "has room for a cache of" in run({"mountpoint.cache": 2**50})["error"]


def test_removal_ends_the_daemon_and_deletes_its_cache_without_mounting_again(run, programs, workspace):
    run({"mountpoint.cache": 2**20})
    assert run({}, action="remove")["not_restored"] == []
    assert (times_mounted(programs), mountpoint._daemons(workspace)) == (1, {})
    assert not (points.point_of(workspace).exists() or (workspace.work / "mountpoint").exists())
