"""The limits and prices of FSx for OpenZFS. None was measured, or checked against a bill."""

from dataclasses import dataclass

from flipbench.core.formats.prices import PriceItem
from flipbench.core.plugins.gauge import Gauge
from flipbench.core.plugins.load import Load, Speed
from flipbench.core.plugins.prices import REGIONS, CostCase, CostLines, PriceList
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.plugins.storage import ServerCache, StorageModel
from flipbench.core.units import MIB
from flipbench.targets import fsx_server
from flipbench.targets.openzfs.limits import ZfsServer

# That of the smallest file server, for one that could not be looked up.
_SMALLEST_CACHE_BYTES = 2e9
_SINGLE_AZ = {"gib": (0.09, 0.108), "iops": (0.006, 0.0072), "mbps": (0.26, 0.327)}
_SINGLE_AZ_HA = {"gib": (0.09, 0.108), "iops": (0.012, 0.0144), "mbps": (0.52, 0.654)}
# Each deployment type, with its name in the Price List API where that is known, and its built-in prices.
_DEPLOYMENTS = {
    "SINGLE_AZ_1": ("Single-AZ", _SINGLE_AZ),
    "SINGLE_AZ_2": ("Single-AZ_2", _SINGLE_AZ),
    "SINGLE_AZ_HA_1": (None, _SINGLE_AZ_HA),
    "SINGLE_AZ_HA_2": (None, _SINGLE_AZ_HA),
    "MULTI_AZ_1": ("Multi-AZ", {"gib": (0.18, 0.216), "iops": (0.012, 0.0144), "mbps": (0.87, 1.095)}),
}


def _price_items() -> dict[str, PriceItem]:
    items = {}
    for deployment_type, (option, prices) in _DEPLOYMENTS.items():
        # Only the prices of SINGLE_AZ_1 in us-east-1 were found in a published list.
        unconfirmed_in = REGIONS[1:] if deployment_type == "SINGLE_AZ_1" else REGIONS
        for unit, usd in prices.items():
            query = fsx_server.price_query("OpenZFS", option, unit) if option else None
            items[f"openzfs/{deployment_type}/{unit}"] = PriceItem(usd, query, unconfirmed_in)
    return items


PRICE_ITEMS = _price_items()


@dataclass(frozen=True)
class ZfsStorage(StorageModel):
    """Figures are of the whole file system, and zero where it could not be looked up."""

    deployment_type: str
    server: ZfsServer | None
    throughput_mbps: float
    ssd_gib: float
    ssd_iops: float

    reports_server_cpu = True
    usual_speed = Speed(0.0005, 250 * MIB)
    remedies = fsx_server.REMEDIES

    @property
    def created(self) -> bool:
        return False

    @property
    def cache(self) -> ServerCache:
        if self.server is None:
            return ServerCache(_SMALLEST_CACHE_BYTES, exact=False)
        return ServerCache((self.server.memory_gb + self.server.nvme_gb) * 1e9, exact=True)

    @property
    def bills_zone_traffic(self) -> bool:
        return not self.deployment_type.startswith("MULTI")

    def gauges(self, clients: int, load: Load | None, view: ServerView) -> list[Gauge]:
        gauges = [*fsx_server.server_gauges(self._rates, self.ssd_iops, load, view)]
        if load and load.write_bytes and self.throughput_mbps:
            gauges.append(fsx_server.capacity_gauge(load.write_bytes, self.throughput_mbps))
        return gauges

    @property
    def _rates(self) -> fsx_server.ServerRates | None:
        if self.server is None:
            return None
        baseline_mbps, burst_mbps = self.server.network_mbps
        return fsx_server.ServerRates(
            network_bytes_per_second=(baseline_mbps * 1e6, burst_mbps * 1e6),
            disk_bytes_per_second=(self.throughput_mbps * 1e6, self.server.disk_burst_mbps * 1e6),
            disk_iops=self.server.disk_iops,
        )

    def knows_every_limit(self, gauges: list[Gauge], view: ServerView) -> bool:
        needed = {"cpu_percent", "network_percent", "disk_throughput_percent", "disk_iops_percent", "ssd_iops_percent"}
        return needed <= view.values.keys()

    def monthly_usd(self, clients: int, prices: PriceList) -> float | None:
        if self.deployment_type not in _DEPLOYMENTS:
            return None
        stem = f"openzfs/{self.deployment_type}"
        return fsx_server.capacity_usd(stem, self.throughput_mbps, self.ssd_gib, self.ssd_iops, prices)

    def metered_usd(self, moved: Load, direct: bool, case: CostCase, prices: PriceList) -> CostLines:
        return {}
