"""Starts, cancels and recovers studies on this machine.

A process holds a lock on a file for as long as it runs a study. The system drops that lock however the
process ends, so an open study whose lock is free has been left behind, and any command may clean it up.
"""

import contextlib
import getpass
import math
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from flipbench.aws import sdk
from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.results import Result
from flipbench.core.planning.build import THIS_PLATFORM, make_plan
from flipbench.core.state.index import Index
from flipbench.core.state.records import Record
from flipbench.core.state.table import DamagedRow, Write
from flipbench.core.study.model import Study
from flipbench.core.world import World
from flipbench.results.bundle import layout
from flipbench.results.bundle.bundles import claimed_folder
from flipbench.results.bundle.folder import Folder
from flipbench.results.bundle.layout import Bundle
from flipbench.results.bundle.owner import bundle_of
from flipbench.workflow.engines.local.fleets import ThisMachine
from flipbench.workflow.engines.local.home import home_folder, make_home
from flipbench.workflow.engines.local.loop import Loop
from flipbench.workflow.engines.local.preflight import preflight
from flipbench.workflow.engines.local.services import LocalServices
from flipbench.workflow.engines.local.sqlite import SqliteTable
from flipbench.workflow.steps.accept import new_record
from flipbench.workflow.steps.context import Context
from flipbench.workflow.steps.ending import request_cancel
from flipbench.workflow.steps.leftovers import files_left
from flipbench_runner.locks import FileLock

_WATCH_SECONDS = 0.5
_REST_SECONDS = 60
_KILLED = "The process that ran the study was killed."
Watcher = Callable[[Record], None]


