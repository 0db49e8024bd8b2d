"""One job of fio's `json+` output, as fio timed it."""

import math
from dataclasses import dataclass
from typing import Any, Self

from flipbench.core import units
from flipbench.core.fio.metadata import metadata_flow, metadata_operation
from flipbench.core.fio.options import SYNC_ENGINES, read_share
from flipbench.core.fio.pacing import offered_bytes_per_second
from flipbench.core.formats.flows import DIRECTIONS, Direction, Flow


@dataclass
class FioJob:
    output: Any
    # With the global options among them.
    options: dict[str, str]
    # Without the wait for syncs.
    flows: dict[Direction, Flow]
    # Of create, stat or delete. Such a job has no other flows.
    metadata: Flow | None = None

    @classmethod
    def of(cls, output: Any, options: dict[str, str]) -> Self:
        if metadata_operation(options):
            return cls(output, options, {}, metadata_flow(output))
        return cls(output, options, {side: flow for side in DIRECTIONS if (flow := _flow(output[side]))})

    @property
    def seconds(self) -> float:
        if self.metadata:
            return self.metadata.seconds
        return max((flow.seconds for flow in self.flows.values()), default=0)

    @property
    def ios(self) -> int:
        return sum(flow.ios for flow in self.flows.values())

    @property
    def depth(self) -> int:
        """The most I/Os that it can have in flight."""
        return 1 if self.options.get("ioengine") in SYNC_ENGINES else int(self.options.get("iodepth", 1))

    @property
    def submit_seconds(self) -> float:
        """Its time in the submit call, which only asynchronous engines time apart.

        It is 0 where I/Os are submitted in batches, since fio gives each of them the whole batch's time.
        """
        if self.options.get("iodepth_batch_submit", "1") != "1":
            return 0
        means = (self.output[side].get("slat_ns", {}).get("mean", 0) * flow.ios for side, flow in self.flows.items())
        return float(sum(means) / 1e9)

    @property
    def quickest_completion_us(self) -> float:
        return float(min(self.output[side]["clat_ns"].get("min", math.inf) for side in self.flows) / 1000)

    @property
    def user_cpu_seconds(self) -> float:
        return float(self.output["usr_cpu"] / 100 * self.seconds)

    @property
    def cpu_share(self) -> float:
        return float(self.output["usr_cpu"] + self.output["sys_cpu"]) / 100

    @property
    def offered(self) -> dict[Direction, float]:
        """The bytes a second that are offered, for each direction that has a rate."""
        rates = zip(DIRECTIONS, offered_bytes_per_second(self.options), strict=False)
        return {side: rate for side, rate in rates if rate}

    @property
    def is_paced(self) -> bool:
        """Whether all its I/O has a rate. In a mix, a direction without one takes the time that the other leaves."""
        return len(self.offered) == (2 if 0 < read_share(dict(self.options)) < 1 else 1)

    @property
    def share_reached(self) -> float:
        """The share of its rate that it reached. In a mix it is the larger, since one cap slows both directions."""
        done = {side: flow.bytes / self.seconds for side, flow in self.flows.items()}
        return max((done.get(side, 0) / rate for side, rate in self.offered.items()), default=1)

    @property
    def ended_at_its_size(self) -> bool:
        """Whether it had no more to write, which ends a job that is not `time_based` before its runtime."""
        if "time_based" in self.options or "size" not in self.options:
            return False
        # fio leaves out a last block that does not fit.
        done = sum(flow.bytes for flow in self.flows.values())
        allowed = units.parse_size(self.options.get("io_size", self.options["size"]))
        return done + 2 * done / max(self.ios, 1) >= 0.9 * allowed


def _flow(side: Any) -> Flow | None:
    # `total_ios` leaves out the I/Os that were in flight as the ramp ended, though their bytes and times are counted.
    ios = side["lat_ns"].get("N") or side["total_ios"]
    if not (ios and side["runtime"] and side["io_bytes"]):
        return None
    return Flow(
        ios=ios,
        bytes=side["io_bytes"],
        seconds=side["runtime"] / 1000,
        latency_total_us=side["lat_ns"]["mean"] * ios / 1000,
        histogram=side["lat_ns"].get("bins") or side["clat_ns"].get("bins", {}),
        includes_submission="bins" in side["lat_ns"],
    )
