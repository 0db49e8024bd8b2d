"""Runs shell commands as the supervisor's children, keeps the end of their output, and waits for them."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import time
from collections.abc import Callable

from flipbench_runner import Stopped

_KEPT_BYTES = 64 * 1024
_WATCH_SECONDS = 0.25
# A command is stopped once it leaves less room than the smallest of: this, this share, and half of what there was.
_SPARE_BYTES, _SPARE_SHARE = 2**30, 0.02


class TrialFailed(Exception):
    """Its arguments are a `problem` of `flipbench.core.formats.commands.CommandReport`, and any detail."""


class Shell:
    """The children of one trial. They start in the present folder, and share one pipe for all their output."""

    def __init__(self, variables: dict[str, str]) -> None:
        self.output = b""
        self._variables = variables
        self._exit_codes: dict[int, int] = {}
        self._reading, self._writing = os.pipe()
        self._signals, wake_up = os.pipe()
        os.set_blocking(wake_up, False)
        signal.set_wakeup_fd(wake_up, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        space = os.statvfs(".")
        self._spare_blocks = min(
            _SPARE_BYTES / (space.f_frsize or 1), _SPARE_SHARE * space.f_blocks, space.f_bavail / 2
        )

    def run(self, command: str, limit_seconds: float) -> float:
        """Runs a command, and returns the `perf_counter` at its shell's end. Raises TrialFailed if it failed."""
        self.output = b""
        files = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
        pid = os.posix_spawn(
            "/bin/sh",
            # With -e, a line that fails is not hidden by a later one that works.
            ["sh", "-e", "-c", "--", command],
            self._variables,
            file_actions=[*files, *((os.POSIX_SPAWN_DUP2, self._writing, own) for own in (1, 2))],
            setsid=True,
            # Python ignores these, which a child would inherit.
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
        if not self.wait(lambda: pid in self._exit_codes, limit_seconds):
            raise TrialFailed("time-limit", "")
        ended = time.perf_counter()
        # It may have filled the target between two looks, which is then the cause of any error.
        self._check_space()
        if code := self._exit_codes.pop(pid):
            raise TrialFailed("exit-code", str(code))
        return ended

    def wait(self, is_done: Callable[[], bool], limit_seconds: float) -> bool:
        """Returns True once `is_done`, which is asked whenever a child ends, or False once the time is up."""
        began = watched = time.monotonic()
        while (now := time.monotonic()) < began + limit_seconds:
            ready = select.select([0, self._reading, self._signals], [], [], _WATCH_SECONDS)[0]
            signals = set(os.read(self._signals, 4096)) if self._signals in ready else set()
            if 0 in ready or signals - {signal.SIGCHLD}:
                raise Stopped
            self.read_output()
            if signals:
                self.reap()
                if is_done():
                    return True
            if now > watched + _WATCH_SECONDS:
                watched = now
                self._check_space()
        return False

    def _check_space(self) -> None:
        if os.statvfs(".").f_bavail < self._spare_blocks:
            raise TrialFailed("no-space", "")

    def read_output(self) -> None:
        """Takes in what is in the pipe, which holds no more than is kept."""
        if select.select([self._reading], [], [], 0)[0]:
            self.output = (self.output + os.read(self._reading, _KEPT_BYTES))[-_KEPT_BYTES:]

    def reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self._exit_codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
