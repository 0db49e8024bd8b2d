"""The limits and prices of S3 Standard, and the requests that Mountpoint makes of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from flipbench.core.fio.options import block_sizes, is_random, read_share
from flipbench.core.formats.prices import PriceItem, PriceQuery
from flipbench.core.models import Options, Value
from flipbench.core.plugins.gauge import Gauge
from flipbench.core.plugins.load import Load, Speed
from flipbench.core.plugins.prices import CostCase, CostLines, PriceList
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.plugins.storage import StorageModel
from flipbench.core.units import GIB, KIB, MIB
from flipbench.targets.mountpoint.jobs import file_bytes

_USUAL_PART_BYTES = 8 * MIB
# After an open or a seek, Mountpoint asks for this much first, and then for whole parts.
_FIRST_REQUEST_BYTES = MIB + 128 * KIB
# What AWS promises for one prefix. S3 goes higher once it has divided a busy one.
_GETS_PER_SECOND, _PUTS_PER_SECOND = 5500, 3500

PRICE_ITEMS = {
    "s3/standard/gib": PriceItem(
        (0.023, 0.025), PriceQuery("AmazonS3", {"volumeType": "Standard"}, "TimedStorage-ByteHrs", first_tier=True)
    ),
    # GET and HEAD; and PUT, POST and LIST.
    "s3/standard/get": PriceItem((0.0004e-3, 0.00037e-3), PriceQuery("AmazonS3", {"group": "S3-API-Tier2"})),
    "s3/standard/put": PriceItem((0.005e-3, 0.0047e-3), PriceQuery("AmazonS3", {"group": "S3-API-Tier1"})),
}


def part_bytes(settings: Mapping[str, Value], side: Literal["read", "write"]) -> int:
    return int(settings.get(f"mountpoint.{side}_part_size", _USUAL_PART_BYTES))


@dataclass(frozen=True)
class BucketStorage(StorageModel):
    # The study's own files in it.
    stored_bytes: int
    settings: Mapping[str, Value]
    jobs: Sequence[Options] = ()

    usual_speed = Speed(0.03, 90 * MIB)
    remedies = {"s3-requests": "Use larger blocks or parts, or keep up the load until S3 divides the prefix."}

    @property
    def created(self) -> bool:
        """Returns True, since the study pays for its keys in any bucket, and nobody else uses them."""
        return True

    @property
    def bills_zone_traffic(self) -> bool:
        return False

    def for_jobs(self, jobs: Sequence[Options]) -> Self:
        return replace(self, jobs=jobs)

    def gauges(self, clients: int, load: Load | None, view: ServerView) -> list[Gauge]:
        """Returns the requests that S3 counted, or else the fewest that can have moved the load."""
        load = load or Load()
        gets = view.values.get("read_iops", load.read_bytes / part_bytes(self.settings, "read"))
        puts = view.values.get("write_iops", load.write_bytes / part_bytes(self.settings, "write"))
        return [
            Gauge("s3-requests", f"S3's rate of {name} for one prefix", "IOPS", used, ceiling, soft=True)
            for name, used, ceiling in (("GETs", gets, _GETS_PER_SECOND), ("PUTs", puts, _PUTS_PER_SECOND))
        ]

    def knows_every_limit(self, gauges: list[Gauge], view: ServerView) -> bool:
        """Returns False: Mountpoint's own threads, connections and read-ahead have no gauge."""
        return False

    def monthly_usd(self, clients: int, prices: PriceList) -> float:
        return self.stored_bytes / GIB * prices["s3/standard/gib"]

    def metered_usd(self, moved: Load, direct: bool, case: CostCase, prices: PriceList) -> CostLines:
        gets, puts = self.requests(moved, case)
        return {"S3 requests": gets * prices["s3/standard/get"] + puts * prices["s3/standard/put"]}

    def requests(self, moved: Load, case: CostCase) -> tuple[float, float]:
        """Estimates the requests that move some data: those priced as a GET, and those priced as a PUT.

        Where jobs differ, every byte is priced as the dearest job's.
        """
        readers = [job for job in self.jobs if read_share(job)]
        gets = moved.read_bytes * max(map(self._gets_per_byte, readers), default=0)
        cache = self.settings.get("mountpoint.cache", "off")
        if case is CostCase.BEST and cache != "off" and int(cache) >= self.stored_bytes:
            gets = 0
        reopening = [job for job in readers if int(job.get("nrfiles", 1)) > 1 and not is_random(job)]
        opens = moved.read_bytes / min(map(file_bytes, reopening), default=math.inf)
        uploads = moved.write_bytes / min(map(file_bytes, self.jobs), default=math.inf)
        # Looking a name up takes a HEAD and a LIST. An upload is begun and completed, and its last part is short.
        look_ups = opens + uploads + moved.metadata_reads
        return gets + look_ups, moved.write_bytes / part_bytes(self.settings, "write") + 3 * uploads + look_ups

    def _gets_per_byte(self, job: Options) -> float:
        run_bytes = min(block_sizes(job)) if is_random(job) else file_bytes(job)
        parts = math.ceil(max(run_bytes - _FIRST_REQUEST_BYTES, 0) / part_bytes(self.settings, "read"))
        # Past half of the first request, it reads ahead as far as it has come. A seek throws that away.
        wasted = max(parts, 1) if is_random(job) and 2 * run_bytes > _FIRST_REQUEST_BYTES else 0
        return (1 + parts + wasted) / run_bytes
