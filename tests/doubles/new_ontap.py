"""FSx for ONTAP file systems that a study creates, each with an ONTAP double of its own behind it.

    with aws.add(NewOntapSystems(now, other)) as new:
        ...

While it is entered, the relay's requests to their management names go to those doubles, on loopback.
"""

import dataclasses
import re
from unittest import mock
from urllib.parse import urlsplit

from flipbench.targets.ontap.transport import send
from tests.doubles.aws import Refusal
from tests.doubles.fsx import LEVELS, FsxDouble
from tests.doubles.fsx_creation import NewFileSystems
from tests.doubles.ontap import OntapDouble
from tests.doubles.ontap_routes import Routes
from tests.doubles.ontap_rules import Error, check, flat

_SVM_SECONDS = 40


class _WorkgroupRoutes(Routes):
    def answer(self, method, address, body):
        ontap, fields, self.path = self.ontap, flat(body or {}), urlsplit(address).path
        if (method, self.path) == ("POST", "/api/protocols/cifs/services"):
            check(fields, dict.fromkeys(("svm.uuid", "name", "workgroup"), str))
            if ontap.cifs or len(fields["name"]) > 15:
                raise Error(400, 655388, "The SVM has a server already, or the name is too long.")
            self.query, service = {}, ontap.unmade_cifs | {"name": fields["name"]}
            return self._job(method, lambda: ontap.cifs.update({service["svm"]["name"]: service}))
        if self.path != "/api/protocols/cifs/local-users":
            return super().answer(method, address, body)
        if method == "GET":
            return 200, {"records": [{"name": name} for name in ontap.smb_users]}
        check(fields, dict.fromkeys(("svm.uuid", "name", "password"), str))
        if [service["name"] for service in ontap.cifs.values()] != [fields["name"].partition("\\")[0]]:
            raise Error(400, 655399, "A local user needs a server, whose name is its domain.")
        if fields["name"] in ontap.smb_users or not all(
            re.search(c, fields["password"]) for c in ("[A-Z]", "[a-z]", r"\d")
        ):
            raise Error(400, 655736, "The user exists, or the password is too simple.")
        ontap.smb_users[fields["name"]] = fields["password"]
        return 201, {}


class _BlankOntap(OntapDouble):
    """Its SVM has a root volume, and no SMB server."""

    routes = _WorkgroupRoutes

    def __init__(self, now, svm, password):
        super().__init__(now, svm=svm)
        self.password, self.smb_users, self.unmade_cifs = password, {}, self.cifs.pop(svm)
        del self.unmade_cifs["ad_domain"]
        self.shares.clear()
        self.volumes["vol1"]["is_svm_root"] = True


class _Svm(FsxDouble):
    """The FSx API for one new SVM and its volumes."""

    def __init__(self, systems, request, password):
        super().__init__(_BlankOntap(systems.now, request["Name"], password), None)
        self.aws, self.id, self._systems, self._ids = systems.aws, request["FileSystemId"], systems, {}
        self.svm_id = self._ids[request["Name"]] = systems.new_id("svm", request)
        self.lifecycle, self.since, self._request = "CREATING", systems.now(), {}

    def id_of(self, name):
        if name not in self._ids:
            self._ids[name] = self._systems.new_id("fsvol", self._request)
        return self._ids[name]

    def CreateVolume(self, request):
        self.id_of("vol1")
        self._request = request
        return super().CreateVolume(request)

    def description(self):
        (found,) = self.DescribeStorageVirtualMachines({})["StorageVirtualMachines"]
        del found["Endpoints"]["Management"]
        if self.lifecycle == "CREATING":
            del found["UUID"], found["Endpoints"]
        return found | {"Lifecycle": self.lifecycle}


