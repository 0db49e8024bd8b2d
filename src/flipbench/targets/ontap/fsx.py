"""The FSx API's view of a file system, its SVMs and its volumes."""

from collections.abc import Callable, Iterator
from datetime import UTC
from typing import Any, Literal, NamedTuple

from flipbench.aws.file_servers import fsx_tagging_command
from flipbench.aws.sdk import error_code
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import ServiceWindow
from flipbench.targets.fsx_windows import windows_of

# `World.aws`.
Aws = Callable[..., Any]
_THROUGHPUT_KEYS = ("ThroughputCapacity", "ThroughputCapacityPerHAPair")
_CAPACITY_KEYS = (*_THROUGHPUT_KEYS, "DiskIopsConfiguration")
# How long an update that is not queued behind a cooldown may stay pending.
_START_SECONDS = 900


class Update(NamedTuple):
    requested_at: float
    status: str
    # Throughput, IOPS or storage: the changes that share a cooldown.
    of_capacity: bool
    failure: str
    # A change of throughput swaps the file servers.
    of_throughput: bool = False

    @property
    def failed(self) -> bool:
        return self.status in ("FAILED", "CANCELLED")

    @property
    def under_way(self) -> bool:
        return not self.failed and self.status != "COMPLETED"


class FileSystem(NamedTuple):
    id: str
    arn: str
    allowed: bool
    lifecycle: str
    created_at: str
    deployment_type: str
    subnet: str
    management_host: str
    ha_pairs: int
    # For each HA pair.
    throughput_mbps: int
    ssd_gib: int
    ssd_iops: int
    automatic_iops: bool
    updates: list[Update]
    windows: list[ServiceWindow]

    def is_failing_over(self, now: float) -> bool:
        """Returns whether its servers are being swapped, or are about to be. An update can be pending for hours."""
        return any(
            update.status == "IN_PROGRESS"
            or (update.status == "PENDING" and now < update.requested_at + _START_SECONDS)
            for update in self.updates
            if update.of_throughput
        )


class Endpoint(NamedTuple):
    host: str
    addresses: list[str]


class Svm(NamedTuple):
    id: str
    name: str
    uuid: str
    management: Endpoint
    nfs: Endpoint
    smb: Endpoint
    # Its addresses serve NVMe/TCP too, whose own endpoint FSx leaves empty.
    iscsi: Endpoint


class Volume(NamedTuple):
    id: str
    name: str
    uuid: str
    file_system: str
    svm: str
    lifecycle: str
    failure: str
    junction_path: str
    writable: bool
    is_root: bool
    security_style: str | None
    efficient: bool
    tiering_policy: str
    aggregates: list[str]
    # Of a FlexGroup; 0 for a FlexVol.
    constituents: int
    snapshot_policy: str
    size_bytes: int


def file_system(aws: Aws, file_system_id: str) -> FileSystem:
    found = aws("fsx").describe_file_systems(FileSystemIds=[file_system_id])["FileSystems"][0]
    ontap = found["OntapConfiguration"]
    pairs, iops = ontap.get("HAPairs", 1), ontap.get("DiskIopsConfiguration", {})
    actions = found.get("AdministrativeActions", [])
    return FileSystem(
        id=file_system_id,
        arn=found["ResourceARN"],
        allowed={"Key": "flipbench", "Value": "allowed"} in found.get("Tags", []),
        lifecycle=found["Lifecycle"],
        created_at=found["CreationTime"].astimezone(UTC).isoformat(timespec="seconds"),
        deployment_type=ontap["DeploymentType"],
        subnet=ontap.get("PreferredSubnetId") or found["SubnetIds"][0],
        management_host=_endpoint(ontap, "Management").host,
        ha_pairs=pairs,
        throughput_mbps=ontap.get("ThroughputCapacityPerHAPair") or ontap["ThroughputCapacity"] // pairs,
        ssd_gib=found["StorageCapacity"],
        ssd_iops=iops.get("Iops", 3 * found["StorageCapacity"]),
        automatic_iops=iops.get("Mode") != "USER_PROVISIONED",
        updates=[_update(action) for action in actions if action["AdministrativeActionType"] == "FILE_SYSTEM_UPDATE"],
        windows=windows_of(ontap),
    )


