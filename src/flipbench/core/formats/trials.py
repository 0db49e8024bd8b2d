"""What was measured: a summary per block, holding its trials and its proofs."""

from typing import Literal, NamedTuple

from flipbench.core.formats.findings import Finding
from flipbench.core.formats.flows import BIN_WIDTH_SHARE, Direction, Flow, concurrent, percentiles_us
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.tasks import ClientLoad, ClientReport
from flipbench.core.models import StoredModel, Value

BlockKind = Literal["prepare", "soak", "warmup", "counted", "diagnose"]


class Reading(NamedTuple):
    """A metric's value, and the smallest relative step that it could have shown."""

    value: float
    resolution: float


class TrialSummary(StoredModel):
    """One fio run of one workload under one arm, summed over its clients."""

    name: str
    workload: str
    arm: str
    # The measured time, after the ramp, in seconds since 1970.
    started_at: float
    ended_at: float
    flows: dict[Direction, Flow] = {}
    readings: dict[Metric, Reading] = {}
    # A failed trial is kept, but its figures are not used.
    failure: Finding | None = None
    findings: list[Finding] = []
    depth_shares: dict[str, float] = {}
    # The busiest fio job's own share of a core.
    job_cpu_share: float | None = None
    bytes_per_second: list[float] = []
    loads: list[ClientLoad] = []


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

    @property
    def counts(self) -> bool:
        return self.kind == "counted" and self.abandoned is None

    @property
    def proved(self) -> bool:
        return all(proof.proved for proof in self.proofs)


def readings_of(flows: dict[Direction, Flow]) -> dict[Metric, Reading]:
    """Each metric over all directions together."""
    if not flows:
        return {}
    total = concurrent(list(flows.values()))
    # One I/O, or one of the milliseconds that fio counts time in.
    step = max(1 / max(total.ios, 1), 0.001 / total.seconds)
    percentiles = percentiles_us(total.histogram, ("99", "99.9")) or total.percentiles_us
    values: dict[Metric, tuple[float | None, float]] = {
        "iops": (total.iops, step),
        "bandwidth": (total.bytes_per_second, step),
        "latency": (total.latency_mean_us, 1 / max(total.ios, 1)),
        "p99": (percentiles.get("99"), BIN_WIDTH_SHARE),
        "p99.9": (percentiles.get("99.9"), BIN_WIDTH_SHARE),
    }
    return {metric: Reading(value, resolution) for metric, (value, resolution) in values.items() if value}
