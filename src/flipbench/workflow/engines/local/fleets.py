"""This machine as the only client. The runner works in a thread, which spares a process for each block."""

import contextlib
import os
import shutil
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from flipbench.core.formats.inventory import ClientMachine, Command, Fleet, TargetFacts
from flipbench.core.formats.tasks import Task
from flipbench.core.study.clients import Clients
from flipbench.core.world import ClientsFailed
from flipbench_runner.task import run_task

CLIENT = "local"
# fio stuck in the kernel cannot be killed. How long the steps wait for it, and how long a removal does.
_STOP_SECONDS = 2
_REMOVE_ANYWAY_SECONDS = 30
_SLOW_REMOVAL_SECONDS = 3


class _FolderResults(Mapping[str, bytes]):
    """The files that are in a task's folder now. Each is read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self._paths: dict[str, str] = {}
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
            # A runner that was abandoned may still rename a partial file.
            self._paths = {e.name: e.path for e in entries if e.is_file() and not e.name.endswith(".partial")}

    def __getitem__(self, name: str) -> bytes:
        try:
            with open(self._paths[name], "rb", buffering=0) as file:
                return file.readall()
        except OSError as error:
            raise ValueError(error.strerror) from None

    def __contains__(self, name: object) -> bool:
        return name in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


class _Running(threading.Thread):
    def __init__(self, task: Task, work: Path, done: threading.Event, after: threading.Thread | None) -> None:
        super().__init__(daemon=True)
        self.task, self.work, self.done, self.after = task, work, done, after
        self.stop = threading.Event()
        self.began, self.ended = time.monotonic(), False
        self.error: OSError | None = None

    def run(self) -> None:
        try:
            if self.after:
                self.after.join(_REMOVE_ANYWAY_SECONDS)
            run_task(self.task.model_dump(mode="json"), CLIENT, self.work, self.stop, {})
        except OSError as error:
            self.error = error
        finally:
            self.ended = True
            self.done.set()


class ThisMachine:
    """This machine, as the only client of one study. `done` is set whenever a task ends."""

    def __init__(self, work: Path, done: threading.Event) -> None:
        self._work = work
        self._done = done
        self._running: _Running | None = None

    def leases(self, spec: Clients | None) -> list[str]:
        return []

    def launch(self, study: str, spec: Clients | None, fleet: Fleet, near: TargetFacts, until: float) -> bool:
        fleet.clients = [ClientMachine(id=CLIENT)]
        return True

    def lead_seconds(self, spec: Clients | None) -> float:
        return 0

    def send(self, task: Task, spec: Clients | None) -> list[str]:
        last, removing = self._running, task.action == "remove"
        if last and removing:
            # The removal waits for it, so that the restore need not.
            last.stop.set()
        elif last:
            self.stop()
            # Its results are in the bundle by now.
            shutil.rmtree(self._work / last.task.name, ignore_errors=True)
        self._running = _Running(task, self._work, self._done, after=last if removing else None)
        self._running.start()
        return []

    def stop(self) -> None:
        if self._running and not self._running.stop.is_set():
            self._running.stop.set()
            self._running.join(_STOP_SECONDS)

    def abandon(self) -> None:
        """Stops waiting for the task, which may never end."""
        self._running = None

    @property
    def slow_to_remove(self) -> bool:
        running = self._running
        if running is None or running.ended or running.task.action != "remove":
            return False
        return time.monotonic() - running.began >= _SLOW_REMOVAL_SECONDS

    @property
    def busy(self) -> bool:
        return self._running is not None and not self._running.ended

    def finished(self, study: str, command: Command) -> bool:
        running = self._running
        if running is None or running.task.name != command.task:
            raise ClientsFailed("The process that ran this block has ended.")
        if running.ended and running.error:
            reason = running.error.strerror
            raise ClientsFailed(f"Could not write in {self._work}: {reason}. Make room, or set FLIPBENCH_HOME.")
        return running.ended

    def results(self, study: str, task: str, client: str) -> Mapping[str, bytes]:
        return _FolderResults(self._work / task)

    def lost(self, clients: list[ClientMachine]) -> list[ClientMachine]:
        return []

    def terminate(self, study: str, known: list[ClientMachine]) -> bool:
        self.stop()
        shutil.rmtree(self._work, ignore_errors=True)
        return True
