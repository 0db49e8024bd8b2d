"""The runner as a remote client starts it: `python runner.pyz TASK CLIENT WORK ARCHIVE`.

Standard input has the secrets, as a JSON object of name to secret string, or nothing. The results go
into the zip file ARCHIVE. SSM may deliver a command twice or late, and runs several at once, so only the
task with the highest sequence number runs, and a repeat hands in the first one's results.

Beforehand, on Linux, `--packages TASK` prints what to install, and `--check TASK` fails if anything is missing.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import threading
import time
import zipfile
from pathlib import Path

from flipbench_runner import Json, needs
from flipbench_runner.locks import FileLock
from flipbench_runner.task import run_task

_WATCH_SECONDS = 0.2
_GRACE_SECONDS = 10


def main(*arguments: str) -> None:
    if arguments[0] == "--packages":
        print(*needs.packages(_read(arguments[1])))
    elif arguments[0] == "--check":
        sys.exit(needs.missing_message(_read(arguments[1])))
    else:
        _hand_in(_read(arguments[0]), *arguments[1:])


def _read(task_file: str) -> Json:
    task: Json = json.loads(Path(task_file).read_text(encoding="utf-8-sig"))
    return task


def _hand_in(task: Json, client: str, work_folder: str, archive: str) -> None:
    secrets = json.loads(sys.stdin.buffer.read().decode("utf-8-sig").strip() or "{}")
    work = Path(work_folder).absolute()
    (work / "sequences").mkdir(parents=True, exist_ok=True)
    (work / "sequences" / str(task["sequence"])).touch()
    stop = threading.Event()
    threading.Thread(target=_watch, args=(task, work, stop), daemon=True).start()
    lock = FileLock(work / "lock")
    while not (locked := lock.acquire()) and not stop.wait(_WATCH_SECONDS):
        pass
    results = work / task["name"]
    if locked and not _superseded(task, work) and not (results / "report.json").exists():
        _forget_old_results(work)
        # A call on a dead mount never returns. Leaving it behind hands in the finished trials, and frees the lock.
        worker = threading.Thread(target=run_task, args=(task, client, work, stop, secrets), daemon=True)
        worker.start()
        while worker.is_alive() and not stop.is_set():
            worker.join(_WATCH_SECONDS)
        worker.join(_GRACE_SECONDS)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for path in sorted(results.glob("*")):
            if path.is_file():
                packed.write(path, path.name)


def _forget_old_results(work: Path) -> None:
    """Deletes the results of all tasks but the last, whose results may not have been collected yet."""
    for report in sorted(work.glob("*/report.json"), key=os.path.getmtime)[:-1]:
        shutil.rmtree(report.parent, ignore_errors=True)


def _superseded(task: Json, work: Path) -> bool:
    return bool(max(map(int, os.listdir(work / "sequences"))) > task["sequence"])


def _watch(task: Json, work: Path, stop: threading.Event) -> None:
    """Ends the task a little before SSM would kill it, so that its finished trials are still handed in."""
    until = time.monotonic() + task["timeout_seconds"]
    while time.monotonic() < until and not _superseded(task, work):
        time.sleep(_WATCH_SECONDS)
    stop.set()


if __name__ == "__main__":
    main(*sys.argv[1:])
