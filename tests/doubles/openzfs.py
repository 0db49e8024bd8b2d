"""The FSx API for one OpenZFS file system and its volume ZFS_VOLUME, for the `aws` fixture.

Calls about anything else go on to the double that was added before it, so it can stand beside FSx for ONTAP.
"""

import copy
import datetime

from botocore.validate import validate_parameters

from tests.doubles.aws import Refusal
from tests.doubles.fsx import windows_at
from tests.doubles.fsx_gauges import FsxGauges

ZFS_FILE_SYSTEM, ZFS_VOLUME = "fs-0f5000000000000aa", "fsvol-0f5000000000000aa"
OPENZFS = {"kind": "fsx-openzfs", "volume": ZFS_VOLUME}
_ARN = "arn:aws:fsx:us-east-1:123456789012"
_VOLUME_ARN = f"{_ARN}:volume/{ZFS_FILE_SYSTEM}/{ZFS_VOLUME}"


def add_openzfs(aws, now, subnet, other=None):
    """Adds the double, and CloudWatch's figures of a file system that nobody is connected to. Returns the double."""
    double = aws.add(OpenZfsDouble(now, subnet, other))
    aws.add(double.gauges)
    return double


class OpenZfsDouble:
    service = "fsx"
    # The other double's replies are not ours to check.
    passes_on = True

    def __init__(self, now, subnet, other=None):
        self.now, self.other = now, other
        self.volume_tags = {"flipbench": "allowed"}
        self.file_system = {
            "FileSystemId": ZFS_FILE_SYSTEM,
            "FileSystemType": "OPENZFS",
            "ResourceARN": f"{_ARN}:file-system/{ZFS_FILE_SYSTEM}",
            "DNSName": f"{ZFS_FILE_SYSTEM}.fsx.us-east-1.example",
            "Lifecycle": "AVAILABLE",
            "CreationTime": datetime.datetime(2024, 10, 1, tzinfo=datetime.UTC),
            "StorageType": "SSD",
            "StorageCapacity": 1024,
            "SubnetIds": [subnet],
            "Tags": [{"Key": "flipbench", "Value": "allowed"}],
            "OpenZFSConfiguration": {
                "DeploymentType": "SINGLE_AZ_1",
                "ThroughputCapacity": 256,
                "DiskIopsConfiguration": {"Mode": "USER_PROVISIONED", "Iops": 4072},
                **windows_at(now() - 3 * 3600, now() - 3 * 3600),
            },
        }
        self._configuration = {
            "VolumePath": "/fsx/bench",
            "RecordSizeKiB": 128,
            "DataCompressionType": "NONE",
            "ReadOnly": False,
            "NfsExports": [{"ClientConfigurations": [{"Clients": "*", "Options": ["rw", "crossmnt"]}]}],
        }
        self.actions, self.update_seconds = [], 25
        # The reason for which the next update fails.
        self.update_failure = None
        self.gauges = FsxGauges()
        self.show_connections(0)

    def show_connections(self, count):
        self.gauges.set("ClientConnections", count, FileSystemId=ZFS_FILE_SYSTEM)

    def show_space(self, size_bytes, used_bytes, **volume):
        self.gauges.set("StorageCapacity", size_bytes, FileSystemId=ZFS_FILE_SYSTEM, **volume)
        self.gauges.set("UsedStorageCapacity", used_bytes, FileSystemId=ZFS_FILE_SYSTEM, **volume)

    @property
    def configuration(self):
        """The volume's, once the updates that are due have ended."""
        for action in self.actions:
            due = self.now() >= action["RequestTime"].timestamp() + self.update_seconds
            if action["Status"] == "IN_PROGRESS" and due and self.update_failure:
                action.update(Status="FAILED", FailureDetails={"Message": self.update_failure})
                self.update_failure = None
            elif action["Status"] == "IN_PROGRESS" and due:
                action["Status"] = "COMPLETED"
                self._configuration |= action["TargetVolumeValues"]["OpenZFSConfiguration"]
        return self._configuration

    def DescribeFileSystems(self, request):
        if "FileSystemIds" not in request:
            others = self.other.DescribeFileSystems(request)["FileSystems"] if self.other else []
            return {"FileSystems": [*others, self.file_system]}
        if request.get("FileSystemIds") != [ZFS_FILE_SYSTEM]:
            return self._pass_on("DescribeFileSystems", request, "FileSystemNotFound")
        return self._checked("DescribeFileSystems", {"FileSystems": [self.file_system]})

    def DescribeVolumes(self, request):
        of_file_system = [{"Name": "file-system-id", "Values": [ZFS_FILE_SYSTEM]}]
        if request.get("VolumeIds") != [ZFS_VOLUME] and request.get("Filters") != of_file_system:
            return self._pass_on("DescribeVolumes", request, "VolumeNotFound")
        return self._checked("DescribeVolumes", {"Volumes": [self._volume()]})

    def ListTagsForResource(self, request):
        if request["ResourceARN"] != _VOLUME_ARN:
            return self._pass_on("ListTagsForResource", request, "ResourceNotFound")
        tags = [{"Key": key, "Value": value} for key, value in self.volume_tags.items()]
        return self._checked("ListTagsForResource", {"Tags": tags} if tags else {})

    def UpdateVolume(self, request):
        if request["VolumeId"] != ZFS_VOLUME:
            return self._pass_on("UpdateVolume", request, "VolumeNotFound")
        wanted = request["OpenZFSConfiguration"]
        if wanted.get("RecordSizeKiB", 4) not in [4 << doublings for doublings in range(9)]:
            raise Refusal("BadRequest", "No such record size.")
        if wanted.get("DataCompressionType", "NONE") not in ("NONE", "ZSTD", "LZ4"):
            raise Refusal("BadRequest", "No such compression.")
        if any(action["Status"] == "IN_PROGRESS" for action in self._volume()["AdministrativeActions"]):
            raise Refusal("BadRequest", "An update is in progress.")
        action = {
            "AdministrativeActionType": "VOLUME_UPDATE",
            "RequestTime": datetime.datetime.fromtimestamp(self.now(), datetime.UTC),
            "Status": "IN_PROGRESS",
            "TargetVolumeValues": {"OpenZFSConfiguration": wanted},
        }
        self.actions.insert(0, action)
        return self._checked("UpdateVolume", {"Volume": self._volume()})

    def _volume(self):
        return {
            "VolumeId": ZFS_VOLUME,
            "FileSystemId": ZFS_FILE_SYSTEM,
            "ResourceARN": _VOLUME_ARN,
            "Name": "bench",
            "VolumeType": "OPENZFS",
            "Lifecycle": "AVAILABLE",
            "OpenZFSConfiguration": self.configuration,
            # FSx lists only the latest.
            "AdministrativeActions": self.actions[:50],
        }

    def _pass_on(self, operation, request, not_found):
        if not hasattr(self.other, operation):
            raise Refusal(not_found)
        return getattr(self.other, operation)(request)

    def _checked(self, operation, reply):
        validate_parameters(reply, self.aws.client("fsx").meta.service_model.operation_model(operation).output_shape)
        return copy.deepcopy(reply)
