"""The FSx API's view of an OpenZFS volume and its file system."""

from collections.abc import Callable
from datetime import UTC
from typing import Any, NamedTuple

from flipbench.aws.sdk import error_code
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import ServiceWindow
from flipbench.targets.fsx_updates import FsxUpdate, updates_of
from flipbench.targets.fsx_windows import windows_of

# `World.aws`.
Aws = Callable[..., Any]
ALLOWED_TAG = {"Key": "flipbench", "Value": "allowed"}


class ZfsVolume(NamedTuple):
    id: str
    arn: str
    file_system: str
    lifecycle: str
    # As FSx gives it, with `VolumePath`, `RecordSizeKiB`, `DataCompressionType`, `ReadOnly` and `NfsExports`.
    configuration: dict[str, Any]
    # Oldest first.
    updates: list[FsxUpdate]


class ZfsFileSystem(NamedTuple):
    id: str
    arn: str
    allowed: bool
    lifecycle: str
    deployment_type: str
    storage_type: str
    subnet: str
    host: str
    throughput_mbps: int
    ssd_gib: int
    ssd_iops: int
    created_at: str
    windows: list[ServiceWindow]


def volume(aws: Aws, volume_id: str) -> ZfsVolume:
    try:
        listed = aws("fsx").describe_volumes(VolumeIds=[volume_id])["Volumes"]
    except Exception as error:
        if error_code(error) != "VolumeNotFound":
            raise
        listed = []
    if not listed or "OpenZFSConfiguration" not in listed[0]:
        raise FlipbenchError(f"There is no FSx for OpenZFS volume {volume_id} in this region. Correct target.volume.")
    found = listed[0]
    return ZfsVolume(
        id=volume_id,
        arn=found["ResourceARN"],
        file_system=found["FileSystemId"],
        lifecycle=found["Lifecycle"],
        configuration=found["OpenZFSConfiguration"],
        updates=updates_of(found, "VOLUME_UPDATE"),
    )


def file_system(aws: Aws, file_system_id: str) -> ZfsFileSystem:
    found = aws("fsx").describe_file_systems(FileSystemIds=[file_system_id])["FileSystems"][0]
    zfs = found["OpenZFSConfiguration"]
    return ZfsFileSystem(
        id=file_system_id,
        arn=found["ResourceARN"],
        allowed=ALLOWED_TAG in found.get("Tags", []),
        lifecycle=found["Lifecycle"],
        deployment_type=zfs["DeploymentType"],
        storage_type=found.get("StorageType", "SSD"),
        subnet=zfs.get("PreferredSubnetId") or found["SubnetIds"][0],
        host=found.get("DNSName", ""),
        throughput_mbps=zfs["ThroughputCapacity"],
        ssd_gib=found.get("StorageCapacity", 0),
        ssd_iops=zfs.get("DiskIopsConfiguration", {}).get("Iops", 0),
        created_at=found["CreationTime"].astimezone(UTC).isoformat(timespec="seconds"),
        windows=windows_of(zfs),
    )


def is_allowed(aws: Aws, arn: str) -> bool:
    """Says whether a volume is tagged flipbench=allowed. DescribeVolumes leaves tags out."""
    pages = aws("fsx").get_paginator("list_tags_for_resource").paginate(ResourceARN=arn)
    return any(ALLOWED_TAG in page.get("Tags", []) for page in pages)
