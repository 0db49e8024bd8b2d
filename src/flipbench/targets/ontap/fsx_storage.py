"""The limits, cache and cost of an FSx for ONTAP file system."""

from collections.abc import Iterator
from dataclasses import dataclass

from flipbench.core.formats.server_metrics import Series
from flipbench.core.plugins.gauge import Gauge, burst_from, is_spent
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.prices import CostCase, CostLines, PriceList
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.plugins.storage import ServerCache, StorageModel, StorageUse
from flipbench.core.units import MIB
from flipbench.targets.ontap import fsx_limits
from flipbench.targets.ontap.fsx_facts import FsxFacts

_POOL_LINE = "Capacity pool requests"
# ONTAP tiers data in objects of this size, and reads each one back to check it.
_POOL_OBJECT_BYTES = 4 * MIB
_FREE_IOPS_PER_GIB = 3
_RAISE_CAPACITY = "Raise the throughput capacity."


@dataclass(frozen=True)
class FsxSystem(StorageModel):
    """Figures are of the whole file system, and zero where it could not be looked up."""

    deployment_type: str
    pairs: int
    throughput_mbps: float
    ssd_iops: float
    ssd_gib: float
    server: fsx_limits.FileServer | None
    cache_bytes: float
    # Whether written data goes to the capacity pool.
    tiers: bool

    reports_server_cpu = True
    remedies = {
        "ssd-iops": "Provision more SSD IOPS.",
        "server-cpu": _RAISE_CAPACITY,
        "server-network": _RAISE_CAPACITY,
        "server-disk-throughput": _RAISE_CAPACITY,
        "server-disk-iops": _RAISE_CAPACITY,
        "throughput-capacity": _RAISE_CAPACITY,
    }

    @property
    def created(self) -> bool:
        return False

    @property
    def cache(self) -> ServerCache:
        return ServerCache(self.cache_bytes, exact=self.server is not None)

    @property
    def bills_zone_traffic(self) -> bool:
        return not self.deployment_type.startswith("MULTI")

    def knows_every_limit(self, gauges: list[Gauge], view: ServerView) -> bool:
        return {"cpu_percent", "ssd_iops_percent"} <= view.values.keys()

    def gauges(self, clients: int, load: Load | None, view: ServerView) -> list[Gauge]:
        return [*self._gauges(load, view)]

    def _gauges(self, load: Load | None, view: ServerView) -> Iterator[Gauge]:
        seen, server = view.values, self.server
        per_pair = self.throughput_mbps / self.pairs
        for name, subject, series in (
            ("server-cpu", "the file server's CPU", "cpu_percent"),
            ("ssd-iops", f"the provisioned SSD IOPS limit ({self.ssd_iops:,.0f})", "ssd_iops_percent"),
        ):
            if series in seen:
                yield Gauge(name, subject, "%", seen[series], 100, reported=True)
        network = server and (server.network_mbps[0] * 1e6, server.network_mbps[1] * 1e6)
        disk = server and (per_pair * 1e6, server.disk_burst_mbps * 1e6)
        for name, subject, stem, unit, levels in (
            ("server-network", "the file server's network", "network", "B/s", network),
            ("server-disk-throughput", "the file server's disk throughput", "disk_throughput", "B/s", disk),
            ("server-disk-iops", "the file server's disk IOPS limit", "disk_iops", "IOPS", server and server.disk_iops),
        ):
            percent, balance = seen.get(f"{stem}_percent"), f"{stem}_balance_percent"
            if percent is not None and levels:
                credits = (burst_from(*levels), is_spent(seen, balance), view.seconds_left.get(balance))
                yield Gauge(name, subject, unit, percent / 100 * levels[0], levels[1], *credits, reported=True)
            elif percent is not None:
                # Without the table's burst figure, use far over the baseline says nothing of the ceiling.
                yield Gauge(name, subject, "%", percent, 100)
            elif stem == "network" and load and levels and self.pairs == 1:
                yield Gauge(name, subject, unit, max(load.read_bytes, load.write_bytes), levels[1], burst_from(*levels))
        if load and load.write_bytes and self.throughput_mbps:
            subject = f"the throughput capacity of {self.throughput_mbps:,.0f} MBps"
            yield Gauge("throughput-capacity", subject, "B/s", load.write_bytes, self.throughput_mbps * MIB, soft=True)

    def monthly_usd(self, clients: int, prices: PriceList) -> float | None:
        if self.ssd_gib and self.deployment_type.endswith(("1", "2")):
            return self.assumed_capacity_usd(prices)
        return None

    def capacity_usd(self, prices: PriceList) -> float | None:
        return self.assumed_capacity_usd(prices) if self.throughput_mbps else None

    def assumed_capacity_usd(self, prices: PriceList) -> float:
        # A later generation than the table has is taken at the second's prices.
        zones, _, generation = (self.deployment_type or "SINGLE_AZ_1").rpartition("_")
        stem = f"fsx/{zones}_{min(generation, '2')}"
        iops = self.ssd_iops - _FREE_IOPS_PER_GIB * self.ssd_gib
        charged = {"mbps": self.throughput_mbps, "gib": self.ssd_gib, "iops": iops}
        return sum(amount * prices[f"{stem}/{unit}"] for unit, amount in charged.items() if amount > 0)

    def metered_usd(self, moved: Load, direct: bool, case: CostCase, prices: PriceList) -> CostLines:
        if not self.tiers:
            return {}
        objects = moved.write_bytes / _POOL_OBJECT_BYTES
        reads = objects + moved.read_iops if case is CostCase.WORST else objects
        return {_POOL_LINE: _pool_usd(reads, objects, prices)}

    def counted_usd(self, series: list[Series], prices: PriceList) -> CostLines:
        reads, writes = (
            sum(sum(one.points.values()) * one.period_seconds for one in series if one.name == name)
            for name in ("pool_read_iops", "pool_write_iops")
        )
        return {_POOL_LINE: _pool_usd(reads, writes, prices)} if self.tiers and writes else {}


def fsx_system(known: FsxFacts, use: StorageUse) -> FsxSystem:
    """Returns the file system as it is under an arm's settings."""
    per_pair = float(use.settings.get("fsx.throughput_capacity", known.throughput_mbps))
    automatic_iops = _FREE_IOPS_PER_GIB * known.ssd_gib
    ssd_iops = use.settings.get("fsx.ssd_iops", automatic_iops if known.ssd_iops is None else known.ssd_iops)
    region, created_at = known.region or use.region, known.created_at or fsx_limits.DATE
    server = fsx_limits.file_server(known.deployment_type, per_pair, region, created_at)
    cache_bytes: float = fsx_limits.SMALLEST_FSX_CACHE_BYTES
    if server:
        cache_bytes = server.memory_gb * 1e9
        if use.settings.get("ontap.nvme_cache", True):
            single_az_gb, multi_az_gb = server.nvme_gb
            cache_bytes += (multi_az_gb if known.deployment_type.startswith("MULTI") else single_az_gb) * 1e9
    return FsxSystem(
        deployment_type=known.deployment_type,
        pairs=known.ha_pairs,
        throughput_mbps=per_pair * known.ha_pairs,
        ssd_iops=automatic_iops if isinstance(ssd_iops, str) else ssd_iops,
        ssd_gib=known.ssd_gib,
        server=server,
        cache_bytes=cache_bytes,
        tiers=use.waits_for_tiering or use.settings.get("ontap.tiering_policy", known.tiering_policy) == "all",
    )


def _pool_usd(reads: float, writes: float, prices: PriceList) -> float:
    return reads * prices["pool/standard/read"] + writes * prices["pool/standard/write"]
