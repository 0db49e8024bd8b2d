"""What was measured: a summary per block, holding its trials and its proofs."""

from itertools import groupby
from typing import Literal, NamedTuple

from flipbench.core.formats.commands import CommandFigures
from flipbench.core.formats.counters import CounterSample
from flipbench.core.formats.cpu import CpuLoad
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.flows import BIN_WIDTH_SHARE, Direction, Flow, Operation, concurrent, percentiles_us
from flipbench.core.formats.metrics import METRICS, Metric, base_of, operation_of, operations_of, percentile_of
from flipbench.core.formats.tasks import ClientLoad, ClientReport, FileLayout
from flipbench.core.models import StoredModel, Value

# `pilot` blocks are only in bundles of 0.1.0, and never count.
BlockKind = Literal["prepare", "soak", "warmup", "pilot", "search", "counted", "diagnose"]


class Timing(NamedTuple):
    ramp_seconds: float
    runtime_seconds: float


class Reading(NamedTuple):
    """A metric's value, and the smallest relative step that it could have shown."""

    value: float
    resolution: float


class TrialSummary(StoredModel):
    """One run of one workload under one arm, summed over its clients."""

    name: str
    workload: str
    arm: str
    # The measured time, after the ramp, in seconds since 1970.
    started_at: float
    ended_at: float
    flows: dict[Direction, Flow] = {}
    # fsync and fdatasync alone. Their wait is in the latency of the writes too.
    sync: Flow | None = None
    # Creates, stats or deletes. Such a trial has no flows.
    metadata: Flow | None = None
    # Where the storage's speed decides their shares of the I/Os: each direction of each kind of job, as `read.0`.
    parts: dict[str, Flow] = {}
    # By name, each job's part: only its flows, syncs, metadata, readings and findings.
    jobs: dict[str, "TrialSummary"] = {}
    cpu: CpuLoad | None = None
    # For a shell command, which has no flows either.
    command: CommandFigures | None = None
    readings: dict[Metric, Reading] = {}
    # A failed trial is kept, but its figures are not used.
    failure: Finding | None = None
    findings: list[Finding] = []
    depth_shares: dict[str, float] = {}
    # The busiest fio job's own share of a core.
    job_cpu_share: float | None = None
    # One figure a second.
    bytes_per_second: list[float] = []
    loads: list[ClientLoad] = []
    # How its files lay on the disk, if they were written anew for it.
    layout: FileLayout | None = None
    # Only where it is not its block's.
    round: int | None = None
    # A `short` trial is one that flipbench shortened. A `long` one checks that an answer lasts.
    length: Literal["full", "short", "long"] = "full"
    # Only where they are not its cell's.
    ramp_seconds: float | None = None
    runtime_seconds: float | None = None
    # The rate and the number of jobs that a `capacity` workload chose for it, over all clients.
    offered_iops: float | None = None
    job_count: int | None = None

    @property
    def short_timing(self) -> Timing | None:
        """Its timing, if it is a short trial."""
        return Timing(self.ramp_seconds or 0, self.runtime_seconds or 0) if self.length == "short" else None

    @property
    def operations(self) -> dict[Operation, Flow]:
        """Its reads, writes, syncs and metadata operations, by kind."""
        operations: dict[Operation, Flow] = dict(self.flows.items())
        if self.sync:
            operations["sync"] = self.sync
        if self.metadata:
            operations["metadata"] = self.metadata
        return operations

    @property
    def operations_per_second(self) -> float:
        """The rate of its I/Os or metadata operations, not counting syncs."""
        reading = self.readings.get("ops" if self.metadata else "iops")
        return reading.value if reading else 0

    def flows_behind(self, metric: Metric) -> list[Flow]:
        """Returns the I/Os that a metric is read from. A percentile is that of the slowest of any `parts`."""
        operations = operations_of(metric)
        parts = [flow for name, flow in self.parts.items() if name.partition(".")[0] in operations]
        if len(parts) > 1 and (percentile := percentile_of(metric)):
            return [max(parts, key=lambda flow: percentiles_us(flow.histogram, [percentile]).get(percentile, 0))]
        return [flow for name, flow in self.operations.items() if name in operations]


class Proof(StoredModel):
    setting: str
    wanted: Value
    proved: bool
    evidence: str


class TierUse(StoredModel):
    at: float
    # The tiering policy at that time. Under any but `all`, nothing drains.
    policy: str | None = None
    ssd_bytes: int | None = None
    capacity_pool_bytes: int | None = None
    aggregate_ssd_bytes: int | None = None
    object_store_bytes: int | None = None


class BlockSummary(StoredModel):
    """What one command measured. Where arms took turns in it, `arm` and `round` are those of its first trial."""

    # Its folder under `blocks/`.
    name: str
    kind: BlockKind
    phase: int = 0
    round: int = 0
    arm: str
    # Why it did not finish. Its finished trials are kept, but without proofs they never count.
    abandoned: str | None = None
    trials: list[TrialSummary] = []
    proofs: list[Proof] = []
    clients: dict[str, ClientReport] = {}
    # With `trial.settle`: from before the trial until tiering had drained.
    tier_use: list[TierUse] = []
    # The volume's own totals, read while the block ran.
    counters: list[CounterSample] = []

    @property
    def counts(self) -> bool:
        return self.kind == "counted" and self.abandoned is None

    @property
    def proved(self) -> bool:
        return all(proof.proved for proof in self.proofs)

    def turns(self) -> list["BlockSummary"]:
        """Returns it in parts that each have one arm and one round, in time order."""
        if all(trial.arm == self.arm and trial.round is None for trial in self.trials):
            return [self]
        return [
            self.model_copy(update={"arm": arm, "round": round_number, "trials": list(trials)})
            for (arm, round_number), trials in groupby(self.trials, lambda t: (t.arm, t.round or self.round))
        ]


def readings_of(flows: dict[Direction, Flow], sync: Flow | None = None) -> dict[Metric, Reading]:
    """Returns each metric that a trial has: of all directions together, and of reads, writes and syncs alone."""
    if not flows:
        return {}
    by_operation = {
        None: _readings(concurrent(list(flows.values()))),
        "read": _readings(flows.get("read")),
        "write": _readings(flows.get("write")),
        "sync": _readings(sync),
    }
    found = {metric: by_operation[operation_of(metric)].get(base_of(metric)) for metric in METRICS}
    return {metric: reading for metric, reading in found.items() if reading}


def metadata_readings(flow: Flow) -> dict[Metric, Reading]:
    """Returns each metric that a trial of create, stat or delete has."""
    found = _readings(flow)
    found["ops"] = found.pop("iops")
    return {metric: found[metric] for metric in METRICS if metric in found}


def _readings(flow: Flow | None) -> dict[str, Reading]:
    if flow is None or not flow.seconds:
        return {}
    # One I/O, or one of the milliseconds that fio counts time in.
    step = max(1 / max(flow.ios, 1), 0.001 / flow.seconds)
    readings = {
        "iops": Reading(flow.iops, step),
        "bandwidth": Reading(flow.bytes_per_second, step),
        "latency": Reading(flow.latency_mean_us or 0, 1 / max(flow.ios, 1)),
    }
    for percentile, value in (percentiles_us(flow.histogram) or flow.percentiles_us).items():
        readings[f"p{percentile}"] = Reading(value, BIN_WIDTH_SHARE)
    return {name: reading for name, reading in readings.items() if reading.value}
