"""However a local study ends, the setting is put back and the files are gone."""

import contextlib
import dataclasses
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import flipbench as library
from flipbench.core.state.leases import Leases
from flipbench.loading.study_file import load_study
from flipbench.workflow.engines.local import fleets
from flipbench.workflow.engines.local.engine import Engine

LONG = {"trial": {"runtime": "10m", "ramp": "0s"}, "fio": {"rate_iops": 50}}


def until(condition):
    for _ in range(6000):
        if found := condition():
            return found
        time.sleep(0.05)
    raise AssertionError("it never happened")


def alive(pid):
    with contextlib.suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False


@pytest.fixture
def start(home):
    """Starts `flipbench run`, and ends it and its fio afterwards if the test did not."""
    processes, fios = [], []

    def trial_fio():
        for file in home.glob("work/*/fio.pid"):
            with contextlib.suppress(OSError):
                if "trial-" in (text := file.read_text()):
                    return int(text.split()[0])
        return None

    def run(study, wait=True):
        command = [sys.executable, "-m", "flipbench", "run", study, "--json"]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        fios.append(until(trial_fio) if wait else None)
        return processes[-1], fios[-1]

    yield run
    for process, fio in zip(processes, fios, strict=True):
        process.kill()
        process.communicate()
        if fio and alive(fio):
            os.kill(fio, signal.SIGKILL)


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "cancel"])
def test_an_interrupt_ends_fio_and_restores_without_waiting_for_the_trial(
    start, study_file, switch, data, flipbench, how
):
    process, fio = start(study_file(**switch.keys, **LONG))
    assert switch.value != "original"

    if how == "cancel":
        assert flipbench("cancel", Engine().index.open_ids()[0]).returncode == 0
    else:
        process.send_signal(getattr(signal, how))
    result = json.loads(process.communicate()[0])

    assert (process.returncode, result["status"], result["gate"]) == (130, "cancelled", "fail")
    assert [measurement["trials"] for measurement in result["measurements"]] == [0, 0]
    assert (switch.value, alive(fio), list(data.iterdir())) == ("original", False, [])
    assert Path(result["bundle"], "report.html").exists()


@pytest.mark.parametrize("command", ["cleanup", "list"])
def test_after_kill_9_the_next_command_ends_fio_and_restores(start, study_file, switch, data, flipbench, command):
    process, fio = start(study_file(**switch.keys, **LONG))
    process.kill()
    process.wait()
    assert (switch.value != "original", alive(fio)) == (True, True)

    assert flipbench(command).returncode == 0

    assert (switch.value, alive(fio), list(data.iterdir())) == ("original", False, [])
    (record,), _ = Engine().index.page(9)
    assert (record.status, record.closed, "killed" in record.cause) == ("failed", True, True)


def test_an_interrupt_before_the_first_change_changes_nothing(study_file, switch):
    switch.keys["hooks"]["mode"]["get"] = f"kill -INT {os.getpid()}; cat value"

    result = library.run_study(study_file(**switch.keys))

    assert (result.status, switch.log.read_text()) == ("cancelled", "")


def test_a_terminal_that_has_closed_does_not_cut_the_study_or_its_clean_up_short(study_file, switch, data):
    def draw(record):
        raise OSError(errno.EIO, "Input/output error")

    engine = Engine()
    with load_study(study_file(**switch.keys, stop={"rounds": 1})) as study:
        result = engine.run(engine.submit(study), draw)

    assert (result.status, switch.value, list(data.iterdir())) == ("completed", "original", [])


@pytest.fixture
def killed_while_removing(study_file, switch, monkeypatch):
    """A study whose process died just after it had begun to remove the files."""

    class Killed(BaseException):
        pass

    def run_task(task, *rest):
        if task["action"] == "run":
            real_task(task, *rest)

    def finished(machine, study, command):
        if command.task.startswith("remove"):
            raise Killed
        return real_finished(machine, study, command)

    real_task, real_finished = fleets.run_task, fleets.ThisMachine.finished
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(fleets, "run_task", run_task)
        patch.setattr(fleets.ThisMachine, "finished", finished)
        library.run_study(study_file(**switch.keys, stop={"rounds": 1}))


def test_a_removal_that_was_killed_is_begun_again(killed_while_removing, switch, data):
    assert list(data.iterdir())

    Engine().recover()

    assert (switch.value, list(data.iterdir())) == ("original", [])


def test_an_interrupt_while_cleaning_up_after_another_study_is_not_lost(killed_while_removing, switch, monkeypatch):
    monkeypatch.setattr(fleets.ThisMachine, "lost", lambda *_: signal.raise_signal(signal.SIGINT) or [])

    with pytest.raises(KeyboardInterrupt):
        Engine().recover()

    assert (switch.value, Engine().index.open_ids()) == ("original", [])


