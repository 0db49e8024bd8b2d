"""The limits of FSx for OpenZFS, from the tables for SSD storage in AWS's user guide. None was measured by us."""

from typing import NamedTuple


class ZfsServer(NamedTuple):
    """A file server. Pairs of figures are baseline and burst."""

    network_mbps: tuple[int, int]
    memory_gb: int
    nvme_gb: int
    disk_burst_mbps: int
    disk_iops: tuple[int, int]


# Each table is by throughput capacity, in MBps.
_FIRST = {
    64: ZfsServer((200, 3200), 2, 0, 1024, (2500, 40000)),
    128: ZfsServer((400, 3200), 4, 0, 1024, (5000, 40000)),
    256: ZfsServer((800, 3200), 8, 0, 1024, (10000, 40000)),
    512: ZfsServer((1600, 3200), 16, 0, 1024, (20000, 40000)),
    1024: ZfsServer((3200, 3200), 32, 0, 1024, (40000, 40000)),
    2048: ZfsServer((6400, 6400), 64, 0, 2048, (80000, 80000)),
    3072: ZfsServer((9600, 9600), 96, 0, 3072, (120000, 120000)),
    4096: ZfsServer((12800, 12800), 128, 0, 4096, (160000, 160000)),
}
_FIRST_IN_LARGE_MEMORY_REGIONS = {
    64: ZfsServer((97, 1562), 8, 0, 1024, (2500, 40000)),
    128: ZfsServer((195, 1562), 16, 0, 1024, (5000, 40000)),
    256: ZfsServer((390, 1562), 32, 0, 1024, (10000, 40000)),
    512: ZfsServer((781, 1562), 64, 0, 1024, (20000, 40000)),
    1024: ZfsServer((1562, 1562), 128, 0, 1024, (40000, 40000)),
    2048: ZfsServer((3125, 3125), 256, 0, 2048, (80000, 80000)),
    3072: ZfsServer((4687, 4687), 384, 0, 3072, (120000, 120000)),
    4096: ZfsServer((6250, 6250), 512, 0, 4096, (160000, 160000)),
}
_SECOND = {
    160: ZfsServer((375, 3125), 8, 40, 3125, (6250, 100000)),
    320: ZfsServer((775, 3750), 16, 80, 3125, (12500, 100000)),
    640: ZfsServer((1550, 5000), 32, 160, 3125, (25000, 100000)),
    1280: ZfsServer((3125, 6250), 64, 320, 3125, (50000, 100000)),
    2560: ZfsServer((6250, 6250), 128, 640, 2560, (100000, 100000)),
    3840: ZfsServer((9375, 9375), 192, 960, 3840, (150000, 150000)),
    5120: ZfsServer((12500, 12500), 256, 1280, 5120, (200000, 200000)),
    7680: ZfsServer((18750, 18750), 384, 1920, 7680, (300000, 300000)),
    10240: ZfsServer((21000, 21000), 512, 2560, 10240, (400000, 400000)),
}
_MULTI_AZ_IN_LARGE_MEMORY_REGIONS = {
    160: ZfsServer((195, 1562), 16, 0, 1250, (6000, 40000)),
    320: ZfsServer((390, 1562), 32, 0, 1250, (12000, 40000)),
    640: ZfsServer((781, 1562), 64, 0, 1250, (20000, 40000)),
    1280: ZfsServer((1562, 1562), 128, 0, 1280, (40000, 40000)),
    2560: ZfsServer((3125, 3125), 256, 0, 2560, (80000, 80000)),
    3840: ZfsServer((4687, 4687), 384, 0, 3840, (120000, 120000)),
    5120: ZfsServer((6250, 6250), 512, 0, 5120, (160000, 160000)),
}
_MULTI_AZ_ELSEWHERE = {
    160: ZfsServer((400, 3200), 4, 0, 1187, (5000, 40000)),
    320: ZfsServer((800, 3200), 8, 0, 1187, (10000, 40000)),
    640: ZfsServer((1600, 3400), 16, 0, 1187, (20000, 40000)),
    1280: ZfsServer((3200, 3200), 32, 0, 1280, (40000, 40000)),
    2560: ZfsServer((6400, 6400), 64, 0, 2560, (80000, 80000)),
    3840: ZfsServer((9600, 9600), 96, 0, 3840, (120000, 120000)),
    5120: ZfsServer((12800, 12800), 128, 0, 5120, (160000, 160000)),
}
_LARGE_MEMORY_REGIONS = ("af-south-1", "me-central-1")
# Where Multi-AZ has the second generation's servers, without their NVMe cache, and since when.
_FASTER_MULTI_AZ_SINCE = {
    **dict.fromkeys(("us-east-1", "us-east-2", "us-west-1", "us-west-2", "us-gov-west-1"), ""),
    **dict.fromkeys(("eu-west-1", "eu-south-2", "eu-central-1", "eu-central-2", "eu-north-1"), ""),
    **dict.fromkeys(("ap-northeast-1", "ap-northeast-2", "ap-southeast-1", "ap-southeast-2"), ""),
    **dict.fromkeys(("ca-central-1", "ap-south-1"), "2024-07-09"),
}


def servers_of(deployment_type: str, region: str | None, created_at: str | None) -> dict[int, ZfsServer]:
    """Returns the file servers of a deployment type, or none for a type that is newer than these tables."""
    if deployment_type in ("SINGLE_AZ_1", "SINGLE_AZ_HA_1"):
        return _FIRST_IN_LARGE_MEMORY_REGIONS if region in _LARGE_MEMORY_REGIONS else _FIRST
    if deployment_type in ("SINGLE_AZ_2", "SINGLE_AZ_HA_2"):
        return _SECOND
    if deployment_type != "MULTI_AZ_1":
        return {}
    since = _FASTER_MULTI_AZ_SINCE.get(region or "")
    if since is not None and (created_at or since) >= since:
        return {mbps: server._replace(nvme_gb=0) for mbps, server in _SECOND.items()}
    return _MULTI_AZ_IN_LARGE_MEMORY_REGIONS if region in _LARGE_MEMORY_REGIONS else _MULTI_AZ_ELSEWHERE