class NewOntapSystems(NewFileSystems):
    def __init__(self, now, other=None):
        super().__init__(now, other)
        # Of every file system that was made, by its id.
        self.passwords, self.ontaps, self._svms = {}, {}, {}
        self._relay = mock.patch("functions.relay.send", self._send)

    def __enter__(self):
        self._relay.start()
        return self

    def __exit__(self, *_):
        self._relay.stop()
        for ontap in self.ontaps.values():
            ontap.__exit__()

    def _send(self, request, bundle):
        if not request.host.endswith(".fsx.invalid"):
            return send(request, bundle)
        assert (request.port, request.ca) == (443, None)
        ontap = self.svms[request.host.split(".")[1]].ontap
        return send(dataclasses.replace(request, host="localhost", port=ontap.port, ca=ontap.ca))

    @property
    def svms(self):
        """By the id of their file system."""
        for name, svm in list(self._svms.items()):
            if self.now() >= svm.since + _SVM_SECONDS:
                if svm.lifecycle == "DELETING":
                    del self._svms[name]
                svm.lifecycle = "CREATED"
        return self._svms

    def ontap_of(self, mount):
        """The ONTAP double that has the volume which a mount leads to, or None."""
        said = str(mount).replace("-", "_")
        ontaps = (svm.ontap for svm in self.svms.values())
        return next((ontap for ontap in ontaps if any(name in said for name in ontap.volumes.keys() - {"vol1"})), None)

    def configure_ontap(self, request, system):
        wanted, name, gib = dict(request["OntapConfiguration"]), system["FileSystemId"], request["StorageCapacity"]
        password, multi_az = wanted.pop("FsxAdminPassword"), wanted["DeploymentType"].startswith("MULTI")
        subnets = self.aws.client("ec2").describe_subnets(SubnetIds=request["SubnetIds"])["Subnets"]
        iops = wanted.setdefault("DiskIopsConfiguration", {"Mode": "AUTOMATIC", "Iops": 3 * gib})["Iops"]
        faults = {
            "No such throughput.": wanted["ThroughputCapacityPerHAPair"] not in LEVELS[wanted["DeploymentType"][-1]],
            "Too little storage, or invalid IOPS.": gib < 1024 or not 3 * gib <= iops <= 50 * gib,
            "The wrong number of zones.": len({subnet["AvailabilityZone"] for subnet in subnets}) != 1 + multi_az,
            "No preferred subnet.": multi_az and wanted.get("PreferredSubnetId") not in request["SubnetIds"],
            "Route tables are for Multi-AZ.": not multi_az and "RouteTableIds" in wanted,
            "The password is too simple.": not re.search(r"\d", password) or "admin" in password.lower(),
        }
        for message in (message for message, found in faults.items() if found):
            raise Refusal("BadRequest", message)
        self.passwords[name] = password
        endpoints = {"Management": {"DNSName": f"management.{name}.fsx.invalid"}}
        system["OntapConfiguration"] = {"AutomaticBackupRetentionDays": 30, "Endpoints": endpoints} | wanted

    def before_deleting(self, system):
        if system["FileSystemId"] in self.svms:
            raise Refusal("BadRequest", "The file system has an SVM.")

    def CreateStorageVirtualMachine(self, request):
        name = request["FileSystemId"]
        if not (svm := self.repeated(request)):
            if self.file_systems[name]["Lifecycle"] != "AVAILABLE" or name in self.svms:
                raise Refusal("BadRequest", "The file system is not available, or has an SVM of that name.")
            svm = self._svms[name] = self.remember(request, _Svm(self, request, self.passwords[name]))
            self.ontaps[name] = svm.ontap
        return self.checked("CreateStorageVirtualMachine", {"StorageVirtualMachine": svm.description()})

    def DescribeStorageVirtualMachines(self, request):
        if not request:
            own = [svm.description() for svm in self.svms.values()]
            return {
                "StorageVirtualMachines": own
                + self.pass_on("DescribeStorageVirtualMachines", {}, "BadRequest")["StorageVirtualMachines"]
            }
        if svm := self._named_in(request):
            return self.checked("DescribeStorageVirtualMachines", {"StorageVirtualMachines": [svm.description()]})
        if any(name in str(request) for name in self.passwords):
            return {"StorageVirtualMachines": []}
        return self.pass_on("DescribeStorageVirtualMachines", request, "StorageVirtualMachineNotFound")

    def DeleteStorageVirtualMachine(self, request):
        if not (svm := self._named_in(request)):
            raise Refusal("StorageVirtualMachineNotFound")
        if svm.lifecycle != "CREATED" or svm.configuration()["created"]:
            raise Refusal("BadRequest", "The SVM is changing, or has volumes.")
        svm.lifecycle, svm.since = "DELETING", self.now()
        return {"StorageVirtualMachineId": svm.svm_id, "Lifecycle": "DELETING"}

    def CreateVolume(self, request):
        svm = self._named_in(request)
        return svm.CreateVolume(request) if svm else self.pass_on("CreateVolume", request, "BadRequest")

    def DeleteVolume(self, request):
        svm = self._named_in(request)
        return svm.DeleteVolume(request) if svm else self.pass_on("DeleteVolume", request, "VolumeNotFound")

    def DescribeVolumes(self, request):
        if svm := self._named_in(request):
            return svm.DescribeVolumes(request)
        if any(name in str(request) for name in self.passwords):
            return {"Volumes": []}
        return self.pass_on("DescribeVolumes", request, "VolumeNotFound")

    def _named_in(self, request):
        said = str(request)
        return next(
            (svm for svm in self.svms.values() if any(name in said for name in (svm.id, *svm._ids.values()))), None
        )