def test_clean_up_does_not_need_the_bundle(start, study_file, switch, data, flipbench, home):
    process, _ = start(study_file(**switch.keys, **LONG))
    process.kill()
    process.wait()
    shutil.rmtree(home / "bundles")

    flipbench("cleanup")

    assert (switch.value, list(data.iterdir()), Engine().index.open_ids()) == ("original", [], [])


def test_a_running_study_is_left_alone_and_a_second_one_queues_behind_it(start, study_file, switch, flipbench):
    first, fio = start(study_file(**switch.keys, **LONG))
    second, _ = start(study_file("second.json", **switch.keys, stop={"rounds": 1}), wait=False)
    until(lambda: any("Queued behind" in record.progress.activity for record in Engine().index.page(9)[0]))
    flipbench("cleanup")
    assert alive(fio)

    first.send_signal(signal.SIGINT)

    result = json.loads(second.communicate()[0])
    assert (result["status"], switch.value) == ("completed", "original")
    assert json.loads(Path(result["bundle"], "originals.json").read_text()) == [{"hook.mode": "original"}]


def test_a_failed_restore_holds_the_target_and_prints_a_fix_that_works(start, study_file, switch, flipbench):
    process, _ = start(study_file(**switch.keys, **LONG))
    switch.broken.touch()
    process.send_signal(signal.SIGINT)
    result = json.loads(process.communicate()[0])
    (finding,) = (finding for finding in result["findings"] if finding["code"] == "not-restored")
    assert (process.returncode, result["status"]) == (1, "failed")

    blocked = flipbench("run", study_file("second.json", **switch.keys), "--json")
    assert (blocked.returncode, "could not be restored" in blocked.stdout) == (1, True)
    assert flipbench("cleanup").returncode == 1

    switch.broken.unlink()
    subprocess.run(finding["remedy"].removeprefix("To put it back by hand: "), shell=True, check=True)
    assert switch.value == "original"
    assert flipbench("cleanup").returncode == 0
    assert not Leases(Engine().table).involves(result["id"])


def test_the_deadline_ends_a_study_and_keeps_the_trials_that_finished(study_file, switch, data, home, monkeypatch):
    began, real_world, long_began = time.time(), Engine.world, []

    def now():
        """Stands still until the long trial has begun, and is then at the deadline."""
        long_began.extend(home.glob("work/*/00002/trial-001.fio"))
        return began + bool(long_began)

    monkeypatch.setattr(Engine, "world", lambda *own: dataclasses.replace(real_world(*own), now=now))
    workloads = [{"name": "short", "size": "1m"}, {"name": "long", "size": "1m", "runtime": "10m", "rate_iops": 50}]
    result = library.run_study(study_file(**switch.keys, seed=1, workloads=workloads, stop={"max_time": "1s"}))

    assert (result.status, switch.value, list(data.iterdir())) == ("failed", "original", [])
    assert "stop.max_time" in result.cause
    summary = json.loads(Path(result.bundle, "summaries/00002.json").read_text())
    assert ([trial["workload"] for trial in summary["trials"]], summary["abandoned"]) == (["short"], result.cause)


@pytest.fixture
def small_disk(tmp_path):
    image, disk = tmp_path / "image", tmp_path / "disk"
    disk.mkdir()
    with image.open("wb") as file:
        file.truncate(16 << 20)
    commands = f"mkfs.ext4 -q -m 0 {image} && mount -o loop,nodelalloc {image} {disk}"
    if subprocess.run(commands, shell=True, capture_output=True).returncode:
        pytest.skip("a loop mount needs root")
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.mark.system
@pytest.mark.parametrize("state_there_too", [False, True])
def test_a_disk_that_fills_gives_a_clear_message_and_spoils_nothing(
    flipbench, study_file, switch, small_disk, data, state_there_too
):
    env = {"FLIPBENCH_HOME": str(small_disk / "home")} if state_there_too else {}
    assert flipbench("run", study_file(stop={"rounds": 1}), "--out", small_disk / "earlier", env=env).returncode == 0
    earlier = {path: path.read_bytes() for path in (small_disk / "earlier").rglob("*") if path.is_file()}
    # It fills while a block is proved: the runner has ended, so the bundle is always the first to need space.
    fill = f'test "$(cat value)" != b || dd if=/dev/zero bs=1k >> {small_disk}/filler; '
    switch.keys["hooks"]["mode"]["get"] = fill + switch.keys["hooks"]["mode"]["get"]

    done = flipbench("run", study_file(**switch.keys, seed=1), "--out", small_disk / "later", env=env)

    assert done.returncode == 1
    assert "No space left on device. Make room" in " ".join((done.stdout + done.stderr).split())
    assert (switch.value, list(data.iterdir())) == ("original", [])
    assert {path: path.read_bytes() for path in earlier} == earlier
