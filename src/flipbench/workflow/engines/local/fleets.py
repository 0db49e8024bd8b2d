"""This machine as the only client. The runner works in a thread, which spares a process for each block."""

import contextlib
import json
import os
import shutil
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import ClientMachine, Command, Fleet, TargetFacts
from flipbench.core.formats.tasks import SmbMount, Task
from flipbench.core.study.clients import Clients
from flipbench.core.world import ClientsFailed
from flipbench.workflow.engines.local.secret_files import read_secret_file
from flipbench_runner import Json, RunnerError, mounts
from flipbench_runner.mounts import points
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
    """One task. It begins once `after` has ended. `has_notes` says that `work` has all that the runner ever noted."""

    def __init__(
        self, task: Task, work: Path, done: threading.Event, after: threading.Thread | None, has_notes: bool
    ) -> None:
        super().__init__(daemon=True)
        self.task, self.work, self.done, self.after, self.has_notes = task, work, done, after, has_notes
        self.secrets = _secrets_of(task)
        self.stop = threading.Event()
        self.began, self.ended = time.monotonic(), False
        self.error: OSError | None = None

    def run(self) -> None:
        try:
            if self.after:
                self.after.join(_REMOVE_ANYWAY_SECONDS)
            run_task(self._orders(), CLIENT, self.work, self.stop, self.secrets)
        except OSError as error:
            self.error = error
        finally:
            self.ended = True
            self.done.set()

    def _orders(self) -> Json:
        """Returns the task for the runner. A removal skips each server that never let this machine mount it."""
        orders = self.task.model_dump(mode="json")
        if self.task.action == "remove" and self.has_notes and not (self.after and self.after.is_alive()):
            orders["mounts"][CLIENT] = [
                mount
                for mount in orders["mounts"][CLIENT]
                if mount["kind"] == "directory" or mounts.was_connected(mount, self.work)
            ]
        return orders


def _secrets_of(task: Task) -> dict[str, str]:
    """Reads the logins for a task's mounts. A removal goes on without one, since it must still unmount."""
    secrets = {}
    for mount in task.mounts[CLIENT]:
        if isinstance(mount, SmbMount) and mount.secret:
            try:
                content = read_secret_file(mount.secret).content
            except FlipbenchError:
                if task.action == "run":
                    raise
            else:
                secrets[mount.secret] = content.decode(json.detect_encoding(content), errors="replace")
    return secrets


class ThisMachine:
    """This machine, as the only client of one study. `done` is set whenever a task ends."""

    def __init__(self, work: Path, done: threading.Event) -> None:
        self._work = work
        self._done = done
        self._running: _Running | None = None
        # Whether the study began in this process; and its id, once a task has been sent.
        self._launched = False
        self._study: str | None = None

    def leases(self, spec: Clients | None) -> list[str]:
        return []

    def launch(self, study: str, spec: Clients | None, fleet: Fleet, near: TargetFacts, until: float) -> bool:
        fleet.clients, self._launched = [ClientMachine(id=CLIENT)], True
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
        self._study = task.study
        self._running = _Running(task, self._work, self._done, last if removing else None, self._launched)
        self._running.start()
        return []

    def stop(self) -> None:
        if self._running and not self._running.stop.is_set():
            self._running.stop.set()
            self._running.join(_STOP_SECONDS)

    def abandon(self) -> None:
        """Stops waiting for the task, which may never end."""
        if self._running:
            self._running.stop.set()
        self._running = None

    def close(self) -> None:
        """Ends the task, and takes away any mount that it made. `terminate` has reported one that will not go."""
        self.stop()
        if self._study:
            with contextlib.suppress(FlipbenchError):
                self._unmount(self._study)

    def _unmount(self, study: str) -> None:
        try:
            points.release(mounts.Workspace(study, self._work, {}))
        except RunnerError as error:
            raise FlipbenchError(str(error)) from None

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
        self._unmount(study)
        shutil.rmtree(self._work, ignore_errors=True)
        return True
