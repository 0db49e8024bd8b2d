"""A target that hangs or goes, a power cut, and what later commands do about them."""

import contextlib
import functools
import json
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from flipbench.cli.commands import cleanup
from flipbench.cli.running import local_engine
from flipbench.core.state.leases import Leases
from flipbench.loading.study_file import load_study
from flipbench.results.bundle.bundles import open_bundle
from flipbench.results.bundle.folder import Folder
from flipbench.workflow.engines.local import fleets, loop
from flipbench.workflow.engines.local.engine import Engine
from flipbench.workflow.engines.local.sqlite import SqliteTable
from flipbench.workflow.steps import remove_files
from flipbench.workflow.steps.registry import run_step


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def no_charts(monkeypatch):
    monkeypatch.setattr("flipbench.workflow.steps.report.render_html", lambda *_: "")


@pytest.fixture
def run(study_file, switch, monkeypatch):
    """Runs a study of one round, and calls `action` just before its clean-up or another step. Returns its record."""

    def run(action=lambda: None, before="begin_clean_up", **keys):
        def step(name, context, cause):
            if name == before:
                action()
            return run_step(name, context, cause)

        engine, usual = Engine(), switch.keys | {"arms": switch.keys["arms"][:1], "stop": {"rounds": 1}}
        with load_study(study_file(**usual | keys)) as study:
            study_id = engine.submit(study)
        with monkeypatch.context() as patch, contextlib.suppress(Killed):
            patch.setattr(loop, "run_step", step)
            engine.run(study_id)
        return engine.index.get(study_id)

    return run


def kill():
    raise Killed


def interrupt():
    os.kill(os.getpid(), signal.SIGINT)


def interrupt_once():
    """A step is repeated while the runner is late, and a second interrupt means something else."""
    return functools.cache(interrupt)


def restored_soon(switch):
    for _ in range(1200):
        if switch.value == "original":
            return True
        time.sleep(0.05)
    return False


def codes(record):
    return {finding.code for finding in open_bundle(Path(record.bundle)).result().findings}


def cleaned():
    done = CliRunner().invoke(cleanup.command, ["--json"], catch_exceptions=False)
    return [[finding["code"] for finding in study["findings"]] for study in json.loads(done.stdout)["studies"]]


@pytest.fixture
def before_removal(monkeypatch):
    """What the runner does before it removes the files. It goes on to remove them if all return true."""
    actions, real = [], fleets.run_task
    monkeypatch.setattr(
        fleets,
        "run_task",
        lambda task, *rest: (task["action"] == "run" or all(action() for action in actions)) and real(task, *rest),
    )
    return actions


def test_an_interrupt_restores_while_the_removal_hangs(run, switch, data, before_removal):
    before_removal.append(lambda: restored_soon(switch))

    record = run(interrupt_once(), before="collect")

    assert (record.status, switch.value, list(data.iterdir())) == ("cancelled", "original", [])


def test_a_runner_that_is_slow_to_stop_neither_holds_up_the_restore_nor_outlasts_the_removal(
    run, switch, data, monkeypatch
):
    real, ended = fleets.run_task, []

    def run_task(task, *rest):
        if task["action"] == "run":
            interrupt()
            restored_soon(switch)
        real(task, *rest)
        ended.append(task["action"])

    monkeypatch.setattr(fleets, "run_task", run_task)
    monkeypatch.setattr(fleets, "_REMOVE_ANYWAY_SECONDS", 600)

    assert (run().status, ended, list(data.iterdir())) == ("cancelled", ["run", "remove"], [])


