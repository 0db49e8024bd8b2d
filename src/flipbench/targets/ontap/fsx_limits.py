"""The limits of FSx for ONTAP that AWS publishes but no describe call gives. None was measured by us."""

from typing import NamedTuple

DATE = "2026-12"


class FileServer(NamedTuple):
    """One HA pair of FSx for ONTAP. Pairs of figures are baseline and burst, or Single-AZ and Multi-AZ."""

    network_mbps: tuple[int, int]
    memory_gb: int
    nvme_gb: tuple[int, int]
    disk_burst_mbps: int
    disk_iops: tuple[int, int]


_FASTER_REGIONS = ("us-east-1", "us-east-2", "us-west-2", "eu-west-1")
_FASTER_SINCE = "2022-11-28"
_FIRST_GENERATION_FASTER = {
    128: FileServer((188, 1500), 16, (0, 205), 1250, (6000, 40_000)),
    256: FileServer((375, 1500), 32, (0, 442), 1250, (12_000, 40_000)),
    512: FileServer((750, 1500), 64, (0, 918), 1250, (20_000, 40_000)),
    1024: FileServer((1500, 1500), 128, (0, 1868), 1250, (40_000, 40_000)),
    2048: FileServer((3125, 3125), 256, (3800, 3736), 2048, (80_000, 80_000)),
    4096: FileServer((6250, 6250), 512, (7600, 7472), 4096, (160_000, 160_000)),
}
_FIRST_GENERATION = {
    128: FileServer((150, 1250), 16, (0, 118), 600, (6000, 18_750)),
    256: FileServer((300, 1250), 32, (0, 268), 600, (12_000, 18_750)),
    512: FileServer((625, 1250), 64, (0, 536), 512, (18_750, 18_750)),
    1024: FileServer((1500, 1500), 128, (0, 1736), 1024, (40_000, 40_000)),
    2048: FileServer((3125, 3125), 256, (3600, 3472), 2048, (80_000, 80_000)),
}
_SECOND_GENERATION = {
    384: FileServer((781, 3750), 16, (0, 205), 3125, (12_500, 100_000)),
    768: FileServer((1563, 5000), 32, (0, 442), 3125, (25_000, 100_000)),
    1536: FileServer((3125, 6250), 64, (918, 918), 3125, (50_000, 100_000)),
    3072: FileServer((6250, 6250), 128, (1868, 1868), 3072, (100_000, 100_000)),
    6144: FileServer((12_500, 12_500), 256, (3736, 3736), 6144, (200_000, 200_000)),
}
_THIRD_GENERATION = {
    384: FileServer((521, 2500), 16, (0, 205), 3125, (15_000, 120_000)),
    768: FileServer((1042, 3333), 32, (0, 442), 3125, (30_000, 120_000)),
    1536: FileServer((2083, 4167), 64, (918, 918), 3125, (60_000, 120_000)),
    3072: FileServer((4167, 4167), 128, (1868, 1868), 3072, (120_000, 120_000)),
    6144: FileServer((8333, 8333), 256, (3768, 3736), 6144, (240_000, 240_000)),
    12288: FileServer((16_667, 16_667), 512, (7536, 7536), 12_288, (480_000, 480_000)),
    18432: FileServer((25_000, 25_000), 768, (11_304, 11_304), 18_432, (720_000, 720_000)),
}
SSD_MBPS_PER_TIB = 768
MAX_IOPS_PER_GIB = 50
# What the first generation's highest level needs.
TOP_MBPS, TOP_GIB, TOP_IOPS = 4096, 5120, 160_000
SMALLEST_FSX_CACHE_BYTES = 16 * 10**9


class Generation(NamedTuple):
    """What one HA pair of a generation can have."""

    # By throughput capacity, in MBps.
    servers: dict[int, FileServer]
    # The most that it writes, whatever its throughput capacity: Single-AZ and Multi-AZ.
    write_mbps: tuple[int, int]
    max_ssd_iops: int


_GENERATIONS = {
    "1": Generation(_FIRST_GENERATION, (750, 1300), 80_000),
    "2": Generation(_SECOND_GENERATION, (2048, 2048), 200_000),
    "3": Generation(_THIRD_GENERATION, (4500, 4500), 720_000),
}
_FIRST_IN_FASTER_REGIONS = Generation(_FIRST_GENERATION_FASTER, (1000, 1800), 160_000)
THROUGHPUT_LEVELS = sorted({*_FIRST_GENERATION_FASTER, *_SECOND_GENERATION, *_THIRD_GENERATION})


def generation_of(deployment_type: str, region: str | None, created_at: str) -> Generation | None:
    """Returns the limits of a deployment type, or None for one that is newer than this table."""
    number = deployment_type.rpartition("_")[2]
    if number == "1" and region in _FASTER_REGIONS and created_at >= _FASTER_SINCE:
        return _FIRST_IN_FASTER_REGIONS
    return _GENERATIONS.get(number)
