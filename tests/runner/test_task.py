import errno
import json
import os
import subprocess
import threading
import time

import pytest

from flipbench.core.fio.jobs import render
from flipbench.core.formats.tasks import ClientReport, DirectoryMount, DiskMount, NfsMount, Preparation, TrialReport
from flipbench.core.measure.trial import summarize_trial
from flipbench_runner import RunnerError, files, fio, mounts, write_back
from flipbench_runner.mounts import mount_table
from flipbench_runner.task import run_task, seconds_to_start
from tests.runner.orders import task, trial

POOL = Preparation(name="p", job="[global]\n[p]\nfilename=p.0\nrw=write\nsize=64k\n", files={"p.0": 65536})


@pytest.fixture
def run(workspace):
    def run(order):
        run_task(order, "i-1", workspace.work, threading.Event(), {})
        return ClientReport.model_validate_json((workspace.work / order["name"] / "report.json").read_text())

    return run


def trial_report(workspace, number):
    return TrialReport.model_validate_json((workspace.work / f"task-1/trial-{number:03}.run.json").read_text())


def test_a_stalled_trial_is_ended_and_marked_and_the_next_one_runs(run, workspace, data):
    assert run(task(data, trials=[trial(0, "100s", timeout_seconds=0.3), trial(1)])).status == "finished"
    assert [trial_report(workspace, n).timed_out for n in (0, 1)] == [True, False]
    assert trial_report(workspace, 1).exit_code == 0


def test_an_fio_error_is_kept_with_its_trial_and_the_next_one_runs(run, workspace, data):
    assert run(task(data, trials=[trial(0, job="bs=nonsense\n"), trial(1)])).status == "finished"
    assert trial_report(workspace, 0).exit_code == 1
    assert "nonsense" in trial_report(workspace, 0).stderr
    assert trial_report(workspace, 1).exit_code == 0


def failure_of(workspace, number):
    runs = [(trial_report(workspace, number), (workspace.work / f"task-1/trial-{number:03}.json").read_text())]
    return summarize_trial("t", "w", "a", 1, None, runs).failure


@pytest.mark.parametrize(("code", "fails"), [(errno.EIO, True), (errno.EDQUOT, True), (errno.EINVAL, False)])
def test_writes_that_cannot_be_synced_afterwards_fail_their_trial(run, workspace, data, monkeypatch, code, fails):
    def fail(descriptor):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fail)
    assert run(task(data, trials=[trial(0, writes=["fresh.*"]), trial(1)])).status == "finished"
    assert (os.strerror(code) in str(failure_of(workspace, 0)), failure_of(workspace, 1)) == (fails, None)


@pytest.mark.parametrize("option", ["end_fsync", "fsync_on_close", "fsync", "fdatasync"])
@pytest.mark.parametrize("fails_during_trial", [True, False])
def test_a_failed_write_back_that_a_queued_sync_took_fails_its_trial(
    run, workspace, data, monkeypatch, option, fails_during_trial
):
    """Linux tells each descriptor of an error once. An error from before the trial is not the trial's."""

    def syncfs(descriptor):
        return errno.ENOSPC * (bool(list(data.rglob("fresh.0"))) == fails_during_trial)

    monkeypatch.setattr(write_back, "_syncfs", syncfs)
    jobs = [f"ioengine={engine}\n{option}=1\n" for engine in ("posixaio", "psync")]
    run(task(data, trials=[trial(number, job=job, writes=["fresh.*"]) for number, job in enumerate(jobs)]))
    assert ("No space left" in str(failure_of(workspace, 0)), failure_of(workspace, 1)) == (fails_during_trial, None)


@pytest.mark.parametrize(("filesystem", "fails"), [("nfs4", True), ("cifs", True), ("lustre", True), ("ext4", False)])
def test_a_failed_write_back_is_looked_for_where_closing_a_file_can_take_its_error(
    data, monkeypatch, filesystem, fails
):
    monkeypatch.setattr(write_back, "_syncfs", lambda descriptor: errno.EDQUOT)
    with write_back.checked(data, trial(writes=["fresh.*"]).model_dump(), filesystem) as errors:
        pass
    assert errors == [os.strerror(errno.EDQUOT)] * fails


def test_a_queued_sync_that_works_fails_nothing(run, workspace, data):
    run(task(data, trials=[trial(job="ioengine=posixaio\nend_fsync=1\n", writes=["fresh.*"])]))
    assert failure_of(workspace, 0) is None


def test_a_trial_does_not_start_before_the_agreed_time(run, workspace, data):
    agreed = time.time() + 0.5
    report = run(task(data, trials=[trial(start_at=agreed)]))
    assert trial_report(workspace, 0).started_at >= agreed - 0.01
    assert len(trial_report(workspace, 0).load.cpu_busy_shares) in (0, report.machine["cpus"])


