"""The limits and prices of FSx for Lustre, from AWS's tables for Persistent 2. None was measured."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from flipbench.core.formats.prices import PriceItem, PriceQuery
from flipbench.core.plugins.gauge import Gauge, burst_from
from flipbench.core.plugins.load import Load, Speed
from flipbench.core.plugins.prices import REGIONS, CostCase, CostLines, PriceList
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.plugins.storage import ServerCache, StorageModel
from flipbench.core.units import GIB, MIB
from flipbench.targets import fsx_server

# One storage target, which is also the smallest file system. A file server has two.
TARGET_GIB = 1200
# AWS's tables call 1,200 GiB 1.2 TiB.
_GIB_PER_TABLE_TIB = 1000
_CLIENT_TO_SERVER_BYTES_PER_SECOND = 5e9 / 8
_CLIENT_BYTES_PER_SECOND = 100e9 / 8
_LARGER = "Raise target.tier or target.size."


class LustreTier(NamedTuple):
    """For each TiB. A rate is a baseline and a burst, in MB/s."""

    network_mbps: tuple[float, float]
    disk_mbps: tuple[float, float]
    cache_gib: float
    # For a GiB and a month, in the order of `REGIONS`.
    usd: tuple[float, float]


TIERS = {
    125: LustreTier((320, 1300), (125, 500), 3.4, (0.145, 0.188)),
    250: LustreTier((640, 1300), (250, 500), 6.8, (0.21, 0.282)),
    500: LustreTier((1300, 1300), (500, 500), 13.7, (0.34, 0.471)),
    1000: LustreTier((2600, 2600), (1000, 1000), 27.3, (0.6, 0.849)),
}


def _price_item(tier: int) -> PriceItem:
    product = {"fileSystemType": "Lustre", "productFamily": "Storage", "storageType": "SSD"}
    query = PriceQuery("AmazonFSx", product | {"throughputCapacity": str(tier)})
    return PriceItem(TIERS[tier].usd, query, unconfirmed_in=REGIONS[1:] if tier == 125 else REGIONS)


PRICE_ITEMS = {f"lustre/{tier}/gib": _price_item(tier) for tier in TIERS}


@dataclass(frozen=True)
class LustreStorage(StorageModel):
    """`tier` is None for a file system that the tables do not cover, or that could not be looked up."""

    tier: int | None
    size_gib: int
    is_new: bool
    # The study's own files on it.
    stored_bytes: int

    usual_speed = Speed(0.0005, 250 * MIB)
    remedies = {
        "server-network": _LARGER,
        "server-disk-throughput": _LARGER,
        "server-disk-iops": _LARGER,
        "client-to-servers": "Use more clients, or raise target.size for more file servers.",
    }

    @property
    def created(self) -> bool:
        return self.is_new

    @property
    def cache(self) -> ServerCache | None:
        if self.tier is None:
            return None
        return ServerCache(TIERS[self.tier].cache_gib * GIB * self.size_gib / _GIB_PER_TABLE_TIB, exact=True)

    @property
    def max_write_bytes_per_second(self) -> float | None:
        return self._rates.network_bytes_per_second[1] if self._rates else None

    @property
    def _rates(self) -> fsx_server.ServerRates | None:
        if self.tier is None:
            return None
        tier, scale = TIERS[self.tier], 1e6 * self.size_gib / _GIB_PER_TABLE_TIB
        network, disk = ((baseline * scale, burst * scale) for baseline, burst in (tier.network_mbps, tier.disk_mbps))
        return fsx_server.ServerRates(network, disk, disk_iops=None)

    def gauges(self, clients: int, load: Load | None, view: ServerView) -> list[Gauge]:
        rates, cache = self._rates, self.cache
        gauges = [*fsx_server.server_gauges(rates, 0, load, view)]
        if load is None or rates is None or cache is None:
            return gauges
        if "disk_throughput_percent" not in view.values:
            # This is an estimate: the reads that miss the cache are taken to be spread over all the study's files.
            misses = max(1 - cache.size_bytes / self.stored_bytes, 0) if self.stored_bytes else 0
            used, levels = load.write_bytes + misses * load.read_bytes, rates.disk_bytes_per_second
            subject = "the file server's disk throughput"
            gauges.append(
                Gauge("server-disk-throughput", subject, "B/s", used, levels[1], burst_from(*levels), soft=True)
            )
        servers = math.ceil(self.size_gib / (2 * TARGET_GIB))
        each = min(servers * _CLIENT_TO_SERVER_BYTES_PER_SECOND, _CLIENT_BYTES_PER_SECOND)
        used = max(load.read_bytes, load.write_bytes) / clients
        return [*gauges, Gauge("client-to-servers", "one client's path to the file servers", "B/s", used, each)]

    def knows_every_limit(self, gauges: list[Gauge], view: ServerView) -> bool:
        needed = {"network_percent", "disk_throughput_percent", "disk_iops_percent"}
        return self.tier is not None and needed <= view.values.keys()

    def monthly_usd(self, clients: int, prices: PriceList) -> float | None:
        return None if self.tier is None else self.size_gib * prices[f"lustre/{self.tier}/gib"]

    def metered_usd(self, moved: Load, direct: bool, case: CostCase, prices: PriceList) -> CostLines:
        return {}
