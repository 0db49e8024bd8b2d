"""The FSx API in front of an ONTAP double, for the `aws` fixture.

    fsx = aws.add(FsxDouble(ontap, subnet_id))
    fsx.store_secrets()

It has the file system FILE_SYSTEM, whose `vol1` is VOLUME, as in the examples. Its management endpoints are
`localhost`, and the secret brings the port and the CA. It keeps the ONTAP double's clock.
"""

import datetime
import json
import re

from botocore.validate import validate_parameters

from tests.doubles import ontap_kerberos, ontap_san
from tests.doubles.aws import Refusal
from tests.doubles.ontap import PASSWORD

FILE_SYSTEM, SVM, VOLUME = "fs-0123456789abcdef0", "svm-0123456789abcdef0", "fsvol-0123456789abcdef0"
_DOMAIN = f"{FILE_SYSTEM}.fsx.us-east-1.amazonaws.com"
_ARN = "arn:aws:fsx:us-east-1:123456789012"
LEVELS = {"1": (128, 256, 512, 1024, 2048, 4096), "2": (384, 768, 1536, 3072, 6144)}


def windows_at(backup, maintenance):
    """A file system's daily backup and weekly maintenance, beginning in the minutes of these two moments."""
    daily, weekly = (datetime.datetime.fromtimestamp(moment, datetime.UTC) for moment in (backup, maintenance))
    return {
        "AutomaticBackupRetentionDays": 30,
        "DailyAutomaticBackupStartTime": f"{daily:%H:%M}",
        "WeeklyMaintenanceStartTime": f"{weekly:%u:%H:%M}",
    }


