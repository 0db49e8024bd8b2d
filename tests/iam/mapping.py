"""What IAM is asked when an API call is made: one request for each action and resource that the call involves."""

from typing import NamedTuple

from tests.cloud_template import ACCOUNT, REGION

# boto3's names, where IAM's differ.
_PREFIXES = {"stepfunctions": "states", "efs": "elasticfilesystem"}
_WITHOUT_RESOURCE = {
    "cloudwatch": "GetMetricData ListMetrics",
    "ec2": "DescribeImages DescribeInstances DescribeInstanceTypes DescribeNetworkInterfaces DescribeSubnets "
    "DescribeRouteTables DescribeTags DescribeVolumes DescribeVpcEndpoints",
    "fsx": "DescribeDataRepositoryAssociations DescribeFileSystems DescribeStorageVirtualMachines DescribeVolumes",
    "pricing": "GetProducts",
    "ssm": "DescribeInstanceInformation GetCommandInvocation ListCommandInvocations",
    "states": "SendTaskSuccess",
}
_TRANSACTION_ACTIONS = {
    "Put": "PutItem",
    "Delete": "DeleteItem",
    "Update": "UpdateItem",
    "ConditionCheck": "ConditionCheckItem",
}
_BUCKET_ACTIONS = {
    "ListObjectsV2": "ListBucket",
    "ListObjectVersions": "ListBucketVersions",
    "ListMultipartUploads": "ListBucketMultipartUploads",
    "GetBucketEncryption": "GetEncryptionConfiguration",
    "PutBucketMetricsConfiguration": "PutMetricsConfiguration",
}
_EC2_KINDS = {"i": "instance", "vol": "volume", "subnet": "subnet", "sg": "security-group"}


class Request(NamedTuple):
    action: str
    resource: str = "*"
    context: tuple = ()


def request(action, resource="*", context=None):
    return Request(action, resource, tuple(sorted((context or {}).items())))


def arn(service, resource, region=REGION, account=ACCOUNT):
    return resource if resource.startswith("arn:") else f"arn:aws:{service}:{region}:{account}:{resource}"


def _asking_for(tags):
    return {f"aws:RequestTag/{tag['Key']}": tag["Value"] for tag in tags}