def test_a_trial_that_missed_its_minute_takes_a_later_one(run, workspace, data):
    missed = time.time() - 119.5
    run(task(data, trials=[trial(start_at=missed, may_start_minutes_later=True)]))
    assert trial_report(workspace, 0).started_at >= missed + 120 - 0.01


@pytest.mark.parametrize(("late", "may_wait", "seconds"), [(2, True, 0), (4, True, 56), (62, True, 0), (4, False, 0)])
def test_a_trial_starts_at_once_if_it_is_barely_late_or_has_other_clients_to_join(late, may_wait, seconds):
    assert seconds_to_start({"start_at": 1000, "may_start_minutes_later": may_wait}, 1000 + late) == seconds


@pytest.mark.parametrize("logged", ["ramp", "job"])
def test_a_ramp_job_is_left_out_of_the_throughput_per_second(run, workspace, data, logged):
    """One of the two logs every I/O, and the other none."""
    job = {"filename": "fresh.0", "rw": "write", "size": "64k", "log_avg_msec": 0}
    ramp, measured = (job | {"disable_bw_measurement": int(name != logged)} for name in ("ramp", "job"))
    run(task(data, trials=[trial().model_copy(update={"job": render([measured], ramps=[ramp])})]))
    report = trial_report(workspace, 0)
    assert (report.exit_code, any(report.bytes_per_second)) == (0, logged == "job")


def test_no_trial_reads_a_prepared_file_that_has_shrunk(run, workspace, data):
    assert run(task(data, preparations=[POOL], trials=[])).status == "finished"
    os.truncate(data / "flipbench-s1/client-0/p.0", 4096)
    assert "have gone" in run(task(data, 2, preparations=[POOL])).error
    assert os.listdir(workspace.work / "task-2") == ["report.json"]


def test_nothing_is_written_where_the_path_is_on_the_wrong_file_system(run, data):
    report = run(task(DirectoryMount(path=str(data), filesystems=["nfs", "nfs4"])))
    assert "not nfs or nfs4, so fio would not reach the target" in report.error
    assert os.listdir(data) == []


def test_removal_takes_only_the_studys_folder_and_goes_on_past_a_mount_that_fails(run, data):
    (data / "theirs").touch()
    run(task(data, trials=[]))
    order = task(data / "gone", 2, action="remove")
    order["mounts"]["i-1"] += task(data)["mounts"]["i-1"]
    report = run(order)
    assert os.listdir(data) == ["theirs"]
    assert ["gone is not a folder" in words for words in report.left] == [True]
    assert report.wrote_files


@pytest.mark.parametrize("place", ["client-0/command/cache", "client-0/cache", "cache"])
def test_removal_never_enters_a_mount_in_the_studys_folder(run, data, tmp_path, monkeypatch, place):
    order = task(data, action="remove")
    (point := files.study_folder(data, order["study"]) / place).mkdir(parents=True)
    (point / "theirs").touch()
    (tmp_path / "mounts").write_text(f"/dev/a {point} ext4 rw\n")
    monkeypatch.setattr(mount_table, "PROC_MOUNTS", tmp_path / "mounts")

    report = run(order)

    assert (point / "theirs").exists()
    assert [f"mounted on {point}" in words for words in report.left] == [True]


def test_removal_does_not_format_a_disk_that_was_never_used(run, monkeypatch):
    monkeypatch.setattr(mounts, "connect", lambda *arguments: pytest.fail("It connected."))
    report = run(task(DiskMount(volume_ids=["vol-1"], filesystem="xfs"), action="remove"))
    assert (report.status, report.left, report.wrote_files) == ("finished", [], False)


@pytest.mark.parametrize("allows_sys", [True, False])
def test_files_written_under_sys_are_removed_although_kerberos_is_refused(run, data, monkeypatch, allows_sys):
    def connect(mount, settings, workspace):
        if settings.get("nfs.sec") != "sys":
            raise RunnerError("The KDC refused the login.")
        if not allows_sys:
            raise RunnerError("Access denied.")
        return mounts.Connection(data, dict)

    monkeypatch.setattr(mounts, "connect", connect)
    order = task(NfsMount(server="nas.example.com", export="/", kerberos_secret="flipbench/kerberos"), action="remove")
    (folder := files.study_folder(data, order["study"])).mkdir()
    left = run(order).left
    assert (left, folder.exists()) == (([], False) if allows_sys else (["The KDC refused the login."], True))


def test_a_fault_in_the_runner_itself_still_gives_a_report(run, data):
    assert "KeyError: 'timeout_seconds'" in run(json.loads(json.dumps(task(data)).replace("timeout_s", "s"))).error


def test_a_process_that_has_inherited_an_old_fios_id_is_left_alone(workspace):
    with subprocess.Popen(["sleep", "60"]) as stranger:
        (workspace.work / "fio.pid").write_text(f"{stranger.pid}\n{workspace.work}/task-1/trial-000.fio")
        fio.end_orphan(workspace.work)
        survived = stranger.poll() is None
        stranger.kill()
    assert survived
