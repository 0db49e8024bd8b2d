"""The whole machine's CPU time, read at rest before a trial and again and again during it.

fio's own figure leaves out the kernel's threads and interrupts, which do much of a mount's work. Which readings fall
within the measured time is only known from fio's output, so all of them are handed in.
"""

from __future__ import annotations

import threading
import time

from flipbench_runner import Json, Stopped, system

# The start of a rest may still hold the work of the trial before.
_WATCHED_SHARE = 0.8
_LONGEST_WATCH_SECONDS = 2
_SHORTEST_WATCH_SECONDS = 0.1
_MAX_READINGS = 400


class CpuLog:
    """Readings of (time, busy seconds of all cores), each from an arbitrary start."""

    def __init__(self) -> None:
        self._idle: list[tuple[float, float]] = []
        self._running: list[tuple[float, float]] = []
        self._steps, self._stride = 0, 1

    def rest(self, seconds: float, stop: threading.Event) -> None:
        """Waits, and reads the idle load in two halves at the end of the wait. Raises Stopped if told to stop."""
        end = time.monotonic() + seconds
        watched = min(seconds * _WATCHED_SHARE, _LONGEST_WATCH_SECONDS)
        if watched < _SHORTEST_WATCH_SECONDS:
            watched = 0
        for left in (watched, watched / 2, 0):
            if stop.wait(max(end - left - time.monotonic(), 0)):
                raise Stopped
            if watched:
                _read_into(self._idle)

    def step(self) -> None:
        """Takes a reading while fio runs. In a long trial they are thinned out."""
        if self._steps % self._stride == 0:
            _read_into(self._running)
        self._steps += 1
        if len(self._running) > _MAX_READINGS:
            self._running, self._stride = self._running[::2], self._stride * 2

    def report(self, ended_seconds_ago: float) -> Json:
        """Returns the readings, with times counted from the end of fio."""
        end = time.monotonic() - ended_seconds_ago
        return {
            name: [(round(at - end, 4), round(busy, 4)) for at, busy in readings]
            for name, readings in (("idle", self._idle), ("running", self._running))
        }


def _read_into(readings: list[tuple[float, float]]) -> None:
    busy = system.busy_seconds()
    if busy is not None:
        readings.append((time.monotonic(), busy))
