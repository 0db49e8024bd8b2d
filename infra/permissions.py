"""What each function may do. Tags draw the line: a function changes only what carries this stack's tag,
or what its owner tagged flipbench=allowed.
"""

from collections.abc import Sequence

from aws_cdk import Fn
from aws_cdk import aws_iam as iam

from flipbench.aws.tags import GENERATED_PREFIX
from flipbench.core.world import Stack
from flipbench.workflow.engines.cloud import lent_secrets
from infra import buckets
from infra.names import Names, arn

Statements = list[iam.PolicyStatement]
_STACK_TAG = "flipbench:stack"


def _allow(actions: str, *resources: str, when: dict[str, str | list[str]] | None = None) -> iam.PolicyStatement:
    conditions = {"StringEquals": when} if when else None
    return iam.PolicyStatement(actions=actions.split(), resources=list(resources), conditions=conditions)


def _service_linked_role(service: str) -> iam.PolicyStatement:
    """Allows creating a service's own role, as an account's first file system does."""
    role = arn("iam", f"role/aws-service-role/{service}/*", region="")
    return _allow("iam:CreateServiceLinkedRole", role, when={"iam:AWSServiceName": service})


def reading_old_bundles(old_bucket: str) -> Statements:
    """Allows reading the bundles in an earlier stack's bucket, which `flipbench reindex` adopts where they are."""
    bucket = arn("s3", old_bucket, region="", account="")
    return [_allow("s3:ListBucket", bucket), _allow("s3:GetObject", f"{bucket}/bundles/*")]


