"""Runs mount, mkfs, iscsiadm and their like: never through a shell, and never for ever."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile

from flipbench_runner import RunnerError

_TIMEOUT_SECONDS = 150


class ProgramFailed(Exception):
    """Raised when a program fails. The message is the program's output."""


def run(*command: str, stdin: str = "", timeout_seconds: float = _TIMEOUT_SECONDS) -> str:
    """Returns all that the program printed. Raises ProgramFailed if it fails or takes too long."""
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
        try:
            process.communicate(stdin.encode(), timeout_seconds)
        except subprocess.TimeoutExpired:
            # The whole group, or mount's helper would go on and mount it later.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            raise ProgramFailed(f"{command[0]} gave no answer in {timeout_seconds:.0f} s") from None
        output.seek(0)
        printed = output.read().decode(errors="replace")
    if process.returncode:
        said = " ".join(line.strip() for line in printed.splitlines() if not line.startswith("Refer to the "))
        raise ProgramFailed(said[-400:].strip(" .") or f"{command[0]} exited with code {process.returncode}")
    return printed