class Engine:
    def __init__(self, home: Path | None = None) -> None:
        self.home = home or home_folder()
        try:
            make_home(self.home)
        except OSError as error:
            raise self._unwritable(error) from None
        self.table = SqliteTable(self.home / "state.sqlite")
        self.index = Index(self.table)
        self._locks: dict[str, FileLock] = {}
        self._rests_until: dict[str, float] = {}

    def submit(self, study: Study, out: Path | None = None, also: Callable[[str], list[Write]] | None = None) -> str:
        """Checks a study against this machine and puts it in the index, with the rows that `also` gives."""
        self.recover()
        study = _with_hook_folders(study)
        preflight(study, make_plan(study, THIS_PLATFORM))
        self.table.keep_room()
        now = time.time()
        study_id = self.index.next_id(now)
        with claimed_folder(out, self.home / "bundles", study_id) as folder:
            self._lock(study_id)
            try:
                record = new_record(study_id, study, str(folder), now, _user_name())
                # The record says whose the folder is, while the study may yet wait for its turn.
                Bundle(_folder(record.bundle), record.bundle).begin({layout.RECORD: record.model_dump_json()})
                extra_rows = also(study_id) if also else []
                self.index.add(record, study, *extra_rows)
            except BaseException:
                for name in (layout.MARKER, layout.RECORD):
                    with contextlib.suppress(OSError):
                        (folder / name).unlink()
                self._unlock(study_id)
                raise
        return study_id

    def run(self, study_id: str, watch: Watcher | None = None) -> Result:
        """Runs a study that this engine submitted. In the main thread, Ctrl-C cancels it."""
        with self._loop(study_id, watch, [], lambda: self.index.get(study_id).cancel_requested) as loop:
            errors = loop.run()
        record = self.index.get(study_id)
        if not record.reported:
            causes = list(errors)
            if record.cause and not record.measured:
                causes.insert(0, record.cause)
            raise FlipbenchError("\n".join(dict.fromkeys(causes)))
        return bundle_of(self.world(), record).result()

    def cancel(self, study_id: str) -> Record:
        """Asks the process that runs it to stop; if there is none, cleans up in its place."""
        self.index.update(study_id, request_cancel)
        self.recover()
        return self.index.get(study_id)

    def recover(self, patient: bool = False) -> list[Record]:
        """Cleans up after every study that was left behind, and returns them as they now stand.

        This engine lets one that it could not put right rest for a while: each try runs hooks, or logs in.
        Unless `patient`, it is done on the way to something else, and a slow `get` is given seconds only.
        """

        def clean_up(loop: Loop, study_id: str) -> bool:
            if self.index.get(study_id).closed:
                return False
            loop.clean_up(_KILLED)
            self._rests_until[study_id] = time.monotonic() + _REST_SECONDS
            return True

        readable, damaged = [], []
        for study_id in self.index.open_ids():
            try:
                readable.append(self.index.get(study_id).id)
            except DamagedRow:
                damaged.append(self.index.get_or_stand_in(study_id))
        return [*self._take_over(readable, clean_up, patient), *damaged]

    def remove_files_left(self) -> list[Record]:
        """Tries again to remove the files of studies that ended without doing so, and returns those studies."""

        def remove(loop: Loop, study_id: str) -> bool:
            loop.clean_up(None, ["remove_files"])
            shutil.rmtree(self.home / "work" / study_id, ignore_errors=True)
            return True

        return self._take_over(self.index.files_left_ids(), remove, patient=True)

    def _take_over(self, study_ids: list[str], work: Callable[[Loop, str], bool], patient: bool) -> list[Record]:
        """Runs `work` on each study that no process is running, and returns those for which it had something to do."""
        taken = []
        signalled: list[int] = []
        for study_id in study_ids:
            rested = self._rests_until.get(study_id, -math.inf) <= time.monotonic()
            if rested and study_id not in self._locks and self._lock(study_id):
                with self._loop(study_id, None, signalled, lambda: not patient) as loop:
                    if work(loop, study_id):
                        taken.append(self.index.get(study_id))
                if signalled:
                    # It was meant for the command that came upon this study, which must not go on to its own.
                    signal.raise_signal(signalled.pop())
        return taken

    def world(self, fleets: ThisMachine | None = None, in_a_hurry: Callable[[], bool] = lambda: False) -> World:
        fleets = fleets or ThisMachine(self.home / "work", threading.Event())
        return World(
            table=self.table,
            fleets=fleets,
            open_bundle=_folder,
            aws=sdk.client,
            wake=lambda _: None,
            stack=None,
            now=time.time,
            services=LocalServices(str(self.home / "locks"), in_a_hurry),
        )

    @contextlib.contextmanager
    def _loop(
        self, study_id: str, watch: Watcher | None, signalled: list[int], in_a_hurry: Callable[[], bool]
    ) -> Iterator[Loop]:
        """Yields the loop for a study whose lock is held. `in_a_hurry` says whether someone waits for its end."""
        alarm = threading.Event()
        machine = ThisMachine(self.home / "work" / study_id, alarm)

        def check_cancel() -> Record:
            return self.index.update(study_id, request_cancel) if signalled else self.index.get(study_id)

        def wait(seconds: float) -> None:
            """Ends early when the runner finishes or a cancel arrives, but never cuts a restore short."""
            until, for_runner = time.monotonic() + seconds, machine.busy
            while True:
                record = check_cancel()
                if signalled and machine.slow_to_remove:
                    record.progress.activity = "Removing files; Ctrl-C to leave"
                    if len(signalled) > 1:
                        machine.abandon()
                if watch:
                    # A closed terminal refuses every write, and clean-up must still be waited for.
                    with contextlib.suppress(OSError):
                        watch(record)
                left = until - time.monotonic()
                cancelling = record.cancel_requested and not (record.cause or record.measured)
                if left <= 0 or cancelling or (for_runner and not machine.busy) or (alarm.is_set() and not for_runner):
                    return alarm.clear()
                alarm.wait(min(left, _WATCH_SECONDS))
                alarm.clear()

        try:
            with _on_interrupt(signalled.append):
                world = self.world(machine, lambda: bool(signalled) or in_a_hurry())
                yield Loop(world, study_id, wait, self.recover, check_cancel)
                # A disk too full for this note must not hide how the study ended.
                with contextlib.suppress(FlipbenchError):
                    self.index.note_files_left(study_id, bool(files_left(Context(self.world(machine), study_id))))
        finally:
            machine.close()
            self._unlock(study_id)

    def _unwritable(self, error: OSError) -> BadInput:
        return BadInput(str(self.home), f"{error.strerror}. Set FLIPBENCH_HOME to a writable folder.")

    def _lock(self, study_id: str) -> bool:
        lock = FileLock(self.home / "locks" / study_id)
        try:
            taken = lock.acquire()
        except OSError as error:
            raise self._unwritable(error) from None
        if taken:
            self._locks[study_id] = lock
        return taken

    def _unlock(self, study_id: str) -> None:
        with contextlib.suppress(OSError, FlipbenchError):
            if study_id not in self.index.open_ids():
                os.unlink(self.home / "locks" / study_id)
        self._locks.pop(study_id).release()


def _with_hook_folders(study: Study) -> Study:
    """Returns the study with a whole path as each hook's `cwd`, since clean-up may be run from anywhere."""
    hooks = {
        name: hook.model_copy(update={"cwd": str(Path(hook.cwd or ".").absolute())})
        for name, hook in study.hooks.items()
    }
    return study.model_copy(update={"hooks": hooks}) if hooks else study


def _user_name() -> str | None:
    """Returns the login name. A container's user may have none."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None


def _folder(location: str) -> Folder:
    """Opens a bundle's folder, in which every file but the progress is written durably.

    After a power cut a study is only cleaned up and reported, and neither needs its progress.
    """
    return Folder(location, durable=lambda name: name != layout.PROGRESS)


@contextlib.contextmanager
def _on_interrupt(note: Callable[[int], None]) -> Iterator[None]:
    """Calls `note` on SIGINT, SIGTERM or SIGHUP instead of raising, so that no step or restore is cut in half."""
    names = ("SIGINT", "SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # Under nohup, SIGHUP is ignored and stays so.
    numbers = [n for n in numbers if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda received, _: note(received)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
