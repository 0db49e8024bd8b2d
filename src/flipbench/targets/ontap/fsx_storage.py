"""The limits, cache and cost of an FSx for ONTAP file system."""

from collections.abc import Iterator
from dataclasses import dataclass

from flipbench.core.formats.server_metrics import Series
from flipbench.core.plugins.gauge import Gauge
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.prices import CostCase, CostLines, PriceList
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.plugins.storage import ServerCache, StorageModel, StorageUse
from flipbench.core.units import MIB
from flipbench.targets import fsx_server
from flipbench.targets.fsx_server import FREE_IOPS_PER_GIB
from flipbench.targets.ontap import fsx_limits
from flipbench.targets.ontap.fsx_facts import FsxFacts

_POOL_LINE = "Capacity pool requests"
# ONTAP tiers data in objects of this size, and reads each one back to check it.
_POOL_OBJECT_BYTES = 4 * MIB
_PRICED_GENERATIONS = ("1", "2", "3")


@dataclass(frozen=True)
class FsxSystem(StorageModel):
    """Figures are of the whole file system, and zero where it could not be looked up."""

    deployment_type: str
    pairs: int
    # How many of them serve the volume, if that is known.
    volume_pairs: int | None
    throughput_mbps: float
    ssd_iops: float
    ssd_gib: float
    server: fsx_limits.FileServer | None
    # The most that one pair writes, or zero if that is not known.
    write_ceiling_mbps: float
    cache_bytes: float
    # Whether written data goes to the capacity pool.
    tiers: bool
    is_new: bool = False

    reports_server_cpu = True
    remedies = fsx_server.REMEDIES | {
        "ssd-throughput": "Add SSD storage.",
        "write-ceiling": "Use a later generation, or a FlexGroup on more HA pairs.",
    }

    @property
    def created(self) -> bool:
        return self.is_new

    @property
    def cache(self) -> ServerCache:
        return ServerCache(self.cache_bytes, exact=self.server is not None)

    @property
    def max_write_bytes_per_second(self) -> float | None:
        if self.server is None:
            return None
        limits = [self.write_ceiling_mbps * MIB, self.server.network_mbps[1] * 1e6]
        # Cloud write passes the disks by.
        if not self.tiers:
            limits.append(self.server.disk_burst_mbps * 1e6)
            if self.ssd_iops <= FREE_IOPS_PER_GIB * self.ssd_gib:
                limits.append(fsx_limits.SSD_MBPS_PER_TIB * self.ssd_gib / self.pairs / 1024 * 1e6)
        return min(limits) * (self.volume_pairs or self.pairs)

    @property
    def bills_zone_traffic(self) -> bool:
        return not self.deployment_type.startswith("MULTI")

    def knows_every_limit(self, gauges: list[Gauge], view: ServerView) -> bool:
        published = self.server is not None and self.volume_pairs is not None
        return published and {"cpu_percent", "ssd_iops_percent"} <= view.values.keys()

    def gauges(self, clients: int, load: Load | None, view: ServerView) -> list[Gauge]:
        return [*self._gauges(load, view)]

    def _gauges(self, load: Load | None, view: ServerView) -> Iterator[Gauge]:
        yield from fsx_server.server_gauges(self._rates, self.ssd_iops, load if self.pairs == 1 else None, view)
        # Buffered I/O has no load, but the server counts what reached it.
        written = load.write_bytes if load else view.values.get("write_bytes_per_second", 0)
        serving_pairs = self.volume_pairs or self.pairs
        if written and self.write_ceiling_mbps:
            whose = "one HA pair" if serving_pairs == 1 else f"{serving_pairs} HA pairs"
            # A real system stopped at 2,047 MiB/s under a ceiling of 2,048, so these MB are MiB.
            ceiling = self.write_ceiling_mbps * serving_pairs * MIB
            yield Gauge("write-ceiling", f"the write ceiling of {whose}", "B/s", written, ceiling)
        if ssd := self._ssd_gauge(written, serving_pairs, view):
            yield ssd
        if load and load.write_bytes and self.throughput_mbps:
            yield fsx_server.capacity_gauge(load.write_bytes, self.throughput_mbps / self.pairs * serving_pairs)

    @property
    def _rates(self) -> fsx_server.ServerRates | None:
        if self.server is None:
            return None
        baseline_mbps, burst_mbps = self.server.network_mbps
        disk = (self.throughput_mbps / self.pairs * 1e6, self.server.disk_burst_mbps * 1e6)
        return fsx_server.ServerRates((baseline_mbps * 1e6, burst_mbps * 1e6), disk, self.server.disk_iops)

    def _ssd_gauge(self, written: float, serving_pairs: int, view: ServerView) -> Gauge | None:
        """Returns the SSDs' throughput limit, which CloudWatch gives no share of.

        Without the server's figures only writes are known to reach the disks, since reads may come from a cache.
        """
        seen = view.values
        used = seen.get("disk_read_bytes_per_second", 0) + seen.get("disk_write_bytes_per_second", 0)
        used = used or written
        gib = self.ssd_gib / self.pairs * serving_pairs
        if not used or not gib:
            return None
        ceiling = fsx_limits.SSD_MBPS_PER_TIB * gib / 1024 * 1e6
        gauge = Gauge("ssd-throughput", f"the throughput limit of {gib:,.0f} GiB of SSD", "B/s", used, ceiling)
        # AWS gives the figure for the default IOPS. A system that has more, and runs well past it, is not bound by it.
        has_extra_iops = self.ssd_iops > FREE_IOPS_PER_GIB * self.ssd_gib
        if has_extra_iops and gauge.share > 1 and not gauge.reached:
            return None
        return gauge

    def monthly_usd(self, clients: int, prices: PriceList) -> float | None:
        if self.ssd_gib and self.deployment_type.endswith(_PRICED_GENERATIONS):
            return self.assumed_capacity_usd(prices)
        return None

    def capacity_usd(self, prices: PriceList) -> float | None:
        return self.assumed_capacity_usd(prices) if self.throughput_mbps else None

    def assumed_capacity_usd(self, prices: PriceList) -> float:
        # The third generation has the second's prices, and a later one is taken at them too.
        zones, _, generation = (self.deployment_type or "SINGLE_AZ_1").rpartition("_")
        stem = f"fsx/{zones}_{min(generation, '2')}"
        return fsx_server.capacity_usd(stem, self.throughput_mbps, self.ssd_gib, self.ssd_iops, prices)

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


