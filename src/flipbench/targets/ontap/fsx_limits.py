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
SMALLEST_FSX_CACHE_BYTES = 16 * 10**9


def file_server(deployment_type: str, mbps_per_pair: float, region: str | None, created_at: str) -> FileServer | None:
    first = _FIRST_GENERATION_FASTER if region in _FASTER_REGIONS and created_at >= _FASTER_SINCE else _FIRST_GENERATION
    return {"1": first, "2": _SECOND_GENERATION}.get(deployment_type[-1:], {}).get(round(mbps_per_pair))
