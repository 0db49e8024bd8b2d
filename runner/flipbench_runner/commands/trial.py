"""Runs one trial of a command in a new folder, through the supervisor, and leaves nothing of it behind."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

from flipbench_runner import Json, RunnerError, Stopped
from flipbench_runner.commands import processes
from flipbench_runner.mounts import mount_table

FOLDER = "command"
# It exists while a trial may have processes, and lists those that `prepare` started.
_PROCESS_FILE = "command.processes"
_WATCH_SECONDS = 0.1
# A supervisor that takes longer than this to end is stuck on the target.
_GRACE_SECONDS = 10


def run(study: str, trial: Json, parent: Path, work: Path, stop: threading.Event) -> Json:
    """Returns the supervisor's report. Raises Stopped if told to stop."""
    folder = parent / FOLDER
    remove_folder(folder)
    folder.mkdir()
    (work / _PROCESS_FILE).touch()
    order = trial["command"] | {"study": study, "folder": str(folder), "process_file": str(work / _PROCESS_FILE)}
    try:
        output = _supervise(order, trial["timeout_seconds"], stop)
    finally:
        end_orphans(study, work)
        remove_folder(folder)
    if stop.is_set():
        raise Stopped
    if not output:
        raise RunnerError("The process that timed the command was killed, or the target hung. Check the target.")
    report: Json = json.loads(output)
    return report


def _supervise(order: Json, timeout_seconds: float, stop: threading.Event) -> bytes:
    """Runs the supervisor. It ends the trial once its standard input closes, as that does if this process is killed."""
    supervisor = subprocess.Popen(
        [sys.executable, "-E", "-S", "-m", "flipbench_runner.commands.supervisor"],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Ctrl-C is for flipbench to handle.
        start_new_session=True,
    )
    orders, report, ended = supervisor.stdin, supervisor.stdout, threading.Event()
    assert orders and report

    def watch() -> None:
        until = time.monotonic() + timeout_seconds
        with contextlib.suppress(OSError), orders:
            orders.write(json.dumps(order).encode() + b"\n")
            orders.flush()
            while not (stop.is_set() or time.monotonic() > until or ended.wait(_WATCH_SECONDS)):
                pass
        if not ended.wait(_GRACE_SECONDS):
            supervisor.kill()

    threading.Thread(target=watch, daemon=True).start()
    with report:
        output = report.read()
    supervisor.wait()
    ended.set()
    if supervisor.returncode == 0:
        Path(order["process_file"]).unlink()
    return output


def end_orphans(study: str, work: Path) -> None:
    """Ends the processes of a trial whose supervisor was killed, or could not end them."""
    file = work / _PROCESS_FILE
    if file.exists():
        recorded = set(file.read_text().split())
        if left := processes.end(lambda: processes.of_study(study, recorded)):
            raise RunnerError(f"The command's process {left[0].pid} could not be ended. End it by hand.")
        file.unlink()


def remove_folder(folder: Path) -> None:
    """Deletes a trial's folder, with any folders in it that the command made read-only. It never enters a mount."""
    if not (folder.is_symlink() or folder.exists()):
        return
    mount_table.require_none_in(folder)
    unlock = ["find", str(folder), "-type", "d", "!", "-perm", "-700", "-exec", "chmod", "u+rwx", "{}", ";"]
    remove = ["rm", "-rf", "--", str(folder)]
    for command in (remove, unlock, remove):
        subprocess.run(command, capture_output=True, check=False, start_new_session=True)
        if not (folder.is_symlink() or folder.exists()):
            return
    raise RunnerError(f"{folder} could not be deleted. Let the command make only files that you can delete.")