class Mapping:
    def __init__(self, template, calls, tags_of):
        self._template, self._calls, self._tags_of = template, calls, tags_of

    def requests(self, call):
        prefix = _PREFIXES.get(call.service, call.service)
        action = f"{prefix}:{call.operation}"
        if call.operation in _WITHOUT_RESOURCE.get(prefix, "").split():
            return [request(action)]
        found = getattr(self, f"_{prefix}", lambda *_: None)(call.operation, action, call.parameters)
        assert found, f"{action} is not known. Add it to tests/iam/mapping.py."
        return found

    def _tagged(self, action, resource, key="aws:ResourceTag"):
        tags = self._tags_of(resource.rpartition("/")[2])
        return request(action, resource, {f"{key}/{name}": value for name, value in tags.items()})

    def _ec2_resource(self, action, resource_id):
        return self._tagged(action, arn("ec2", f"{_EC2_KINDS[resource_id.partition('-')[0]]}/{resource_id}"))

    def _dynamodb(self, operation, action, given):
        if operation == "TransactWriteItems":
            return [
                request(f"dynamodb:{_TRANSACTION_ACTIONS[kind]}", arn("dynamodb", f"table/{write['TableName']}"))
                for item in given["TransactItems"]
                for kind, write in item.items()
            ]
        return "TableName" in given and [request(action, arn("dynamodb", f"table/{given['TableName']}"))]

    def _s3(self, operation, action, given):
        bucket = f"arn:aws:s3:::{given['Bucket']}"
        known = {f"aws:ResourceTag/{key}": value for key, value in self._tags_of(f"s3:{given['Bucket']}").items()}
        known["aws:ResourceAccount"] = given.get("ExpectedBucketOwner", ACCOUNT)
        if operation == "DeleteObjects":
            return [
                request("s3:DeleteObject" + "Version" * ("VersionId" in each), f"{bucket}/{each['Key']}", known)
                for each in given["Delete"]["Objects"]
            ]
        if "Key" not in given:
            known |= {"s3:prefix": given.get("Prefix", "")} if operation.startswith("ListObject") else {}
            tagging = [request("s3:TagResource", bucket)] * ("Tags" in given.get("CreateBucketConfiguration", {}))
            return [request(f"s3:{_BUCKET_ACTIONS.get(operation, operation)}", bucket, known), *tagging]
        names = [{"HeadObject": "GetObject"}.get(operation, operation)] + ["PutObjectTagging"] * ("Tagging" in given)
        return [request(f"s3:{name}", f"{bucket}/{given['Key']}", known) for name in names]

    def _states(self, operation, action, given):
        resource = given.get("executionArn") or given.get("stateMachineArn")
        return resource and [request(action, resource)]

    def _lambda(self, operation, action, given):
        function = given["FunctionName"].rpartition("function:")[2]
        return operation == "Invoke" and [request("lambda:InvokeFunction", arn("lambda", f"function:{function}"))]

    def _sns(self, operation, action, given):
        return operation == "Publish" and [request(action, given["TopicArn"])]

    def _events(self, operation, action, given):
        buses = [entry.get("EventBusName", "default").rpartition("/")[2] for entry in given.get("Entries", [])]
        return [request(action, arn("events", f"event-bus/{bus}")) for bus in buses]

    def _secretsmanager(self, operation, action, given):
        if operation == "ListSecrets":
            return [request(action)]
        name = given.get("SecretId") or given.get("Name", "")
        # Secrets Manager ends each ARN with six random characters.
        secret = name if ":" in name else arn("secretsmanager", f"secret:{name}-a1B2c3")
        return name and [request(action, secret)] + [request("secretsmanager:TagResource", secret)] * ("Tags" in given)

    def _scheduler(self, operation, action, given):
        if not operation.endswith("Schedule"):
            return None
        found = [request(action, arn("scheduler", f"schedule/{given.get('GroupName', 'default')}/{given['Name']}"))]
        if "Target" in given:
            passed_to = {"iam:PassedToService": "scheduler.amazonaws.com"}
            found.append(request("iam:PassRole", given["Target"]["RoleArn"], passed_to))
        return found

    def _ssm(self, operation, action, given):
        if operation == "GetParameter":
            account = "" if given["Name"].startswith("/aws/service/") else ACCOUNT
            return [request(action, arn("ssm", f"parameter/{given['Name'].lstrip('/')}", account=account))]
        if operation == "ListTagsForResource" and given["ResourceType"] == "ManagedInstance":
            return [request(action, arn("ssm", f"managed-instance/{given['ResourceId']}"))]
        if operation != "SendCommand":
            return None
        name = given["DocumentName"]
        found = [request(action, arn("ssm", f"document/{name}", account="" if name.startswith("AWS-") else ACCOUNT))]
        for node in given["InstanceIds"]:
            service, kind = ("ssm", "managed-instance") if node.startswith("mi-") else ("ec2", "instance")
            found.append(self._tagged(action, arn(service, f"{kind}/{node}"), "ssm:resourceTag"))
        return found

    def _ec2(self, operation, action, given):
        if operation == "RunInstances":
            return self._launch(action, given)
        if operation == "CreateVolume":
            return self._creating(operation, "volume", given)
        named = [given[key] for key in ("InstanceId", "VolumeId") if key in given]
        named += [*given.get("InstanceIds", []), *given.get("Resources", [])]
        return [self._ec2_resource(action, resource_id) for resource_id in named]

    def _creating(self, operation, kind, given, context=None):
        specifications = [each for each in given.get("TagSpecifications", []) if each["ResourceType"] == kind]
        tags = _asking_for(tag for each in specifications for tag in each["Tags"])
        resource = arn("ec2", f"{kind}/new")
        found = [request(f"ec2:{operation}", resource, tags | (context or {}))]
        return found + [request("ec2:CreateTags", resource, tags | {"ec2:CreateAction": operation})] * bool(tags)

    def _launch(self, action, given):
        tokens = {"ec2:MetadataHttpTokens": given.get("MetadataOptions", {}).get("HttpTokens", "optional")}
        found = self._creating("RunInstances", "instance", given, tokens)
        for kind in ("volume", "network-interface"):
            found += self._creating("RunInstances", kind, given)
        # An image that has tags is the account's own. Any other comes from one of Amazon's public parameters.
        image = arn("ec2", f"image/{given['ImageId']}", account="")
        tags = {f"aws:ResourceTag/{name}": value for name, value in self._tags_of(given["ImageId"]).items()}
        found.append(request(action, image, tags | {"ec2:Owner": ACCOUNT if tags else "amazon"}))
        for place in given.get("NetworkInterfaces") or [given]:
            used = [place["SubnetId"], *place.get("Groups", []), *place.get("SecurityGroupIds", [])]
            found += [self._ec2_resource(action, resource_id) for resource_id in used]
        if profile := given.get("IamInstanceProfile"):
            name = profile.get("Name") or profile["Arn"].rpartition("/")[2]
            ours = name == self._template.functions["step"].environment["FLIPBENCH_INSTANCE_PROFILE"]
            role = self._template.roles["client"].arn if ours else arn("iam", f"role/{name}", region="")
            found.append(request("iam:PassRole", role, {"iam:PassedToService": "ec2.amazonaws.com"}))
        return found

    def _elasticfilesystem(self, operation, action, given):
        def file_system(name):
            return arn("elasticfilesystem", f"file-system/{name}")

        if operation == "CreateFileSystem":
            tags = _asking_for(given.get("Tags", []))
            creating = tags | {"elasticfilesystem:CreateAction": operation}
            tagging = request("elasticfilesystem:TagResource", file_system("new"), creating)
            return [request(action, "*", tags)] + [tagging] * bool(tags)
        if operation.startswith("Describe"):
            return [request(action, file_system(given.get("FileSystemId", "any")))]
        # A mount target is judged by its file system, which only the call that made it names.
        made = [call.parameters for call in self._calls if call.operation == "CreateMountTarget"]
        found = [
            self._tagged(action, file_system(each["FileSystemId"]))
            for each in (made if "MountTargetId" in given else [given])
        ]
        interfaces = {
            "CreateMountTarget": "ec2:CreateNetworkInterface",
            "DeleteMountTarget": "ec2:DeleteNetworkInterface",
        }
        if found and operation in interfaces:
            found.append(request(interfaces[operation], arn("ec2", "network-interface/eni-0123456789abcdef0")))
        return found

    def _fsx(self, operation, action, given):
        """What is being created has no id yet, and FSx puts `*` in its place."""
        if operation in ("CreateFileSystem", "CreateStorageVirtualMachine"):
            tags, parent = _asking_for(given.get("Tags", [])), given.get("FileSystemId")
            new = arn("fsx", f"storage-virtual-machine/{parent}/*" if parent else "file-system/*")
            found = [request(action, new, tags)] + [request("fsx:TagResource", new, tags)] * bool(tags)
            return found + ([self._tagged(action, arn("fsx", f"file-system/{parent}"))] if parent else [])
        if operation == "DeleteStorageVirtualMachine":
            svm = arn("fsx", f"storage-virtual-machine/fs-any/{given['StorageVirtualMachineId']}")
            return [self._tagged(action, svm)]
        if operation == "TagResource":
            return [request(action, given["ResourceARN"], _asking_for(given["Tags"]))]
        if operation == "CreateVolume":
            tags, volume = _asking_for(given.get("Tags", [])), arn("fsx", "volume/fs-any/*")
            svm = arn("fsx", f"storage-virtual-machine/fs-any/{given['OntapConfiguration']['StorageVirtualMachineId']}")
            tagging = [request("fsx:TagResource", volume, tags)] * bool(tags)
            return [request(action, volume, tags), request(action, svm), *tagging]
        if operation == "ListTagsForResource":
            return [request(action, given["ResourceARN"])]
        if operation in ("DeleteVolume", "UpdateVolume"):
            return [self._tagged(action, arn("fsx", f"volume/fs-any/{given['VolumeId']}"))]
        known = operation in ("UpdateFileSystem", "DeleteFileSystem")
        return known and [self._tagged(action, arn("fsx", f"file-system/{given['FileSystemId']}"))]
