"""Runs mount, mkfs, iscsiadm and their like: never through a shell, and never for ever."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time

from flipbench_runner import RunnerError

_TIMEOUT_SECONDS = 150
_WATCH_SECONDS = 0.2


class ProgramFailed(Exception):
    """Raised when a program fails. The message is the program's output."""


def run(
    *command: str, stdin: str = "", timeout_seconds: float = _TIMEOUT_SECONDS, stop: threading.Event | None = None
) -> str:
    """Returns all that the program printed. Raises ProgramFailed if it fails, takes too long or is told to `stop`."""
    # A file, not a pipe: mount.efs leaves a proxy running that keeps its output open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env={**os.environ, "LC_ALL": "C"},
                start_new_session=True,
            )
        except FileNotFoundError:
            raise RunnerError(f"{command[0]} is not on PATH. Install it on the client.") from None
        if not _finishes(process, stdin.encode(), timeout_seconds, stop):
            # The whole group, or mount's helper would go on and mount it later.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            why = "was stopped" if stop and stop.is_set() else f"gave no answer in {timeout_seconds:.0f} s"
            raise ProgramFailed(f"{command[0]} {why}")
        output.seek(0)
        printed = output.read().decode(errors="replace")
    if process.returncode:
        said = " ".join(line.strip() for line in printed.splitlines() if not line.startswith("Refer to the "))
        raise ProgramFailed(said[-400:].strip(" .") or f"{command[0]} exited with code {process.returncode}")
    return printed


def _finishes(process: subprocess.Popen[bytes], stdin: bytes, seconds: float, stop: threading.Event | None) -> bool:
    """Gives a process its input, and returns whether it ended in time and before `stop` was set."""
    until = time.monotonic() + seconds
    assert process.stdin
    # The input is a few lines, which a pipe takes at once.
    with contextlib.suppress(BrokenPipeError), process.stdin:
        process.stdin.write(stdin)
    while process.poll() is None and time.monotonic() < until and not (stop and stop.is_set()):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_WATCH_SECONDS)
    return process.returncode is not None
