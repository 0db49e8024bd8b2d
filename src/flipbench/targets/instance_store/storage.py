"""The limits of instance store disks. The figures are AWS's; none was measured by us."""

from dataclasses import dataclass

from flipbench.core.diagnosis.published import vcpus
from flipbench.core.plugins.gauge import Gauge
from flipbench.core.plugins.load import Load, Speed
from flipbench.core.plugins.prices import CostCase, CostLines, PriceList
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.plugins.storage import StorageModel
from flipbench.core.units import KIB, MIB

# Random reads and writes of 4 KiB a second, over all the disks of a `large`. Other sizes go by their vCPUs.
_LARGE_IOPS = {
    "c6id": (33_542, 16_771),
    "m6id": (33_542, 16_771),
    "r6id": (33_542, 16_771),
    "i4i": (50_000, 27_500),
}
_RATED_BLOCK_BYTES = 4 * KIB
_METAL_VCPUS = 128


def published_iops(instance_type: str | None) -> tuple[float, float] | None:
    """Returns the reads and the writes a second of all an instance type's disks, if the table has it."""
    family, _, size = (instance_type or "").partition(".")
    if instance_type is None or family not in _LARGE_IOPS:
        return None
    larges = (_METAL_VCPUS if size == "metal" else vcpus(instance_type)) / 2
    reads, writes = _LARGE_IOPS[family]
    return reads * larges, writes * larges


@dataclass(frozen=True)
class InstanceDisks(StorageModel):
    """The disks of each client."""

    instance_type: str | None
    # How many disks each write goes to, if that is known.
    write_copies: int | None

    client_path = "none"
    comes_with_client = True
    usual_speed = Speed(0.0001, 250 * MIB)
    remedies = {"instance-store-iops": "Use a larger clients.instance_type."}

    @property
    def created(self) -> bool:
        return True

    def gauges(self, clients: int, load: Load | None, view: ServerView) -> list[Gauge]:
        rated = published_iops(self.instance_type)
        if load is None or rated is None:
            return []
        gauges = []
        for side, iops, moved, ceiling in (
            ("read", load.read_iops, load.read_bytes, rated[0]),
            (
                "write",
                load.write_iops * (self.write_copies or 0),
                load.write_bytes * (self.write_copies or 0),
                rated[1],
            ),
        ):
            if iops and round(moved / iops) <= _RATED_BLOCK_BYTES:
                subject = f"the instance store's {side} IOPS limit"
                gauges.append(Gauge("instance-store-iops", subject, "IOPS", iops / clients, ceiling))
        return gauges

    def knows_every_limit(self, gauges: list[Gauge], view: ServerView) -> bool:
        """Returns False, since AWS publishes no limit for throughput, or for reads and writes together."""
        return False

    def monthly_usd(self, clients: int, prices: PriceList) -> float:
        return 0

    def metered_usd(self, moved: Load, direct: bool, case: CostCase, prices: PriceList) -> CostLines:
        return {}
