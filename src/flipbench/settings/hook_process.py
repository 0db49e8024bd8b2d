"""Runs a hook's shell command, and keeps track of a `set` that outlives the process that started it.

The shell of a `set` holds a lock on a file, which the system drops when that shell ends. The command itself runs in
a subshell without the lock, so a server that it starts does not keep it.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

TIMEOUT_SECONDS = 600
_KILL_SECONDS = 5
_POLL_SECONDS = 0.1
_HOLDING_STDIN = '(eval "shift; $1") </dev/null; exit $?'


class Finished(NamedTuple):
    code: int
    output: bytes
    errors: bytes


def run(
    command: str,
    cwd: str | None,
    variables: dict[str, str],
    give_up: Callable[[float], bool] = lambda seconds: False,
    lock_path: Path | None = None,
) -> Finished:
    """Runs a command to its end. Kills it and raises TimeoutError after 10 minutes, or once `give_up` says so."""
    # Files, not pipes: a hook may start a server that keeps its output open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors, _locked(lock_path) as lock:
        process = subprocess.Popen(
            ["/bin/sh", "-c", _HOLDING_STDIN, "/bin/sh", command] if lock else command,
            shell=lock is None,
            cwd=cwd,
            env=os.environ | variables,
            stdin=lock or subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            # In its own session, Ctrl-C cannot cut a change in half.
            start_new_session=True,
        )
        if lock:
            # A full disk must not keep a setting from being put back.
            with contextlib.suppress(OSError):
                lock.write(str(process.pid).encode())
        code = _wait(process, give_up)
        output.seek(0)
        errors.seek(0)
        return Finished(code, output.read(), errors.read())


def is_running(lock_path: Path) -> bool:
    """Returns whether the command that was run with this lock has yet to end."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        with lock_path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def end_if_overdue(lock_path: Path) -> None:
    """Kills a running command that has had its 10 minutes. Raises TimeoutError if it still does not end."""
    if time.time() < lock_path.stat().st_mtime + TIMEOUT_SECONDS:
        return
    # The shell that holds the lock leads this group, so the number cannot have passed to another process.
    if (group := lock_path.read_text()).isdecimal():
        _kill(int(group))
    until = time.monotonic() + _KILL_SECONDS
    while is_running(lock_path):
        if time.monotonic() > until:
            raise TimeoutError
        time.sleep(_POLL_SECONDS)


@contextlib.contextmanager
def _locked(path: Path | None) -> Iterator[BinaryIO | None]:
    """Yields the locked file, or None where there can be none. On Windows a child does not inherit a lock."""
    if path is None or sys.platform == "win32":
        yield None
        return
    import fcntl

    try:
        file = path.open("wb", buffering=0)
    except OSError:
        yield None
        return
    try:
        with file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file
    finally:
        if not is_running(path):
            path.unlink(missing_ok=True)


def _wait(process: subprocess.Popen[bytes], give_up: Callable[[float], bool]) -> int:
    started = time.monotonic()
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(_POLL_SECONDS)
        seconds = time.monotonic() - started
        if seconds > TIMEOUT_SECONDS or give_up(seconds):
            break
    _kill(process.pid)
    # A command that is stuck on a hung mount may outlast even that.
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_KILL_SECONDS)
    raise TimeoutError


def _kill(group: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