def allowed_file_system(aws: Aws, file_system_id: str) -> FileSystem:
    system = file_system(aws, file_system_id)
    if not system.allowed:
        raise FlipbenchError(
            f"{system.id} is not tagged flipbench=allowed. If it may be loaded and changed, run: "
            + fsx_tagging_command(system.arn)
        )
    if system.lifecycle not in ("AVAILABLE", "UPDATING"):
        raise FlipbenchError(f"{system.id} is {system.lifecycle.lower()}. Run the study when it is available.")
    return system


def svm(aws: Aws, svm_id: str) -> Svm:
    reply = aws("fsx").describe_storage_virtual_machines(StorageVirtualMachineIds=[svm_id])
    found = reply["StorageVirtualMachines"][0]
    endpoints = (_endpoint(found, key) for key in ("Management", "Nfs", "Smb", "Iscsi"))
    return Svm(svm_id, found["Name"], found["UUID"], *endpoints)


def svm_descriptions(aws: Aws, file_system_id: str) -> list[Any]:
    """Returns a file system's SVMs as FSx describes them, including those that are not ready."""
    filters = [{"Name": "file-system-id", "Values": [file_system_id]}]
    pages = aws("fsx").get_paginator("describe_storage_virtual_machines").paginate(Filters=filters)
    return [found for page in pages for found in page["StorageVirtualMachines"]]


def count_svms(aws: Aws, file_system_id: str) -> int:
    return len(svm_descriptions(aws, file_system_id))


def volume(aws: Aws, volume_id: str) -> Volume:
    try:
        found = aws("fsx").describe_volumes(VolumeIds=[volume_id])["Volumes"]
    except Exception as error:
        if error_code(error) != "VolumeNotFound":
            raise
        found = []
    if not found or "OntapConfiguration" not in found[0]:
        raise FlipbenchError(f"There is no FSx for ONTAP volume {volume_id} in this region. Correct target.volume.")
    return _volume(found[0])


def volume_named(aws: Aws, svm_id: str, name: str) -> Volume | None:
    """Returns the SVM's volume of this name, or None. Tags cannot be used, since DescribeVolumes leaves them out."""
    return next((found for found in volumes_in(aws, "storage-virtual-machine-id", svm_id) if found.name == name), None)


def volumes_in(aws: Aws, kind: Literal["file-system-id", "storage-virtual-machine-id"], owner: str) -> Iterator[Volume]:
    pages = aws("fsx").get_paginator("describe_volumes").paginate(Filters=[{"Name": kind, "Values": [owner]}])
    return (_volume(found) for page in pages for found in page["Volumes"])


def _volume(found: Any) -> Volume:
    ontap = found["OntapConfiguration"]
    layout = ontap.get("AggregateConfiguration", {})
    return Volume(
        id=found["VolumeId"],
        name=found["Name"],
        uuid=ontap.get("UUID", ""),
        file_system=found["FileSystemId"],
        svm=ontap["StorageVirtualMachineId"],
        lifecycle=found["Lifecycle"],
        failure=found.get("LifecycleTransitionReason", {}).get("Message", "no reason given"),
        junction_path=ontap.get("JunctionPath", ""),
        writable=ontap.get("OntapVolumeType", "RW") == "RW",
        is_root=ontap.get("StorageVirtualMachineRoot", False),
        security_style=ontap.get("SecurityStyle"),
        efficient=ontap.get("StorageEfficiencyEnabled", False),
        tiering_policy=ontap.get("TieringPolicy", {}).get("Name", "NONE").lower(),
        aggregates=layout.get("Aggregates", []),
        constituents=layout.get("TotalConstituents", 0) if ontap.get("VolumeStyle") == "FLEXGROUP" else 0,
        snapshot_policy=ontap.get("SnapshotPolicy", ""),
        size_bytes=ontap.get("SizeInBytes", 0),
    )


def _endpoint(owner: Any, name: str) -> Endpoint:
    found = owner.get("Endpoints", {}).get(name, {})
    return Endpoint(found.get("DNSName", "").lower(), found.get("IpAddresses", []))


def _update(action: Any) -> Update:
    values = action.get("TargetFileSystemValues", {})
    return Update(
        requested_at=action["RequestTime"].timestamp(),
        status=action["Status"],
        of_capacity="StorageCapacity" in values
        or any(k in values.get("OntapConfiguration", {}) for k in _CAPACITY_KEYS),
        failure=action.get("FailureDetails", {}).get("Message", action["Status"].lower()),
        of_throughput=any(key in values.get("OntapConfiguration", {}) for key in _THROUGHPUT_KEYS),
    )