def test_a_study_that_ran_to_its_end_removes_its_files_before_it_restores(run, switch, before_removal, monkeypatch):
    seen = []
    before_removal.append(lambda: time.sleep(0.6) or seen.append(switch.value) or True)
    monkeypatch.setattr(remove_files, "_SHORT_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(remove_files, "_keep", lambda context, action: action(context))

    assert (run().status, seen[0] != "original", switch.value) == ("completed", True, "original")


def test_a_second_interrupt_leaves_the_files_to_cleanup(run, switch, data, before_removal, monkeypatch):
    monkeypatch.setattr(fleets, "_SLOW_REMOVAL_SECONDS", 0)
    over = threading.Event()
    before_removal.append(lambda: interrupt() or not over.wait())

    record = run(interrupt_once(), before="collect")
    over.set()

    assert (record.closed, switch.value, "files-left" in codes(record)) == (True, "original", True)
    before_removal.clear()
    assert (local_engine().recover(), len(list(data.iterdir()))) == ([], 1)
    assert (cleaned(), list(data.iterdir()), cleaned()) == ([[]], [], [])


def test_a_bundle_that_hangs_does_not_hold_up_the_restore(run, switch, monkeypatch):
    run(kill)
    answered, read = [], Folder.read
    monkeypatch.setattr(Folder, "read", lambda *own: answered.append(restored_soon(switch)) or read(*own))

    Engine().recover()

    assert answered and all(answered)


def test_cleanup_removes_files_once_their_target_is_back_and_no_other_study_is_on_it(run, data, home):
    away, leases = data.with_name("away"), Leases(Engine().table)
    record = run(lambda: data.rename(away))
    assert ("files-left" in codes(record), cleaned()) == (True, [["files-left"]])

    away.rename(data)
    leases.take("another", [f"directory:{data.resolve()}"])
    assert (cleaned(), len(list(data.iterdir()))) == ([["files-left"]], 1)

    leases.release("another")
    shutil.rmtree(record.bundle)
    assert (cleaned(), list(data.iterdir()), cleaned()) == ([[]], [], [])
    assert [*home.glob("work/*"), *home.glob("locks/*"), *home.glob("bundles/*")] == []


def test_an_empty_mount_point_does_not_pass_for_files_that_are_gone(run, data, monkeypatch, capsys):
    # The study sees NFS, and clean-up the disk beneath it.
    monkeypatch.setattr("flipbench_runner.mounts.filesystem_of", lambda _: "nfs4")
    record = run(kill, hooks={}, arms=["a"])
    (folder,) = data.iterdir()
    folder.rename(data.with_name("on-the-server"))

    local_engine()

    assert "files-left" in codes(record)
    assert "is not wholly cleaned up; run `flipbench cleanup`" in capsys.readouterr().err


def test_a_power_cut_loses_no_finished_block_and_no_original(run, switch, home, monkeypatch):
    """It leaves a file as it was when last synced, and a folder with the entries that it had then."""
    contents, entries, fsync = {}, {}, os.fsync

    def noting(descriptor):
        path = Path(f"/proc/self/fd/{descriptor}").readlink()
        if path.is_dir():
            entries[path] = set(path.iterdir())
        else:
            contents[path.with_name(path.name.removeprefix(".").removesuffix(".partial"))] = path.read_bytes()
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noting)
    record = run(kill)
    bundle = Path(record.bundle).resolve()
    blocks = {path: path.read_bytes() for path in bundle.glob("blocks/*/*/*")}
    for path in sorted([*bundle.rglob("*"), *home.glob("work/*/*")], reverse=True):
        if path not in entries.get(path.parent, ()):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        elif path.is_file():
            path.write_bytes(contents.get(path, b""))

    (record,) = Engine().recover()

    assert (record.status, switch.value) == ("completed", "original")
    assert [measurement.trials for measurement in open_bundle(bundle).result().measurements] == [1]
    assert blocks and {path: path.read_bytes() for path in blocks} == blocks
    assert json.loads((bundle / "originals.json").read_text()) == [{"hook.mode": "original"}]
    assert Engine().table._database.execute("PRAGMA synchronous").fetchone() >= (2,)


def test_one_command_tries_a_failing_restore_once(run, switch, study_file, monkeypatch):
    stuck = run(switch.broken.touch)
    tries, clean_up = [], loop.Loop.clean_up
    monkeypatch.setattr(loop.Loop, "clean_up", lambda *own: tries.append(1) or clean_up(*own))
    monkeypatch.setattr("flipbench.workflow.engines.local.engine._REST_SECONDS", 3600)

    engine = local_engine()
    with load_study(study_file()) as study:
        engine.submit(study)
    engine.recover()

    assert (stuck.stuck, len(tries)) == (True, 1)


def test_every_block_costs_the_same_few_reads_and_writes(run, monkeypatch):
    calls = []
    write, read = SqliteTable.write, Folder.read
    monkeypatch.setattr(SqliteTable, "write", lambda *own: calls.append("w") or write(*own))
    monkeypatch.setattr(
        Folder, "read", lambda *own: calls.append("o" if own[1] == "record.json" else "r") or read(*own)
    )
    # With a fleet that has finished when first asked, no poll is counted.
    send = fleets.ThisMachine.send
    monkeypatch.setattr(fleets.ThisMachine, "send", lambda m, *rest: (send(m, *rest), m._running.join())[0])

    run(lambda: calls.append("|"), before="next_block", stop={"rounds": 3})

    blocks = "".join(calls).split("|")[2:-1]
    # Each of the bundle's eight reads and six writes also checks who owns it.
    assert {(block.count("w"), block.count("r"), block.count("o")) for block in blocks} == {(1, 8, 14)}