class FsxDouble:
    service = "fsx"
    # `localhost` is too short for the model's DNSName, so replies are checked here, before it is put in.
    passes_on = True
    id = FILE_SYSTEM

    def __init__(self, ontap, subnet):
        self.ontap, self.subnet = ontap, subnet
        self.tags = {"flipbench": "allowed"}
        self.deployment_type, self.throughput_mbps, self.ssd_gib = "SINGLE_AZ_1", 128, 1024
        self.iops = {"Mode": "AUTOMATIC", "Iops": 3072}
        # How the volumes that were there before are laid out.
        self.ha_pairs, self.layout = 1, {"VolumeStyle": "FLEXVOL", "AggregateConfiguration": {"Aggregates": ["aggr1"]}}
        self.update_seconds, self.cooldown_seconds, self.volume_seconds = 1800, 6 * 3600, 20
        self.max_iops = 160_000
        # The reason for which the next update fails.
        self.update_failure = None
        self.actions = []
        # Both are days or hours away, unless a test moves them.
        self.windows = windows_at(ontap.now() - 3 * 3600, ontap.now() - 3 * 3600)
        # By id, those made through this API and not yet gone.
        self.created = {}
        self._ids = {"svm1": SVM, "vol1": VOLUME}

    def store_secrets(self):
        """`flipbench/ontap`, `flipbench/smb-user` and `flipbench/kerberos-user`, as the examples name them."""
        smb = json.dumps({"username": "bench", "password": PASSWORD, "server": FILE_SYSTEM})
        secrets = {"ontap": self.ontap.secret(FILE_SYSTEM), "smb-user": smb, "kerberos-user": ontap_kerberos.secret()}
        for name, content in secrets.items():
            self.aws.client("secretsmanager").create_secret(Name=f"flipbench/{name}", SecretString=content)

    def id_of(self, name):
        """The FSx id of one of the ONTAP double's SVMs or volumes."""
        return self._ids.setdefault(name, f"{'svm' if name in self.ontap.svms else 'fsvol'}-{len(self._ids):017x}")

    def configuration(self):
        self._advance()
        return {"throughput_mbps": self.throughput_mbps, "iops": dict(self.iops), "created": sorted(self.created)}

    def DescribeFileSystems(self, request):
        if request.get("FileSystemIds", [FILE_SYSTEM]) != [FILE_SYSTEM]:
            raise Refusal("FileSystemNotFound")
        return self._checked("DescribeFileSystems", {"FileSystems": [self._file_system()]})

    def DescribeStorageVirtualMachines(self, request):
        found = [
            {
                "StorageVirtualMachineId": self.id_of(name),
                "FileSystemId": self.id,
                "Name": name,
                "UUID": svm["uuid"],
                "Lifecycle": "CREATED",
                "Endpoints": {
                    "Management": {"DNSName": f"management.{_DOMAIN}"},
                    "Nfs": {"DNSName": f"{self.id_of(name)}.fsx.invalid", "IpAddresses": ["127.0.0.1"]},
                    **({"Smb": _smb_endpoint(name)} if name in self.ontap.cifs else {}),
                    **({"Iscsi": {"IpAddresses": [*ontap_san.PORTALS]}} if self.ha_pairs <= 6 else {}),
                },
            }
            for name, svm in self.ontap.svms.items()
            if self.id_of(name) in request.get("StorageVirtualMachineIds", [self.id_of(name)])
        ]
        if not found:
            raise Refusal("StorageVirtualMachineNotFound")
        return self._checked("DescribeStorageVirtualMachines", {"StorageVirtualMachines": found})

    def DescribeVolumes(self, request):
        self._advance()
        found = [self._volume(name) for name in self.ontap.volumes]
        if "VolumeIds" in request and not (found := [v for v in found if v["VolumeId"] in request["VolumeIds"]]):
            raise Refusal("VolumeNotFound")
        for chosen in request.get("Filters", []):
            found = [
                v
                for v in found
                if {v["FileSystemId"], v["OntapConfiguration"]["StorageVirtualMachineId"]} & {*chosen["Values"]}
            ]
        start = int(request.get("NextToken", 0))
        more = {"NextToken": str(start + 1)} if start + 1 < len(found) else {}
        return self._checked("DescribeVolumes", {"Volumes": found[start : start + 1]} | more)

    def CreateVolume(self, request):
        name, wanted = request["Name"], request["OntapConfiguration"]
        if not any(made["request"] == request for made in self.created.values()):
            if name in self.ontap.volumes or not re.fullmatch(r"[A-Za-z_]\w*", name):
                raise Refusal("BadRequest", "The volume name is taken, or not valid.")
            if not {"JunctionPath", "StorageEfficiencyEnabled", "SizeInBytes"} <= wanted.keys():
                raise Refusal("BadRequest", "A required parameter of an RW volume is missing.")
            if len(request.get("ClientRequestToken", "")) > 63:
                raise Refusal("BadRequest", "The token is too long.")
            [svm] = [svm for svm in self.ontap.svms if self.id_of(svm) == wanted["StorageVirtualMachineId"]]
            volume = self.ontap.add_volume(name, svm, wanted["TieringPolicy"]["Name"].lower())
            volume["nas"]["path"] = wanted["JunctionPath"]
            volume["nas"]["security_style"] = wanted.get("SecurityStyle", "UNIX").lower()
            self.created[self.id_of(name)] = {"request": request, "lifecycle": "CREATING", "since": self.ontap.now()}
        return self._checked("CreateVolume", {"Volume": self._volume(name)})

    def DeleteVolume(self, request):
        self._advance()
        made = self.created.get(request["VolumeId"])
        assert made or request["VolumeId"] not in map(self.id_of, self.ontap.volumes), "not the study's volume"
        assert request["OntapConfiguration"]["SkipFinalBackup"], "a final backup would go on billing"
        if not made:
            raise Refusal("VolumeNotFound")
        if made["lifecycle"] != "CREATED":
            raise Refusal("BadRequest", f"The volume is {made['lifecycle']}.")
        [name] = [name for name, volume_id in self._ids.items() if volume_id == request["VolumeId"]]
        if self.ontap.san.holds_mapped_device(name):
            raise Refusal("BadRequest", "The volume has a mapped LUN or namespace.")
        made.update(lifecycle="DELETING", since=self.ontap.now())
        return {"VolumeId": request["VolumeId"], "Lifecycle": "DELETING"}

    def UpdateFileSystem(self, request):
        self._advance()
        wanted, now = request["OntapConfiguration"], self.ontap.now()
        level, iops = wanted.get("ThroughputCapacityPerHAPair"), wanted.get("DiskIopsConfiguration", {})
        done = [action["RequestTime"].timestamp() for action in self.actions if action["Status"] != "FAILED"]
        most_iops = min(self.max_iops, 50 * self.ssd_gib)
        faults = {
            "Give one throughput capacity.": level and "ThroughputCapacity" in wanted,
            "No such throughput capacity.": level and level not in LEVELS[self.deployment_type[-1]],
            "Nothing would change.": level == self.throughput_mbps,
            "Too few IOPS.": iops.get("Mode") == "USER_PROVISIONED" and iops["Iops"] < 3 * self.ssd_gib,
            f"Invalid SSD IOPS provided: {iops.get('Iops')}.": iops.get("Iops", 0) > most_iops,
            "Automatic IOPS take no number.": iops.get("Mode") == "AUTOMATIC" and "Iops" in iops,
            "An update is in progress.": any(action["Status"] == "IN_PROGRESS" for action in self.actions),
            "The last update was too recent.": done and now < max(done) + self.cooldown_seconds,
        }
        for message in (message for message, found in faults.items() if found):
            raise Refusal("BadRequest", message)
        action = {
            "AdministrativeActionType": "FILE_SYSTEM_UPDATE",
            "RequestTime": datetime.datetime.fromtimestamp(now, datetime.UTC),
            "Status": "IN_PROGRESS",
            "TargetFileSystemValues": {"OntapConfiguration": wanted},
        }
        self.actions.insert(0, action)
        return self._checked("UpdateFileSystem", {"FileSystem": self._file_system()})

    def _advance(self):
        now = self.ontap.now()
        for action in self.actions:
            if action["Status"] == "IN_PROGRESS" and now >= action["RequestTime"].timestamp() + self.update_seconds:
                wanted = action["TargetFileSystemValues"]["OntapConfiguration"]
                if self.update_failure:
                    action.update(Status="FAILED", FailureDetails={"Message": self.update_failure})
                    self.update_failure = None
                    continue
                action["Status"] = "COMPLETED"
                self.throughput_mbps = wanted.get("ThroughputCapacityPerHAPair", self.throughput_mbps)
                self.iops = {"Iops": 3 * self.ssd_gib} | wanted.get("DiskIopsConfiguration", self.iops)
        for volume_id, made in list(self.created.items()):
            if now >= made["since"] + self.volume_seconds:
                if made["lifecycle"] == "DELETING":
                    del self.created[volume_id]
                    self.ontap.remove_volume(made["request"]["Name"])
                made["lifecycle"] = "CREATED"

    def _file_system(self):
        self._advance()
        return {
            "FileSystemId": self.id,
            "FileSystemType": "ONTAP",
            "ResourceARN": f"{_ARN}:file-system/{FILE_SYSTEM}",
            "CreationTime": datetime.datetime(2024, 10, 1, tzinfo=datetime.UTC),
            # It stays so during an update.
            "Lifecycle": "AVAILABLE",
            "StorageCapacity": self.ssd_gib,
            "SubnetIds": [self.subnet],
            **({"Tags": [{"Key": key, "Value": value} for key, value in self.tags.items()]} if self.tags else {}),
            "AdministrativeActions": [dict(action) for action in self.actions],
            "OntapConfiguration": {
                "DeploymentType": self.deployment_type,
                "PreferredSubnetId": self.subnet,
                "Endpoints": {"Management": {"DNSName": f"management.{_DOMAIN}"}},
                "HAPairs": self.ha_pairs,
                "ThroughputCapacity": self.throughput_mbps * self.ha_pairs,
                "ThroughputCapacityPerHAPair": self.throughput_mbps,
                "DiskIopsConfiguration": dict(self.iops),
                **self.windows,
            },
        }

    def _volume(self, name):
        """Without tags, as FSx lists them."""
        volume, volume_id = self.ontap.volumes[name], self.id_of(name)
        lifecycle = self.created.get(volume_id, {}).get("lifecycle", "CREATED")
        return {
            "VolumeId": volume_id,
            "FileSystemId": self.id,
            "ResourceARN": f"{_ARN}:volume/{self.id}/{volume_id}",
            "Name": name,
            "VolumeType": "ONTAP",
            "Lifecycle": lifecycle,
            "OntapConfiguration": {
                **({} if lifecycle == "CREATING" else {"UUID": volume["uuid"]}),
                **({"JunctionPath": volume["nas"]["path"]} if volume["nas"]["path"] else {}),
                "StorageVirtualMachineId": self.id_of(volume["svm"]["name"]),
                **self.layout,
                "SizeInBytes": volume["space"]["size"],
                "StorageVirtualMachineRoot": volume["is_svm_root"],
                "SnapshotPolicy": volume["snapshot_policy"]["name"],
                "OntapVolumeType": volume["type"].upper(),
                "SecurityStyle": volume["nas"]["security_style"].upper(),
                "StorageEfficiencyEnabled": volume["efficiency"]["state"] != "disabled",
                "TieringPolicy": {"Name": volume["tiering"]["policy"].upper()},
            },
        }

    def _checked(self, operation, reply):
        validate_parameters(reply, self.aws.client("fsx").meta.service_model.operation_model(operation).output_shape)
        return _on_loopback(reply)


def _smb_endpoint(svm):
    return {"DNSName": f"{svm.upper()}.CORP.EXAMPLE.INVALID", "IpAddresses": ["127.0.0.1"]}


def _on_loopback(value):
    if isinstance(value, dict):
        return {key: _on_loopback(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_on_loopback(inner) for inner in value]
    return "localhost" if value == f"management.{_DOMAIN}" else value