class Permissions:
    def __init__(self, stack: Stack, client_role_arn: str) -> None:
        self._stack, self._names, self._client_role_arn = stack, Names(stack.name), client_role_arn
        self._bucket = arn("s3", stack.bucket, region="", account="")
        self._tagging: dict[str, str | list[str]] = {f"aws:RequestTag/{_STACK_TAG}": stack.name}
        self._ours: dict[str, str | list[str]] = {f"aws:ResourceTag/{_STACK_TAG}": stack.name}

    def step(self) -> Statements:
        return [
            self._table(),
            *self._objects(read=["bundles", "incoming", "tasks"], write=["bundles", "tasks"]),
            _allow("s3:PutObjectTagging", f"{self._bucket}/bundles/*"),
            *self._commands(),
            self._lending(),
            self._look_ups(),
            self._waking(),
        ]

    def step_managed(self) -> dict[str, Statements]:
        """Returns the rest of what `step` may do, by managed policy.

        A role's inline policies may have 10,240 characters in all. It may have ten managed ones, of 6,144 each.
        """
        return {
            "Clients": self._instances(),
            "Storage": [*self._volumes(), *self._default_ebs_key(), *self._efs()],
            "Fsx": [*self._new_fsx(), *self._ontap(), *self._openzfs(), *self._lustre()],
            "Buckets": buckets.for_step(self._stack.name),
        }

    def report(self) -> Statements:
        return [
            self._table(),
            *self._objects(read=["bundles"], write=["bundles"]),
            _allow("cloudwatch:GetMetricData", "*"),
            *self._announcing(),
        ]

    def janitor(self) -> Statements:
        return [
            self._table(),
            self._starting(),
            _allow("states:DescribeExecution", self._names.executions_arn),
            self._waking(),
        ]

    def api(self) -> Statements:
        schedules = arn("scheduler", f"schedule/{self._stack.schedule_group}/*")
        return [
            self._table(),
            *self._objects(read=["bundles"]),
            _allow("s3:DeleteObject", *(f"{self._bucket}/{prefix}/*" for prefix in ("bundles", "incoming", "tasks"))),
            self._starting(),
            _allow("states:StopExecution", self._names.executions_arn),
            _allow("scheduler:CreateSchedule scheduler:UpdateSchedule scheduler:DeleteSchedule", schedules),
            _allow("iam:PassRole", self._stack.schedule_role, when={"iam:PassedToService": "scheduler.amazonaws.com"}),
            self._look_ups(),
        ]

    def scheduled(self) -> Statements:
        return [self._table(), self._starting()]

    def relay(self) -> Statements:
        """Lets Lambda create the relay's network interfaces with its role, and forbids the relay's own code to."""
        actions = (
            "ec2:CreateNetworkInterface ec2:DeleteNetworkInterface ec2:DescribeNetworkInterfaces "
            "ec2:DescribeSubnets ec2:AssignPrivateIpAddresses ec2:UnassignPrivateIpAddresses"
        )
        from_code = {"ArnEquals": {"lambda:SourceFunctionArn": self._names.function_arn("relay")}}
        return [
            _allow(actions, "*"),
            iam.PolicyStatement(effect=iam.Effect.DENY, actions=actions.split(), resources=["*"], conditions=from_code),
        ]

    def _table(self) -> iam.PolicyStatement:
        actions = "dynamodb:GetItem dynamodb:Query dynamodb:PutItem dynamodb:DeleteItem dynamodb:ConditionCheckItem"
        return _allow(actions, arn("dynamodb", f"table/{self._stack.table}"))

    def _objects(self, read: Sequence[str], write: Sequence[str] = ()) -> Statements:
        reading = [
            # Without this on the whole bucket, S3 answers 403 in place of 404 for a missing key.
            _allow("s3:ListBucket", self._bucket),
            _allow("s3:GetObject", *(f"{self._bucket}/{prefix}/*" for prefix in read)),
        ]
        return reading + [_allow("s3:PutObject", f"{self._bucket}/{prefix}/*") for prefix in write]

    def _starting(self) -> iam.PolicyStatement:
        return _allow("states:StartExecution", self._stack.state_machine)

    def _waking(self) -> iam.PolicyStatement:
        # The action has no resource type: holding the task's token is the permission.
        return _allow("states:SendTaskSuccess", "*")

    def _announcing(self) -> Statements:
        return [
            _allow("events:PutEvents", arn("events", f"event-bus/{self._stack.event_bus}")),
            _allow("sns:Publish", self._stack.topic),
        ]

    def _look_ups(self) -> iam.PolicyStatement:
        """Allows the read-only calls that a plan's cost and limits come from."""
        return _allow(
            "ec2:DescribeInstanceTypes ec2:DescribeSubnets fsx:DescribeFileSystems fsx:DescribeStorageVirtualMachines "
            "fsx:DescribeVolumes elasticfilesystem:DescribeFileSystems elasticfilesystem:DescribeMountTargets "
            "ec2:DescribeNetworkInterfaces pricing:GetProducts cloudwatch:GetMetricData",
            "*",
        )

    def _instances(self) -> Statements:
        instances = arn("ec2", "instance/*")
        parts = [arn("ec2", "volume/*"), arn("ec2", "network-interface/*")]
        # CloudFormation has no loops, so a list is made by joining and splitting, and it joins only with plain text.
        subnet = "arn:*:ec2:*:*:subnet/"
        own_subnets = Fn.split(",", subnet + Fn.join(f",{subnet}", Fn.split(",", self._stack.subnets)))
        own_group = arn("ec2", f"security-group/{self._stack.client_security_group}", account="*")
        return [
            _allow("ec2:RunInstances", instances, when=self._tagging | {"ec2:MetadataHttpTokens": "required"}),
            _allow("ec2:RunInstances", *parts, when=self._tagging),
            _allow("ec2:RunInstances", arn("ec2", "image/*", account=""), when={"ec2:Owner": "amazon"}),
            _allow(
                "ec2:RunInstances", arn("ec2", "image/*", account=""), when={"aws:ResourceTag/flipbench": "allowed"}
            ),
            # A shared VPC's subnets belong to another account.
            _allow("ec2:RunInstances", *own_subnets),
            _allow("ec2:RunInstances", own_group),
            _allow(
                "ec2:RunInstances",
                *(arn("ec2", f"{kind}/*", account="*") for kind in ("subnet", "security-group")),
                when={"aws:ResourceTag/flipbench": "allowed"},
            ),
            _allow("ec2:CreateTags", instances, *parts, when={"ec2:CreateAction": ["RunInstances", "CreateVolume"]}),
            _allow("ec2:TerminateInstances ec2:GetConsoleOutput", instances, when=self._ours),
            _allow("iam:PassRole", self._client_role_arn, when={"iam:PassedToService": "ec2.amazonaws.com"}),
            _allow("ec2:DescribeInstances ec2:DescribeImages ec2:DescribeTags", "*"),
            _allow(
                "ssm:GetParameter",
                arn("ssm", "parameter/aws/service/*", account=""),
                arn("ssm", "parameter/flipbench/*"),
            ),
        ]

    def _commands(self) -> Statements:
        documents = (self._stack.linux_document, self._stack.windows_document)
        instances, managed = arn("ec2", "instance/*"), arn("ssm", "managed-instance/*")
        return [
            # SendCommand is judged on the document and on each node. A tag condition on the document denies all.
            _allow("ssm:SendCommand", *(arn("ssm", f"document/{name}") for name in documents)),
            _allow("ssm:SendCommand", instances, when={f"ssm:resourceTag/{_STACK_TAG}": self._stack.name}),
            _allow("ssm:SendCommand", instances, managed, when={"ssm:resourceTag/flipbench": "allowed"}),
            _allow("ssm:ListTagsForResource", managed),
            _allow("ssm:DescribeInstanceInformation ssm:ListCommandInvocations ssm:GetCommandInvocation", "*"),
        ]

    def _lending(self) -> iam.PolicyStatement:
        """Allows making and deleting the copies of secrets that a study's clients read."""
        actions = [
            f"secretsmanager:{verb}" for verb in ("CreateSecret", "TagResource", "PutSecretValue", "DeleteSecret")
        ]
        return _allow(" ".join(actions), arn("secretsmanager", f"secret:{lent_secrets.PREFIX}/{self._stack.name}/*"))

    def _volumes(self) -> Statements:
        volumes, instances = arn("ec2", "volume/*"), arn("ec2", "instance/*")
        return [
            _allow("ec2:CreateVolume", volumes, when=self._tagging),
            _allow(
                "ec2:AttachVolume ec2:DetachVolume ec2:ModifyInstanceAttribute", volumes, instances, when=self._ours
            ),
            _allow("ec2:AttachVolume ec2:DetachVolume", instances, when={"aws:ResourceTag/flipbench": "allowed"}),
            _allow("ec2:DeleteVolume", volumes, when=self._ours),
            _allow("ec2:DescribeVolumes", "*"),
        ]

    def _default_ebs_key(self) -> Statements:
        """Allows use of the account's own default EBS key, if it has one: EC2 uses that key with its caller's
        rights.
        """
        keys = arn("kms", "key/*", account="*")
        through_ec2 = {"StringLike": {"kms:ViaService": "ec2.*.amazonaws.com*"}}
        using = "kms:Decrypt kms:DescribeKey kms:GenerateDataKeyWithoutPlaintext kms:ReEncryptFrom kms:ReEncryptTo"
        return [
            iam.PolicyStatement(actions=using.split(), resources=[keys], conditions=through_ec2),
            iam.PolicyStatement(
                actions=["kms:CreateGrant"],
                resources=[keys],
                conditions=through_ec2 | {"Bool": {"kms:GrantIsForAWSResource": "true"}},
            ),
        ]

    def _efs(self) -> Statements:
        file_systems = arn("elasticfilesystem", "file-system/*")
        return [
            _allow("elasticfilesystem:CreateFileSystem", "*", when=self._tagging),
            _allow(
                "elasticfilesystem:TagResource",
                file_systems,
                when={"elasticfilesystem:CreateAction": "CreateFileSystem"},
            ),
            _allow(
                "elasticfilesystem:CreateMountTarget elasticfilesystem:DeleteMountTarget "
                "elasticfilesystem:DeleteFileSystem",
                file_systems,
                when=self._ours,
            ),
            # EFS makes and removes a mount target's interface with the caller's rights, and does not tag it.
            _allow(
                "ec2:CreateNetworkInterface ec2:DeleteNetworkInterface ec2:DescribeNetworkInterfaceAttribute",
                "*",
            ),
            _service_linked_role("elasticfilesystem.amazonaws.com"),
        ]

    def _new_fsx(self) -> Statements:
        """Allows creating and deleting FSx file systems of any type."""
        file_systems = arn("fsx", "file-system/*")
        existing = ("file-system/fs-*", "storage-virtual-machine/*/svm-*", "volume/*/fsvol-*")
        through_fsx = {"ForAnyValue:StringEquals": {"aws:CalledVia": ["fsx.amazonaws.com"]}}
        network = "DescribeRouteTables DescribeSecurityGroups DescribeVpcs GetSecurityGroupsForVpc"
        return [
            _allow("fsx:CreateFileSystem fsx:TagResource", file_systems, when=self._tagging),
            _allow("fsx:DeleteFileSystem", file_systems, when=self._ours),
            # Or else the role could tag anything as its own, and delete it. FSx has no condition key for tagging on
            # creation, but judges it on an ARN that has `*` for the id.
            iam.PolicyStatement(
                effect=iam.Effect.DENY, actions=["fsx:TagResource"], resources=[arn("fsx", each) for each in existing]
            ),
            # FSx checks the network with its caller's rights, and so marks a Multi-AZ file system's route tables.
            _allow(" ".join(f"ec2:{action}" for action in network.split()), "*"),
            iam.PolicyStatement(
                actions=["ec2:CreateTags"],
                resources=[arn("ec2", "route-table/*")],
                conditions=through_fsx | {"StringEquals": {"aws:RequestTag/AmazonFSx": "ManagedByAmazonFSx"}},
            ),
            _service_linked_role("fsx.amazonaws.com"),
        ]

    def _openzfs(self) -> Statements:
        volumes = arn("fsx", "volume/*/*")
        return [
            _allow("fsx:ListTagsForResource", volumes),
            _allow("fsx:UpdateVolume", volumes, when={"aws:ResourceTag/flipbench": "allowed"}),
        ]

    def _lustre(self) -> Statements:
        return [
            _allow("fsx:UpdateFileSystem", arn("fsx", "file-system/*"), when=self._ours),
            _allow("fsx:DescribeDataRepositoryAssociations", "*"),
        ]

    def _ontap(self) -> Statements:
        file_systems, volumes = arn("fsx", "file-system/*"), arn("fsx", "volume/*/*")
        svms = arn("fsx", "storage-virtual-machine/*/*")
        return [
            # It is judged on the new SVM, and on its file system.
            _allow("fsx:CreateStorageVirtualMachine fsx:TagResource", svms, when=self._tagging),
            _allow(
                "fsx:CreateStorageVirtualMachine fsx:DeleteStorageVirtualMachine", file_systems, svms, when=self._ours
            ),
            _allow(
                " ".join(
                    f"secretsmanager:{verb}"
                    for verb in ("CreateSecret", "TagResource", "GetSecretValue", "DeleteSecret")
                ),
                arn("secretsmanager", f"secret:{GENERATED_PREFIX}/{self._stack.name}/*"),
            ),
            _allow("fsx:CreateVolume fsx:TagResource", volumes, when=self._tagging),
            # An SVM does not inherit its file system's tag, so only the step itself can check that.
            _allow("fsx:CreateVolume", svms),
            _allow("fsx:DeleteVolume", volumes, when=self._ours),
            _allow("fsx:UpdateFileSystem", file_systems, when={"aws:ResourceTag/flipbench": "allowed"}),
            _allow(
                "secretsmanager:GetSecretValue secretsmanager:DescribeSecret",
                arn("secretsmanager", "secret:flipbench/*"),
            ),
            _allow("lambda:InvokeFunction", self._names.function_arn("relay")),
        ]
