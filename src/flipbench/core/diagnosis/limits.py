"""Names the limit that a measurement met. It says `unknown` rather than guess."""

from dataclasses import dataclass

from flipbench.core import units
from flipbench.core.diagnosis.scaling import Scaling
from flipbench.core.formats.results import Limit
from flipbench.core.plugins.gauge import Gauge
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.storage import StorageModel

# The limits that any target can meet, and what would lift each. A storage model adds its own.
LIMITS = {
    "offered-rate": "Offer a higher rate.",
    "qos-limit": "Raise the QoS policy's ceiling.",
    "client-cpu": "Spread the load over more jobs and connections, or use more or faster clients.",
    "client-network": "Use a larger clients.instance_type, or more clients.",
    "client-ebs": "Use a larger clients.instance_type.",
    "single-flow": "Use more connections (nfs.nconnect, smb.connections), or more clients.",
    "latency-bound": "Raise iodepth or numjobs.",
    "unknown": "Find the limit on the storage's side and raise it, or use a lighter workload.",
}
CLIENT_LIMITS = ("client-cpu", "client-network", "client-ebs", "single-flow")
# Below this share of the I/Os asked for in flight, the time went somewhere other than waiting for I/O.
_WAITING = 0.8


@dataclass
class Observation:
    load: Load
    latency_us: float | None
    # Over all clients.
    in_flight: int
    # The target's first, so that they win over a client that is as busy.
    gauges: list[Gauge]
    # Whether the gauges cover every limit that the target is known to have.
    complete: bool
    scaling: Scaling
    # The share of the offered rate that was reached, if one was offered and reached.
    offered_share: float | None = None
    # Why server figures that were due are lacking.
    lacking: str = ""


def remedy_for(limit: str, storage: StorageModel | None) -> str:
    """Returns what would lift a limit."""
    if storage and limit in storage.remedies:
        return storage.remedy(limit)
    return LIMITS[limit]


def name_limit(seen: Observation) -> Limit:
    if seen.offered_share is not None:
        evidence = f"It reached the rate that was offered: {_throughput(seen.load)}."
        return Limit(name="offered-rate", evidence=evidence, share_used=seen.offered_share)
    level_with = seen.scaling.level_with
    reached = [gauge for gauge in seen.gauges if gauge.reached and (level_with or not gauge.soft)]
    level = [f"'{level_with}' ran at the same throughput."] if level_with else []
    if reached:
        first = min(reached, key=lambda gauge: (gauge.name in CLIENT_LIMITS, gauge.soft, -gauge.share))
        others = [gauge.sentence() for gauge in reached if gauge is not first]
        sentences = [first.sentence(), *others]
        if first.soft:
            sentences += level
        evidence = " ".join(sentences)
        return Limit(name=first.name, evidence=evidence, share_used=first.share)
    if level_with:
        unnamed = f"It is at some limit, at {units.format_bytes(seen.load.bytes)}/s."
        return Limit(name="unknown", evidence=" ".join(filter(None, [unnamed, *level, seen.lacking])))
    return _by_latency(seen)


def _by_latency(seen: Observation) -> Limit:
    """Names latency as the limit, or `unknown`.

    I/Os in flight ÷ latency gives the rate of any load at all, so it explains one only when no other limit is near.
    """
    if not seen.latency_us or seen.load.operations * seen.latency_us / 1e6 < _WAITING * seen.in_flight:
        return Limit(
            name="unknown", evidence=f"No known limit was reached, at {_throughput(seen.load)}. {seen.lacking}".strip()
        )
    rate = units.format_number(seen.in_flight / seen.latency_us * 1e6)
    unit = "IOPS" if seen.load.iops else "operations a second"
    quotient = f"{seen.in_flight:,} in flight ÷ {units.format_latency(seen.latency_us)} is {rate} {unit}."
    near = [gauge for gauge in seen.gauges if gauge.near]
    if seen.scaling.outgrown_by:
        return Limit(
            name="latency-bound", evidence=f"{quotient} '{seen.scaling.outgrown_by}' got more, with more in flight."
        )
    if seen.complete and not near:
        return Limit(name="latency-bound", evidence=f"{quotient} No limit is near.")
    if near:
        why = " ".join(["A limit may be near.", *map(_nearness, near)])
    else:
        why = seen.lacking or "The target's own limits are not known."
    return Limit(name="unknown", evidence=f"{quotient} {why}")


def _nearness(gauge: Gauge) -> str:
    if gauge.baseline and gauge.at_baseline:
        return f"{gauge.shown(gauge.used)} is about the baseline of {gauge.subject}, {gauge.shown(gauge.baseline)}."
    return gauge.sentence()


def _throughput(load: Load) -> str:
    if load.operations > load.iops:
        return f"{units.format_number(load.operations)} operations a second"
    return f"{units.format_number(load.iops)} IOPS, {units.format_bytes(round(load.bytes))}/s"
