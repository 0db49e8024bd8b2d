"""Finds and ends the processes of a command's trial, through /proc."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Callable
from typing import NamedTuple

# Every process of a trial inherits this variable, with the study's id.
STUDY_VARIABLE = "FLIPBENCH_STUDY_ID"
# A server gets this long to shut down by itself, and so to free its shared memory.
_POLITE_SECONDS = 2
_KILL_SECONDS = 5
_POLL_SECONDS = 0.01


class Process(NamedTuple):
    pid: int
    parent: int
    name: str
    # Its id and its start, which together are never reused.
    key: str
    # With that of the children which it has waited for.
    cpu_seconds: float


def descendants() -> list[Process]:
    """Returns every live process below this one."""
    running = _running()
    return _with_descendants([process for process in running if process.parent == os.getpid()], running)


def of_study(study: str, recorded: set[str]) -> list[Process]:
    """Returns the processes that have the study's variable or a `recorded` key, and their descendants.

    Servers such as PostgreSQL overwrite their environment, so those are known only by their keys.
    """
    running, mark = _running(), f"{STUDY_VARIABLE}={study}".encode()
    own = [each for each in running if each.key in recorded or mark in _read(each.pid, "environ").split(b"\0")]
    return _with_descendants(own, running)


def end(find: Callable[[], list[Process]]) -> list[Process]:
    """Ends the processes that `find` gives, until it gives none. Returns any that outlast that."""
    began, asked = time.monotonic(), set()
    while (found := find()) and (seconds := time.monotonic() - began) < _POLITE_SECONDS + _KILL_SECONDS:
        for process in found:
            if process.key not in asked or seconds > _POLITE_SECONDS:
                with contextlib.suppress(OSError):
                    os.kill(process.pid, signal.SIGKILL if seconds > _POLITE_SECONDS else signal.SIGTERM)
                asked.add(process.key)
        time.sleep(_POLL_SECONDS)
    return found


def _with_descendants(roots: list[Process], running: list[Process]) -> list[Process]:
    found = {process.pid: process for process in roots}
    while children := [each for each in running if each.parent in found and each.pid not in found]:
        found.update((child.pid, child) for child in children)
    return list(found.values())


def _running() -> list[Process]:
    """Returns all processes but those that have ended and wait to be reaped. proc(5) has the fields."""
    found, ticks_per_second = [], os.sysconf("SC_CLK_TCK")
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        start, _, rest = _read(pid, "stat").decode(errors="replace").rpartition(")")
        fields = rest.split()
        if fields and (fields[0] not in "ZX" or fields[17] != "1"):
            cpu_seconds = sum(map(int, fields[11:15])) / ticks_per_second
            found.append(Process(pid, int(fields[1]), start.partition("(")[2], f"{pid}@{fields[19]}", cpu_seconds))
    return found


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""