def fsx_system(known: FsxFacts, use: StorageUse, is_new: bool = False) -> FsxSystem:
    """Returns the file system as it is under an arm's settings."""
    per_pair = float(use.settings.get("fsx.throughput_capacity", known.throughput_mbps))
    automatic_iops = FREE_IOPS_PER_GIB * known.ssd_gib
    ssd_iops = use.settings.get("fsx.ssd_iops", automatic_iops if known.ssd_iops is None else known.ssd_iops)
    region, created_at = known.region or use.region, known.created_at or fsx_limits.DATE
    generation = fsx_limits.generation_of(known.deployment_type, region, created_at)
    multi_az = known.deployment_type.startswith("MULTI")
    server, write_ceiling_mbps = None, 0
    if generation:
        server = generation.servers.get(round(per_pair))
        single_az_mbps, multi_az_mbps = generation.write_mbps
        write_ceiling_mbps = multi_az_mbps if multi_az else single_az_mbps
        automatic_iops = min(automatic_iops, generation.max_ssd_iops * known.ha_pairs)
    cache_bytes: float = fsx_limits.SMALLEST_FSX_CACHE_BYTES
    if server:
        cache_bytes = server.memory_gb * 1e9
        if use.settings.get("ontap.nvme_cache", known.nvme_cache is not False):
            single_az_gb, multi_az_gb = server.nvme_gb
            cache_bytes += (multi_az_gb if multi_az else single_az_gb) * 1e9
    return FsxSystem(
        deployment_type=known.deployment_type,
        pairs=known.ha_pairs,
        volume_pairs=1 if known.ha_pairs == 1 else known.volume_pairs,
        throughput_mbps=per_pair * known.ha_pairs,
        ssd_iops=automatic_iops if isinstance(ssd_iops, str) else ssd_iops,
        ssd_gib=known.ssd_gib,
        server=server,
        write_ceiling_mbps=write_ceiling_mbps,
        cache_bytes=cache_bytes,
        tiers=use.waits_for_tiering or use.settings.get("ontap.tiering_policy", known.tiering_policy) == "all",
        is_new=is_new,
    )


def _pool_usd(reads: float, writes: float, prices: PriceList) -> float:
    return reads * prices["pool/standard/read"] + writes * prices["pool/standard/write"]
