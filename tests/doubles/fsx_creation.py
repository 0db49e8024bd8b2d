"""The FSx API for file systems that a study creates, of any type, for the `aws` fixture.

    new = aws.add(NewFileSystems(now, other))

Calls about anything else go on to `other`. A subclass adds a type: `configure_<type>(request, system)` refuses what
FSx would and adds to the description, and `before_deleting(system)` refuses a file system that is not empty.
"""

import copy
import datetime
import itertools

from botocore.validate import validate_parameters

from tests.doubles.aws import Refusal

ARN = "arn:aws:fsx:us-east-1:123456789012"
_numbers = itertools.count(1)
# Of everything that was ever made, by id, for the check of permissions.
TAGS = {}


class NewFileSystems:
    service = "fsx"
    # The other double's replies are not ours to check.
    passes_on = True

    def __init__(self, now, other=None):
        self.now, self.other = now, other
        self.creation_seconds, self.deletion_seconds, self.unlisted_seconds = 100, 40, 20
        # The reason for which the next creation fails; and how many file systems the account may have.
        self.failure, self.quota = None, 100
        # Every request that made a file system.
        self.requests = []
        self._systems, self._tokens, self._since = {}, {}, {}

    def __getattr__(self, operation):
        if not operation[0].isupper():
            raise AttributeError(operation)
        return getattr(self.other, operation)

    @property
    def file_systems(self):
        """The descriptions of those that exist now, by id."""
        for name, system in list(self._systems.items()):
            age = self.now() - self._since[name]
            if system["Lifecycle"] == "CREATING" and age >= self.creation_seconds:
                system["Lifecycle"] = "FAILED" if "FailureDetails" in system else "AVAILABLE"
            if system["Lifecycle"] == "DELETING" and age >= self.deletion_seconds:
                del self._systems[name]
        return self._systems

    def before_deleting(self, system):
        pass

    def CreateFileSystem(self, request):
        configure = getattr(self, f"configure_{request['FileSystemType'].lower()}", None)
        if configure is None:
            return self.pass_on("CreateFileSystem", request, "BadRequest")
        if system := self.repeated(request):
            return self.checked("CreateFileSystem", {"FileSystem": system})
        if len(self.file_systems) >= self.quota:
            raise Refusal("ServiceLimitExceeded", "The account has as many file systems as it may.")
        if not request.get("SecurityGroupIds"):
            raise Refusal("InvalidNetworkSettings", "The VPC's default security group admits no client.")
        name = self.new_id("fs", request)
        system = {
            "FileSystemId": name,
            "ResourceARN": f"{ARN}:file-system/{name}",
            "CreationTime": datetime.datetime.fromtimestamp(self.now(), datetime.UTC),
            "Lifecycle": "CREATING",
            **{key: request[key] for key in ("FileSystemType", "StorageCapacity", "SubnetIds", "Tags")},
        }
        configure(request, system)
        if self.failure:
            system["FailureDetails"], self.failure = {"Message": self.failure}, None
        self.requests.append(request)
        self._systems[name] = self.remember(request, system)
        return self.checked("CreateFileSystem", {"FileSystem": system})

    def DescribeFileSystems(self, request):
        listed = [
            system
            for name, system in self.file_systems.items()
            if system["Lifecycle"] != "CREATING" or self.now() >= self._since[name] + self.unlisted_seconds
        ]
        if "FileSystemIds" not in request:
            others = self.other.DescribeFileSystems(request)["FileSystems"] if self.other else []
            own = self.checked("DescribeFileSystems", {"FileSystems": listed})["FileSystems"]
            return {"FileSystems": [*others, *own]}
        if found := [system for system in listed if system["FileSystemId"] in request["FileSystemIds"]]:
            return self.checked("DescribeFileSystems", {"FileSystems": found})
        return self.pass_on("DescribeFileSystems", request, "FileSystemNotFound")

    def DeleteFileSystem(self, request):
        name = request["FileSystemId"]
        assert name in TAGS, "not a study's file system"
        if name not in self.file_systems:
            return self.pass_on("DeleteFileSystem", request, "FileSystemNotFound")
        system = self._systems[name]
        if system["Lifecycle"] in ("CREATING", "DELETING"):
            raise Refusal("BadRequest", f"The file system is {system['Lifecycle']}.")
        self.before_deleting(system)
        system["Lifecycle"], self._since[name] = "DELETING", self.now()
        return {"FileSystemId": name, "Lifecycle": "DELETING"}

    def new_id(self, prefix, request):
        name = f"{prefix}-0e{next(_numbers):015x}"
        TAGS[name], self._since[name] = {tag["Key"]: tag["Value"] for tag in request.get("Tags", [])}, self.now()
        return name

    def repeated(self, request):
        """What an earlier request with this token made, if there was one."""
        if len(request["ClientRequestToken"]) > 63:
            raise Refusal("BadRequest", "The token is too long.")
        earlier, made = self._tokens.get(request["ClientRequestToken"], (request, None))
        if earlier != request:
            raise Refusal("IncompatibleParameterError", "The token was used with other parameters.")
        return made

    def remember(self, request, made):
        self._tokens[request["ClientRequestToken"]] = (copy.deepcopy(request), made)
        return made

    def pass_on(self, operation, request, refusal):
        other = self.other
        while other and not hasattr(other, operation):
            other = getattr(other, "other", None)
        if not other:
            raise Refusal(refusal)
        return getattr(other, operation)(request)

    def checked(self, operation, reply):
        validate_parameters(reply, self.aws.client("fsx").meta.service_model.operation_model(operation).output_shape)
        return copy.deepcopy(reply)
