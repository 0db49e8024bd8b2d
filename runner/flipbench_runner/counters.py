"""The client's own load during a trial: two readings, so that measuring costs nothing in between."""

from __future__ import annotations

import os
import time
from typing import NamedTuple

from flipbench_runner import Json, system


class _Reading(NamedTuple):
    at: float
    core_ticks: list[tuple[int, int]]
    network_bytes: tuple[int, int] | None
    allowances: dict[str, int]
    cpu_throttles: int


class Counters:
    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._first = _read()

    def load(self) -> Json:
        first, last = self._first, _read()
        cores = zip(first.core_ticks, last.core_ticks)
        # The kernel's count of time spent waiting for I/O can go backwards.
        shares = [min(max((b[0] - a[0]) / max(b[1] - a[1], 1), 0), 1) for a, b in cores]
        rises = {name: last.allowances.get(name, 0) - count for name, count in first.allowances.items()}
        load = {
            "seconds": last.at - first.at,
            "cpu_busy_shares": [round(share, 3) for share in shares],
            "cpu_throttles": last.cpu_throttles - first.cpu_throttles,
            "allowances_exceeded": {name: rise for name, rise in rises.items() if rise > 0},
        }
        # A container's cpuset or `taskset` leaves the other cores in the kernel's counters.
        if hasattr(os, "sched_getaffinity") and len(allowed := os.sched_getaffinity(0)) < len(shares):
            load["allowed_cores"] = sorted(allowed)
        if first.network_bytes and last.network_bytes:
            sent, received = (b - a for a, b in zip(first.network_bytes, last.network_bytes))
            # Counters start again when a driver resets. Then the bytes are unknown, not zero.
            if min(sent, received) >= 0:
                load.update(network_sent_bytes=sent, network_received_bytes=received)
        return load


def _read() -> _Reading:
    return _Reading(
        time.monotonic(), system.core_ticks(), system.network_bytes(), system.allowances(), system.cpu_throttles()
    )
