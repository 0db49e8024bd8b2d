"""The limits and prices of EFS. The figures are AWS's; none was measured or checked against a bill."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from flipbench.core.formats.prices import PriceItem, PriceQuery
from flipbench.core.plugins.gauge import Gauge, burst_from
from flipbench.core.plugins.load import Load, Speed
from flipbench.core.plugins.prices import CostCase, CostLines, PriceList
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.plugins.storage import StorageModel
from flipbench.core.units import GIB, KIB, MIB

_READ_WEIGHT = 1 / 3
_MIN_ELASTIC_OPERATION_BYTES = 32 * KIB
_METADATA_OPERATION_BYTES = 4 * KIB
_BURST_BYTES_PER_SECOND_PER_TIB = 100 * MIB
_BASELINE_BYTES_PER_SECOND_PER_GIB = 50 * KIB
_MIN_BASELINE_BYTES_PER_SECOND = MIB
# The lowest of the regions' ceilings.
_ELASTIC_BYTES_PER_SECOND = GIB
# Elastic's are the default quotas, which AWS raises on request.
_READ_AND_WRITE_IOPS = {"bursting": (35_000, 7_000), "provisioned": (55_000, 25_000), "elastic": (250_000, 50_000)}
_CLIENT_BYTES_PER_SECOND = 500 * MIB
_ELASTIC_HELPER_CLIENT_BYTES_PER_SECOND = 1500 * MIB
_ELASTIC_LINE = "EFS Elastic throughput"
_ELASTIC_REMEDIES = {
    "efs-throughput": "Ask AWS for a higher throughput quota.",
    "efs-iops": "Use larger blocks, or ask AWS for a higher IOPS quota.",
}

PRICE_ITEMS = {
    "efs/standard/gib": PriceItem(
        (0.30, 0.36), PriceQuery("AmazonEFS", {"productFamily": "Storage"}, "TimedStorage-ByteHrs")
    ),
    "efs/provisioned/mibps": PriceItem(
        (6.00, 7.20), PriceQuery("AmazonEFS", {"productFamily": "Provisioned Throughput"})
    ),
    "efs/elastic/gib_read": PriceItem(
        (0.03, 0.04), PriceQuery("AmazonEFS", {"accessType": "Read"}, "ETDataAccess-Bytes")
    ),
    "efs/elastic/gib_written": PriceItem(
        (0.06, 0.07), PriceQuery("AmazonEFS", {"accessType": "Write"}, "ETDataAccess-Bytes")
    ),
}


@dataclass(frozen=True)
class EfsSystem(StorageModel):
    is_new: bool
    # None for an existing one that could not be looked up.
    mode: str | None
    provisioned_mibps: float
    # With the study's own files.
    stored_gib: float
    tls: bool

    usual_speed = Speed(0.008, 100 * MIB)
    remedies = {
        "efs-throughput": "Use elastic throughput, or provision more.",
        "efs-iops": "Use larger blocks, or elastic throughput.",
        "efs-client-throughput": "Use more clients.",
    }

    @property
    def created(self) -> bool:
        return self.is_new

    @property
    def bills_zone_traffic(self) -> bool:
        """Returns False, since each client uses the mount target in its own zone."""
        return False

    @property
    def mounted_through_proxy(self) -> bool:
        return self.tls

    def remedy(self, limit: str) -> str:
        if self.mode == "elastic" and limit in _ELASTIC_REMEDIES:
            return _ELASTIC_REMEDIES[limit]
        return super().remedy(limit)

    def gauges(self, clients: int, load: Load | None, view: ServerView) -> list[Gauge]:
        return [*self._gauges(clients, load, view.values)]

    def _gauges(self, clients: int, load: Load | None, seen: Mapping[str, float]) -> Iterator[Gauge]:
        yield from self._iops_gauges(load, seen)
        if load:
            fast = self.mode == "elastic" and self.tls
            each = _ELASTIC_HELPER_CLIENT_BYTES_PER_SECOND if fast else _CLIENT_BYTES_PER_SECOND
            yield Gauge("efs-client-throughput", "EFS's limit for one client", "B/s", load.bytes / clients, each)
        metered = seen.get("metered_bytes_per_second", load and load.write_bytes + load.read_bytes * _READ_WEIGHT)
        if not metered or not self.mode:
            return
        baseline, seconds_left = None, None
        if self.mode == "bursting":
            ceiling = _BURST_BYTES_PER_SECOND_PER_TIB * max(self.stored_gib / 1024, 1)
            earned = _BASELINE_BYTES_PER_SECOND_PER_GIB * self.stored_gib
            baseline = max(earned, _MIN_BASELINE_BYTES_PER_SECOND)
            if "burst_credit_bytes" in seen and metered > baseline:
                seconds_left = seen["burst_credit_bytes"] / (metered - baseline)
        else:
            ceiling = self.provisioned_mibps * MIB or _ELASTIC_BYTES_PER_SECOND
        permitted = seen.get("permitted_bytes_per_second")
        ceiling = permitted or ceiling
        yield Gauge(
            "efs-throughput",
            "the file system's permitted throughput",
            "B/s",
            metered,
            ceiling,
            baseline and burst_from(baseline, ceiling),
            spent=False if permitted else None,
            seconds_left=seconds_left,
            soft=self.mode == "elastic" and not permitted,
        )

    def _iops_gauges(self, load: Load | None, seen: Mapping[str, float]) -> Iterator[Gauge]:
        """Yields the I/O limit as CloudWatch reports it, or as published. Elastic's quota is checked either way."""
        reported = "io_limit_percent" in seen
        if reported:
            yield Gauge("efs-iops", "the file system's I/O limit", "%", seen["io_limit_percent"], 100, reported=True)
        if not self.mode or (reported and self.mode != "elastic"):
            return
        operations = load or Load(seen.get("read_iops", 0), seen.get("write_iops", 0))
        reads, writes = _READ_AND_WRITE_IOPS[self.mode]
        if percent := 100 * (operations.read_iops / reads + operations.write_iops / writes):
            subject = f"the file system's I/O limit of {reads:,} reads or {writes:,} writes a second"
            yield Gauge("efs-iops", subject, "%", percent, 100)

    def monthly_usd(self, clients: int, prices: PriceList) -> float:
        usd = self.stored_gib * prices["efs/standard/gib"]
        # What the stored data earns by itself is not charged again.
        earned_mibps = self.stored_gib * _BASELINE_BYTES_PER_SECOND_PER_GIB / MIB
        if self.provisioned_mibps > earned_mibps:
            usd += (self.provisioned_mibps - earned_mibps) * prices["efs/provisioned/mibps"]
        return usd

    def metered_usd(self, moved: Load, direct: bool, case: CostCase, prices: PriceList) -> CostLines:
        worst = case is CostCase.WORST
        if self.mode != "elastic" and not (worst and self.mode is None):
            return {}
        # The page cache may join buffered I/Os into larger ones.
        least = _MIN_ELASTIC_OPERATION_BYTES if worst or direct else 0
        read = max(moved.read_bytes, moved.read_iops * least) + moved.metadata_reads * _METADATA_OPERATION_BYTES
        written = max(moved.write_bytes, moved.write_iops * least) + moved.metadata_writes * _METADATA_OPERATION_BYTES
        return {
            _ELASTIC_LINE: (read * prices["efs/elastic/gib_read"] + written * prices["efs/elastic/gib_written"]) / GIB
        }
