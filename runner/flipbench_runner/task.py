"""One task, from connecting to the report."""

from __future__ import annotations

import contextlib
import json
import math
import os
import shutil
import threading
import zlib
from pathlib import Path

from flipbench_runner import Json, RunnerError, Stopped, files, fio, machine, metadata, mounts, write_back
from flipbench_runner.clock import Clock
from flipbench_runner.commands import trial as command_trial
from flipbench_runner.counters import Counters
from flipbench_runner.cpu import CpuLog
from flipbench_runner.mounts import mount_table, nfs, sharing
from flipbench_runner.positions import Positions, drop_file_names

# A trial that must cover a clock minute is set to begin 6 s before it, and fio needs some of that to start.
_HARMLESS_DELAY_SECONDS = 3


def run_task(task: Json, client: str, work: Path, stop: threading.Event, secrets: dict[str, str]) -> None:
    """Runs a task, and leaves its results in `work/<task name>/`; `report.json` comes last."""
    results = work / task["name"]
    report: Json = {"status": "finished"}
    workspace = mounts.Workspace(task["study"], work, secrets, stop)
    try:
        fio.end_orphan(work)
        if task["action"] == "remove":
            _remove(task, client, workspace, report)
        else:
            shutil.rmtree(results, ignore_errors=True)
            results.mkdir(parents=True)
            fio.allow_open_files()
            _run(task, client, workspace, fio.Fio(work, results, stop), report)
    except Stopped:
        report["status"] = "stopped"
    except RunnerError as error:
        report.update(status="failed", error=str(error))
    except OSError as error:
        report.update(status="failed", error=f"{error.filename or 'A file'}: {error.strerror}. Check the target.")
    except Exception as error:
        report.update(status="failed", error=f"The runner failed ({type(error).__name__}: {error}). Report this.")
    results.mkdir(parents=True, exist_ok=True)
    _write(results / "report.json", report)


def _run(task: Json, client: str, workspace: mounts.Workspace, runner: fio.Fio, report: Json) -> None:
    report["machine"] = machine.describe()
    place = list(task["mounts"]).index(client)
    clock = runner.clock = Clock(task.get("clock_url"))
    report["connected_at"] = clock.now()
    mount = task["mounts"][client][0]
    if not _used(mount, workspace).exists():
        sharing.make_private_folder(mount, task["settings"], workspace, mounts.connect)
    connection = mounts.connect(mount, task["settings"], workspace)
    if mount["kind"] == "nfs" and any(trial.get("command") for trial in task["trials"]):
        nfs.require_server_locks(connection.root)
    sharing.require_access(connection.root, mount, task["settings"], workspace)
    folder = files.study_folder(connection.root, task["study"]) / f"client-{place}"
    # A folder that this client made, and that has gone, is not made again for trials: `require` refuses that.
    if not (task["trials"] and _used(mount, workspace).exists()):
        _used(mount, workspace).touch()
        folder.mkdir(parents=True, exist_ok=True)
        # At once, so that another arm can remove what a failed preparation leaves.
        sharing.open_to_other_arms(folder, mount, task["settings"])
    own_pools = [pool for pool in task["preparations"] if pool.get("writer") in (None, place)]
    if task["trials"]:
        rewritten = {name for trial in task["trials"] for name in trial.get("rewrites", [])}
        files.require(folder, [pool for pool in task["preparations"] if pool["name"] not in rewritten])
    connection.use_folder(folder)
    if not task["trials"]:
        began_at = clock.now()
        files.prepare(folder, own_pools, task, runner, place)
        report["preparing_seconds"] = clock.now() - began_at
        report["layouts"] = files.layouts(folder, own_pools)
    sharing.open_to_other_arms(folder, mount, task["settings"])
    report["before"] = connection.describe()
    report["ready_at"] = clock.now()
    positions = Positions(workspace.work, place)
    for trial in task["trials"]:
        files.remove_fresh(folder)
        connection.before_trial()
        if trial.get("command"):
            run = _measure_command(task["study"], trial, folder, runner)
            _write(
                runner.results / f"{trial['name']}.run.json", run | {"filesystem": report["before"].get("filesystem")}
            )
            continue
        rewrites = [pool for pool in own_pools if pool["name"] in trial.get("rewrites", [])]
        files.rewrite(folder, rewrites, task, runner, place)
        filesystem = report["before"].get("filesystem")
        with write_back.checked(folder, trial, filesystem) as errors:
            with metadata.new_folders(folder, trial.get("folders", {}), runner.stop):
                run = _measure(trial, place, folder, runner, positions)
            run.update(layouts=files.layouts(folder, rewrites), filesystem=filesystem, on_windows=os.name == "nt")
            # This stands if the target hangs as the files are synced.
            path, unsynced = runner.results / f"{trial['name']}.run.json", "their sync never ended"
            _write(path, run | {"write_back_error": unsynced if trial["writes"] else None})
        errors += connection.lost_writes(folder, runner.results / f"{trial['name']}.json")
        _write(path, run | {"write_back_error": next(iter(errors), None)})
        files.discard(folder, rewrites)
    report["after"] = connection.describe()


