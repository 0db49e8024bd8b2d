"""What an ideal client would measure on the test storage, worked out without flipbench or fio."""

import heapq
import math
import random
from typing import Any, NamedTuple

from tests.doubles.storage import Behaviour

_IOS = 30_000
_KIB = {"4k": 4, "16k": 16, "64k": 64, "256k": 256}


class Range(NamedTuple):
    low: float
    high: float

    def widened(self, share: float) -> "Range":
        return Range(self.low / (1 + share), self.high * (1 + share))

    def over(self, other: "Range") -> "Range":
        return Range(self.low / other.high, self.high / other.low)


class Truth:
    """One workload's figures on one folder, from a simulation of its queue.

    A write that is followed by a sync ends when the sync does. An offered rate arrives at random.
    """

    def __init__(self, options: dict[str, Any], behaviour: Behaviour) -> None:
        self.block_bytes: int = _KIB[options["bs"]] * 1024
        self.offered_iops = options.get("total_rate_iops")
        self.latencies_us: dict[str, list[float]] = {"read": [], "write": [], "sync": []}
        self._options, self._behaviour, self._random = options, behaviour, random.Random(1)
        self._servers = [0.0] * behaviour.servers
        self.seconds = self._simulate()

    @property
    def iops(self) -> float:
        return len(self._times("")) / self.seconds

    def value(self, metric: str, trial_seconds: float) -> Range:
        """Returns where a metric lies. A percentile near a step in the distribution may be on either side of it."""
        operation, _, base = metric.partition(".")
        if operation not in self.latencies_us:
            operation, base = "", metric
        times = sorted(self._times(operation))
        if base.startswith("p"):
            share = float(base[1:]) / 100
            count = len(times) / self.seconds * trial_seconds
            spread = min(2 * math.sqrt(share * (1 - share) / count), (1 - share) * 0.9)
            return Range(*(times[int(max(share + step, 0) * (len(times) - 1))] for step in (-spread, spread)))
        rate = len(times) / self.seconds
        value = {"iops": rate, "bandwidth": rate * self.block_bytes, "latency": sum(times) / len(times)}[base]
        return Range(value, value)

    def _times(self, operation: str) -> list[float]:
        return self.latencies_us[operation] if operation else self.latencies_us["read"] + self.latencies_us["write"]

    def _simulate(self) -> float:
        """Runs each of the I/Os that may be in flight as a worker, and returns how long it all took."""
        options = self._options
        workers = options.get("numjobs", 1) * options.get("iodepth", 1)
        sync_every = options.get("fsync") or options.get("fdatasync")
        read_share = {"read": 1, "write": 0, "rw": options.get("rwmixread", 50) / 100}[
            options["rw"].removeprefix("rand")
        ]
        due, writes = [0.0] * workers, [0] * workers
        # Each event is a time, a worker, and when its write began if a sync is next.
        events: list[tuple[float, int, float | None]] = [(0.0, worker, None) for worker in range(workers)]
        now, ios = 0.0, 0
        while ios < _IOS:
            now, worker, began = heapq.heappop(events)
            if began is not None:
                operation, end = "write", self._serve(now, self._behaviour.sync_ms)
                self.latencies_us["sync"].append((end - now) * 1e6)
            else:
                operation, began = "read" if self._random.random() < read_share else "write", now
                end = self._serve(now, self._service_ms(operation))
                if operation == "write":
                    writes[worker] += 1
                    if options.get("sync"):
                        end = self._serve(end, self._behaviour.sync_ms)
                    if sync_every and writes[worker] % sync_every == 0:
                        heapq.heappush(events, (end, worker, began))
                        continue
            self.latencies_us[operation].append((end - began) * 1e6)
            ios += 1
            if self.offered_iops:
                due[worker] += self._random.expovariate(self.offered_iops / workers)
            heapq.heappush(events, (max(end, due[worker]), worker, None))
        return now

    def _service_ms(self, operation: str) -> float:
        behaviour = self._behaviour
        if self._random.random() < behaviour.tail_share:
            return float(behaviour.tail_ms)
        usual = behaviour.write_ms if operation == "write" and behaviour.write_ms else behaviour.service_ms
        return float(usual + behaviour.ms_per_mib * self.block_bytes / 2**20)

    def _serve(self, now: float, milliseconds: float) -> float:
        if not self._servers:
            return now + milliseconds / 1000
        end = max(now, heapq.heappop(self._servers)) + milliseconds / 1000
        heapq.heappush(self._servers, end)
        return end
