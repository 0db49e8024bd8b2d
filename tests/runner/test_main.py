"""The runner as SSM starts it: twice, late, several at once, and killed."""

import ast
import glob
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

import flipbench_runner
from flipbench.core.formats.tasks import ClientReport, Preparation, TrialReport
from tests.runner.orders import task, trial

SOURCES = sorted(Path(flipbench_runner.__file__).parent.rglob("*.py"))


class Command:
    def __init__(self, python, runner, order, folder):
        folder.mkdir()
        (folder / "task.json").write_text(json.dumps(order))
        self.archive = folder / "results.zip"
        arguments = [folder / "task.json", "i-1", folder.parent / "work", self.archive]
        self.process = subprocess.Popen([python, "-S", runner, *arguments], stdin=subprocess.DEVNULL)

    def files(self):
        assert self.process.wait() == 0
        with zipfile.ZipFile(self.archive) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def report(self):
        return ClientReport.model_validate_json(self.files()["report.json"])


@pytest.fixture
def send(tmp_path, runner_pyz):
    commands = []

    def start(order, python=sys.executable):
        commands.append(Command(python, runner_pyz, order, tmp_path / f"command-{len(commands)}"))
        return commands[-1]

    yield start
    for command in commands:
        command.process.kill()
        command.process.wait()


def wait_for(condition):
    until = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < until
        time.sleep(0.02)
    return found


def running_fio(work, name):
    """The process id of the fio that runs that trial."""
    try:
        pid, _, job = (work / "fio.pid").read_text().partition("\n")
    except FileNotFoundError:
        return None
    return int(pid) if job.endswith(f"{name}.fio") else None


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_a_task_delivered_twice_runs_once_and_both_hand_in_its_results(send, data):
    first, second = send(task(data)), send(task(data))
    assert first.report().status == "finished"
    assert first.files() == second.files() == send(task(data)).files()


def test_a_later_task_ends_a_running_one_which_hands_in_its_finished_trials(send, data, tmp_path):
    running = send(task(data, trials=[trial(0), trial(1, "100s")]))
    fio = wait_for(lambda: running_fio(tmp_path / "work", "trial-001"))
    assert send(task(data, 2, action="remove")).report().left == []
    assert running.report().status == "stopped"
    assert [name for name in running.files() if name.endswith(".run.json")] == ["trial-000.run.json"]
    assert not alive(fio)
    assert os.listdir(data) == []


def test_a_task_that_arrives_after_the_clean_up_writes_nothing(send, data):
    assert send(task(data, 2, action="remove")).report().status == "finished"
    assert send(task(data, 1)).files() == {}
    assert os.listdir(data) == []


def test_the_next_task_ends_the_fio_of_a_runner_that_was_killed(send, data, tmp_path):
    killed = send(task(data, trials=[trial(0, "100s")]))
    fio = wait_for(lambda: running_fio(tmp_path / "work", "trial-000"))
    killed.process.kill()
    killed.process.wait()
    assert alive(fio)
    assert send(task(data, 2, action="remove")).report().status == "finished"
    assert not alive(fio)


def test_a_task_stops_itself_at_its_timeout(send, data):
    assert send(task(data, trials=[trial(0, "100s")], timeout_seconds=1)).report().status == "stopped"


def test_a_runner_stuck_on_the_target_still_hands_in_what_it_has(data, tmp_path, monkeypatch):
    from flipbench_runner import __main__

    def hang(descriptor):
        (tmp_path / "work/sequences/2").touch()
        time.sleep(600)

    monkeypatch.setattr(os, "fsync", hang)
    monkeypatch.setattr(__main__, "_GRACE_SECONDS", 0.1)
    (tmp_path / "task.json").write_text(json.dumps(task(data, trials=[trial(0), trial(1, writes=["fresh.*"])])))
    with open(os.devnull) as nothing:
        monkeypatch.setattr(sys, "stdin", nothing)
        __main__.main(str(tmp_path / "task.json"), "i-1", str(tmp_path / "work"), str(tmp_path / "results.zip"))
    with zipfile.ZipFile(tmp_path / "results.zip") as archive:
        errors = [json.loads(archive.read(f"trial-00{number}.run.json"))["write_back_error"] for number in (0, 1)]
        assert errors == [None, "their sync never ended"]
        assert "report.json" not in archive.namelist()


def test_only_the_last_two_tasks_keep_their_results_on_the_client(send, data, tmp_path):
    for sequence in (1, 2, 3):
        send(task(data, sequence, trials=[])).files()
    assert sorted(path.name for path in (tmp_path / "work").glob("task-*")) == ["task-2", "task-3"]


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_runner_has_python_39_syntax_and_imports_only_the_standard_library(source):
    nodes = list(ast.walk(ast.parse(source.read_text(), feature_version=(3, 9))))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {name.partition(".")[0] for name in names} <= {*sys.stdlib_module_names, "flipbench_runner"}


def python_39():
    pyenv = glob.glob(os.path.expanduser("~/.pyenv/versions/3.9*/bin/python3.9"))
    for python in filter(None, [*pyenv, shutil.which("python3.9")]):
        if subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            return python
    pytest.skip("no python3.9 on PATH or in pyenv")


def test_the_runner_prepares_measures_and_removes_under_python_39(send, data, runner_pyz):
    python = python_39()
    modules = ["flipbench_runner.windows", "flipbench_runner.mounts", "flipbench_runner.needs"]
    subprocess.run([python, "-S", "-c", f"import {', '.join(modules)}"], env={"PYTHONPATH": runner_pyz}, check=True)
    pool = Preparation(name="p", job="[global]\n[p]\nfilename=p.0\nrw=write\nsize=64k\n", files={"p.0": 65536})
    assert send(task(data, 1, preparations=[pool], trials=[]), python).report().status == "finished"
    run = send(task(data, 2, preparations=[pool]), python).files()["trial-000.run.json"]
    assert TrialReport.model_validate_json(run).exit_code == 0
    assert send(task(data, 3, action="remove"), python).report().wrote_files
    assert os.listdir(data) == []
