"""FSx for Lustre: file systems that a study creates, and existing ones that a test adds."""

import datetime

from tests.doubles.aws import Refusal
from tests.doubles.fsx_creation import ARN, NewFileSystems

EXISTING = "fs-0a1b2c3d4e5f60718"


class LustreSystems(NewFileSystems):
    def __init__(self, now, other=None):
        super().__init__(now, other)
        self.associations, self.update_seconds = [], 25
        # Whether an update of the compression reaches the data.
        self.compresses = True

    def add_existing(self, subnet, tags=(("flipbench", "allowed"),), **configuration):
        self._since[EXISTING] = 0
        self._systems[EXISTING] = {
            "FileSystemId": EXISTING,
            "ResourceARN": f"{ARN}:file-system/{EXISTING}",
            "FileSystemType": "LUSTRE",
            "FileSystemTypeVersion": "2.15",
            "Lifecycle": "AVAILABLE",
            "StorageCapacity": 4800,
            "StorageType": "SSD",
            "SubnetIds": [subnet],
            "DNSName": f"{EXISTING}.fsx.invalid",
            "Tags": [{"Key": key, "Value": value} for key, value in (("Name", "theirs"), *tags)],
            "LustreConfiguration": {"DeploymentType": "PERSISTENT_2", "PerUnitStorageThroughput": 250}
            | {"MountName": "theirs"}
            | configuration,
        }
        return self._systems[EXISTING]

    @property
    def file_systems(self):
        for system in self._systems.values():
            for action in system.get("AdministrativeActions", []):
                age_seconds = self.now() - action["RequestTime"].timestamp()
                if action["Status"] == "PENDING" and age_seconds >= self.update_seconds:
                    action["Status"] = "COMPLETED"
                    system["LustreConfiguration"] |= action["TargetFileSystemValues"]["LustreConfiguration"]
        return super().file_systems

    @property
    def created(self):
        return self.file_systems.keys() - {EXISTING}

    def seen_by_client(self, mount):
        """What the runner's probe finds on a mount."""
        if mount["kind"] != "lustre":
            return {}
        wanted = self.file_systems[mount["server"].partition(".")[0]]["LustreConfiguration"]
        assert mount["name"] == wanted["MountName"]
        return {"lustre.compression": wanted.get("DataCompressionType", "NONE").lower() if self.compresses else "none"}

    def configure_lustre(self, request, system):
        wanted, gib = request["LustreConfiguration"], request["StorageCapacity"]
        if wanted["DeploymentType"] != "PERSISTENT_2" or len(request["SubnetIds"]) != 1 or (gib != 1200 and gib % 2400):
            raise Refusal("BadRequest", "Invalid deployment type, subnets or storage capacity.")
        if wanted.get("PerUnitStorageThroughput") not in (125, 250, 500, 1000):
            raise Refusal("InvalidPerUnitStorageThroughput", "No such tier.")
        system |= {
            "FileSystemTypeVersion": request.get("FileSystemTypeVersion", "2.12"),
            "DNSName": f"{system['FileSystemId']}.fsx.invalid",
            "LustreConfiguration": {"DataCompressionType": "NONE", "MountName": system["FileSystemId"][-8:]} | wanted,
        }

    def before_deleting(self, system):
        if _is_updating(system):
            raise Refusal("BadRequest", "An update is in progress.")

    def UpdateFileSystem(self, request):
        system = self.file_systems.get(request["FileSystemId"])
        if system is None:
            return self.pass_on("UpdateFileSystem", request, "FileSystemNotFound")
        wanted = request["LustreConfiguration"]
        if _is_updating(system) or wanted.items() <= system["LustreConfiguration"].items():
            raise Refusal("BadRequest", "An update is in progress, or nothing would change.")
        action = {
            "AdministrativeActionType": "FILE_SYSTEM_UPDATE",
            "RequestTime": datetime.datetime.fromtimestamp(self.now(), datetime.UTC),
            "Status": "PENDING",
            "TargetFileSystemValues": {"LustreConfiguration": wanted},
        }
        system["AdministrativeActions"] = [action, *system.get("AdministrativeActions", [])][:50]
        return self.checked("UpdateFileSystem", {"FileSystem": system})

    def DescribeDataRepositoryAssociations(self, request):
        """One to a page."""
        ((name, values),) = (each.values() for each in request["Filters"])
        assert name == "file-system-id"
        found, page = [a for a in self.associations if a["FileSystemId"] in values], int(request.get("NextToken", 0))
        more = {"NextToken": str(page + 1)} if found[page + 1 :] else {}
        return self.checked("DescribeDataRepositoryAssociations", {"Associations": found[page : page + 1]} | more)


def _is_updating(system):
    return any(action["Status"] == "PENDING" for action in system.get("AdministrativeActions", []))