def _measure(trial: Json, place: int, folder: Path, runner: fio.Fio, positions: Positions) -> Json:
    """Waits until a trial is due, runs it, and returns its report."""
    clock, cpu = runner.clock, CpuLog()
    job = positions.move(fio.for_client(trial["job"], place), trial.get("spans", []))
    if trial["start_at"]:
        cpu.rest(seconds_to_start(trial, clock.now()), runner.stop)
    else:
        cpu.rest(max(trial["pause_seconds"], trial.get("least_rest_seconds", 0)), runner.stop)
    counters = Counters()
    run = runner.run(
        trial["name"],
        job,
        trial["seed"] + place,
        folder,
        timeout_seconds=trial["timeout_seconds"],
        after_ramp=(trial["ramp_seconds"], counters.restart),
        each_step=cpu.step,
    )
    run.update(cpu=cpu.report(clock.now() - run["ended_at"]), load=counters.load())
    run.update(clock_offset_seconds=clock.offset_seconds, clock_error=clock.error)
    if trial.get("spans"):
        for suffix in ("fio", "json"):
            drop_file_names(runner.results / f"{trial['name']}.{suffix}")
    positions.record(runner.results / f"{trial['name']}.json")
    return run


def _measure_command(study: str, trial: Json, folder: Path, runner: fio.Fio) -> Json:
    """Runs a trial of a command after its pause. Its times are those of the whole trial, with what is not measured."""
    if runner.stop.wait(trial["pause_seconds"]):
        raise Stopped
    started_at = runner.clock.now()
    _write(runner.results / f"{trial['name']}.json", command_trial.run(study, trial, folder, runner.work, runner.stop))
    files.commit(folder)
    return {"exit_code": 0, "started_at": started_at, "ended_at": runner.clock.now()}


def seconds_to_start(trial: Json, now: float) -> float:
    """Returns the wait for a trial's agreed start. One that has missed its clock minute waits for the next."""
    seconds: float = trial["start_at"] - now
    if trial.get("may_start_minutes_later") and seconds < -_HARMLESS_DELAY_SECONDS:
        seconds += 60 * math.ceil((-seconds - _HARMLESS_DELAY_SECONDS) / 60)
    return max(seconds, 0)


def _remove(task: Json, client: str, workspace: mounts.Workspace, report: Json) -> None:
    """Removes the study's files from each mount, even if another mount fails, and then disconnects."""
    report["left"] = []
    try:
        command_trial.end_orphans(task["study"], workspace.work)
    except RunnerError as error:
        report["left"].append(str(error))
    report["wrote_files"] = any(_used(mount, workspace).exists() for mount in task["mounts"][client])
    for mount in task["mounts"][client]:
        if mounts.is_emptied_by_service(mount):
            continue
        # No other client can have written on this one's disks, and connecting would format them.
        if mount["kind"] == "disk" and not _used(mount, workspace).exists():
            continue
        try:
            folder = files.study_folder(_connect_for_removal(mount, workspace).root, task["study"])
            mount_table.require_none_in(folder)
            command_trial.remove_folder(folder / "client-0" / command_trial.FOLDER)
            files.remove(folder)
        except (RunnerError, OSError) as error:
            report["left"].append(str(error))
    report["not_restored"] = mounts.disconnect_all(workspace)


def _connect_for_removal(mount: Json, workspace: mounts.Workspace) -> mounts.Connection:
    """Connects without settings. If NFS with Kerberos fails, it tries `sys`, under which an arm may have written."""
    try:
        return mounts.connect(mount, {}, workspace)
    except RunnerError:
        if mount["kind"] == "nfs" and mount.get("kerberos_secret"):
            with contextlib.suppress(RunnerError):
                return mounts.connect(mount, {"nfs.sec": "sys"}, workspace)
        raise


def _used(mount: Json, workspace: mounts.Workspace) -> Path:
    return workspace.work / f"used-{zlib.crc32(json.dumps(mount, sort_keys=True).encode()):08x}"


def _write(path: Path, document: Json) -> None:
    partial = path.with_suffix(".partial")
    try:
        partial.write_text(json.dumps(document), encoding="utf-8")
        os.replace(partial, path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
