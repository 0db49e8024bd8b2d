"""The limits and prices of EBS volumes. The figures are AWS's; none was measured or checked against a bill."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from flipbench.core.formats.prices import PriceItem, PriceQuery
from flipbench.core.plugins.gauge import Gauge, burst_from, is_spent
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.prices import CostCase, CostLines, PriceList
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.plugins.storage import StorageModel
from flipbench.core.units import KIB, MIB
from flipbench.targets.raid import copies_written

# An SSD volume counts an I/O of up to this size as one.
_LARGEST_OPERATION_BYTES = 256 * KIB
_GP2_CREDITS = 5.4e6
_GP3_FREE_IOPS, _GP3_FREE_MIBPS = 3000, 125
# io2 IOPS cost 30% less above each of these.
_IO2_STEPS = (32_000, 64_000)


def _price(volume_type: str, family: str, usd: tuple[float, float], usage: str = "") -> PriceItem:
    return PriceItem(usd, PriceQuery("AmazonEC2", {"productFamily": family, "volumeApiName": volume_type}, usage))


PRICE_ITEMS = {
    "ebs/gp3/gib": _price("gp3", "Storage", (0.08, 0.096)),
    "ebs/gp3/iops": _price("gp3", "System Operation", (0.005, 0.006), "EBS:VolumeP-IOPS.gp3"),
    "ebs/gp3/mibps": _price("gp3", "Provisioned Throughput", (0.04, 0.048)),
    "ebs/gp2/gib": _price("gp2", "Storage", (0.10, 0.12)),
    "ebs/io1/gib": _price("io1", "Storage", (0.125, 0.142)),
    "ebs/io1/iops": _price("io1", "System Operation", (0.065, 0.074), "EBS:VolumeP-IOPS.piops"),
    "ebs/io2/gib": _price("io2", "Storage", (0.125, 0.142)),
    "ebs/io2/iops": _price("io2", "System Operation", (0.065, 0.074), "EBS:VolumeP-IOPS.io2"),
    "ebs/st1/gib": _price("st1", "Storage", (0.045, 0.054)),
    "ebs/sc1/gib": _price("sc1", "Storage", (0.015, 0.018)),
}


@dataclass(frozen=True)
class EbsVolumes(StorageModel):
    """The volumes that each client gets. Sizes and rates are those of one volume."""

    type: str
    per_client: int
    raid: int | None
    size_gib: float
    iops: float
    throughput_mibps: float
    burst_iops: float | None = None
    burst_throughput_mibps: float | None = None

    client_path = "ebs"
    remedies = {
        "volume-iops": "Raise target.iops, or stripe over more target.volumes.",
        "volume-throughput": "Raise target.throughput, or stripe over more target.volumes.",
    }

    @property
    def created(self) -> bool:
        return True

    def remedy(self, limit: str) -> str:
        """Only gp3 has a throughput to set, and only it, io1 and io2 have IOPS. The others grow with their size."""
        if self.type == "gp3":
            return super().remedy(limit)
        if self.type in ("io1", "io2"):
            return self.remedies["volume-iops"]
        return "Raise target.size, stripe over more target.volumes, or use type: gp3."

    def gauges(self, clients: int, load: Load | None, view: ServerView) -> list[Gauge]:
        load = self.device_load(load, view)
        return [] if load is None else [*self._gauges(clients, load, view)]

    def device_load(self, load: Load | None, view: ServerView) -> Load | None:
        """Returns what the volumes did: as CloudWatch counted it, or else from the clients' I/O and the RAID level."""
        names = ("read_iops", "write_iops", "read_bytes_per_second", "write_bytes_per_second")
        counted = Load(*(view.values.get(name, 0) for name in names))
        if counted.iops and counted.bytes:
            return counted
        copies = copies_written(self.raid, self.per_client) or 0
        if load is None or (load.write_iops and not copies):
            return None
        reads, writes = (
            iops * math.ceil(moved / iops / _LARGEST_OPERATION_BYTES - 0.01) if iops else 0
            for iops, moved in ((load.read_iops, load.read_bytes), (load.write_iops, load.write_bytes))
        )
        return Load(reads, writes * copies, load.read_bytes, load.write_bytes * copies)

    def _gauges(self, clients: int, load: Load, view: ServerView) -> Iterator[Gauge]:
        count, spent = self.per_client * clients, is_spent(view.values, "burst_balance_percent")
        whose = f"the {self.type} volume's" if count == 1 else f"the {count} {self.type} volumes'"
        seconds_left = view.seconds_left.get("burst_balance_percent")
        # Hard disks count in MiB, so their throughput says it all.
        if self.type not in ("st1", "sc1"):
            sustained, ceiling = self.iops * count, (self.burst_iops or self.iops) * count
            if spent is False and load.iops > sustained:
                credits = view.values["burst_balance_percent"] / 100 * _GP2_CREDITS * count
                seconds_left = credits / (load.iops - sustained)
            baseline = burst_from(sustained, ceiling)
            yield Gauge("volume-iops", f"{whose} IOPS limit", "IOPS", load.iops, ceiling, baseline, spent, seconds_left)
        sustained = self.throughput_mibps * MIB * count
        ceiling = (self.burst_throughput_mibps or self.throughput_mibps) * MIB * count
        subject, baseline = f"{whose} throughput limit", burst_from(sustained, ceiling)
        yield Gauge("volume-throughput", subject, "B/s", load.bytes, ceiling, baseline, spent, seconds_left)

    def monthly_usd(self, clients: int, prices: PriceList) -> float:
        charged = {"gib": self.size_gib}
        if self.type == "gp3":
            charged |= {"iops": self.iops - _GP3_FREE_IOPS, "mibps": self.throughput_mibps - _GP3_FREE_MIBPS}
        elif self.type in ("io1", "io2"):
            steps = _IO2_STEPS if self.type == "io2" else ()
            discounted = sum(0.3 * 0.7**n * max(self.iops - step, 0) for n, step in enumerate(steps))
            charged["iops"] = self.iops - discounted
        one_volume = sum(amount * prices[f"ebs/{self.type}/{unit}"] for unit, amount in charged.items() if amount > 0)
        return one_volume * self.per_client * clients

    def metered_usd(self, moved: Load, direct: bool, case: CostCase, prices: PriceList) -> CostLines:
        return {}
