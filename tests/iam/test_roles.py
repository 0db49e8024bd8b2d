"""What each role is refused. What it needs is checked on the calls that the workflow tests record."""

import pytest

from flipbench.aws import sdk
from tests.cloud_template import ACCOUNT, synthesized
from tests.doubles.aws import Call
from tests.iam.check import check_calls, decide
from tests.iam.mapping import arn, request

pytestmark = pytest.mark.slow

OURS, THEIRS, UNTAGGED, ALLOWED = (f"i-{digit * 17}" for digit in "1234")
TAGS = {
    OURS: {"flipbench:stack": "flipbench"},
    THEIRS: {"flipbench:stack": "another"},
    ALLOWED: {"flipbench": "allowed"},
    "mi-allowed": {"flipbench": "allowed"},
    "vol-ours": {"flipbench:stack": "flipbench"},
    "fs-ours": {"flipbench:stack": "flipbench"},
    "fs-theirs": {"flipbench:stack": "another"},
    "svm-ours": {"flipbench:stack": "flipbench"},
    "fsvol-ours": {"flipbench:stack": "flipbench"},
    "fsvol-allowed": {"flipbench": "allowed"},
    "ami-allowed": {"flipbench": "allowed"},
    "ami-private": {"team": "another"},
    "fs-allowed": {"flipbench": "allowed"},
    "subnet-allowed": {"flipbench": "allowed"},
    "s3:allowed": {"flipbench": "allowed"},
    "sg-allowed": {"flipbench": "allowed"},
}
STATE = {"step", "report", "janitor", "api", "scheduled"}


@pytest.fixture
def template():
    return synthesized()


@pytest.fixture
def stack(template):
    environment = template.functions["step"].environment
    return {name.removeprefix("FLIPBENCH_").lower(): value for name, value in environment.items()}


@pytest.fixture
def who_may(template):
    """The roles, out of all in the template, that may make a call."""

    def ask(service, operation, **parameters):
        def may(role):
            try:
                check_calls(template, [Call(role, service, operation, parameters)], lambda name: TAGS.get(name, {}))
            except AssertionError as error:
                if "refuses these calls" not in str(error):
                    raise
                return False
            return True

        return set(filter(may, template.roles))

    return ask


@pytest.mark.parametrize(
    ("node", "commanded", "terminated"),
    [(OURS, {"step"}, {"step"}), (ALLOWED, {"step"}, set()), (THEIRS, set(), set()), (UNTAGGED, set(), set())],
)
def test_an_instance_is_reached_only_by_its_tags(who_may, stack, node, commanded, terminated):
    assert who_may("ssm", "SendCommand", DocumentName=stack["linux_document"], InstanceIds=[node]) == commanded
    assert who_may("ec2", "TerminateInstances", InstanceIds=[node]) == terminated
    assert who_may("ec2", "ModifyInstanceAttribute", InstanceId=node) == terminated
    assert who_may("ec2", "AttachVolume", InstanceId=node, VolumeId="vol-ours") == commanded


def test_a_managed_node_needs_the_tag_too(who_may, stack):
    document = stack["windows_document"]
    assert who_may("ssm", "SendCommand", DocumentName=document, InstanceIds=["mi-allowed"]) == {"step"}
    assert not who_may("ssm", "SendCommand", DocumentName=document, InstanceIds=["mi-allowed", "mi-other"])


@pytest.mark.parametrize("document", ["AWS-RunShellScript", "AWS-RunPowerShellScript", "another-linux"])
def test_no_other_document_may_be_sent(who_may, document):
    assert not who_may("ssm", "SendCommand", DocumentName=document, InstanceIds=[OURS])


def test_no_role_may_tag_its_way_to_an_instance(who_may):
    assert not who_may("ec2", "CreateTags", Resources=[UNTAGGED])


def test_a_launch_needs_the_tags_imdsv2_and_the_clients_role(who_may, stack):
    def tagging(*kinds, name="flipbench"):
        return [{"ResourceType": kind, "Tags": sdk.study_tags(name, "study")} for kind in kinds]

    kinds = ("instance", "volume", "network-interface")
    launch = {
        "ImageId": "ami-0123",
        "SubnetId": stack["subnets"].split(",")[1],
        "SecurityGroupIds": [stack["client_security_group"]],
        "IamInstanceProfile": {"Name": stack["instance_profile"]},
        "MetadataOptions": {"HttpTokens": "required"},
        "TagSpecifications": tagging(*kinds),
    }
    assert who_may("ec2", "RunInstances", **launch) == {"step"}
    assert who_may("ec2", "RunInstances", **launch | {"ImageId": "ami-allowed"}) == {"step"}
    tagged = {"SubnetId": "subnet-allowed", "SecurityGroupIds": ["sg-allowed"]}
    assert who_may("ec2", "RunInstances", **launch | tagged) == {"step"}
    for change in (
        {"SubnetId": "subnet-0123"},
        {"SecurityGroupIds": ["sg-allowed", "sg-0123"]},
        {"ImageId": "ami-private"},
        {"TagSpecifications": tagging("instance")},
        {"TagSpecifications": tagging(*kinds, name="another")},
        {"MetadataOptions": {}},
        {"IamInstanceProfile": {"Name": "administrator"}},
    ):
        assert not who_may("ec2", "RunInstances", **launch | change), change


def test_only_storage_that_a_study_made_may_be_deleted(who_may):
    assert who_may("ec2", "DeleteVolume", VolumeId="vol-ours") == {"step"}
    assert who_may("efs", "DeleteFileSystem", FileSystemId="fs-ours") == {"step"}
    assert who_may("fsx", "DeleteVolume", VolumeId="fsvol-ours") == {"step"}
    assert not who_may("fsx", "DeleteVolume", VolumeId="fsvol-other")
    assert not who_may("ec2", "DeleteVolume", VolumeId="vol-other")
    assert not who_may("ec2", "DetachVolume", VolumeId="vol-other", InstanceId=ALLOWED)
    assert not who_may("efs", "DeleteFileSystem", FileSystemId="fs-allowed")


def test_storage_is_created_only_with_the_tags(who_may):
    tags = sdk.study_tags("flipbench", "study")
    assert who_may("efs", "CreateFileSystem", Tags=tags) == {"step"}
    assert who_may("ec2", "CreateVolume", TagSpecifications=[{"ResourceType": "volume", "Tags": tags}]) == {"step"}
    svm = {"OntapConfiguration": {"StorageVirtualMachineId": "svm-0123"}}
    assert who_may("fsx", "CreateVolume", Tags=tags, **svm) == {"step"}
    assert not who_may("fsx", "CreateVolume", **svm)
    assert not who_may("efs", "CreateFileSystem")
    assert not who_may("ec2", "CreateVolume")


def test_no_role_can_delete_an_fsx_file_system_that_a_study_did_not_make(who_may):
    tags = sdk.study_tags("flipbench", "study")
    assert who_may("fsx", "CreateFileSystem", Tags=tags) == {"step"}
    assert who_may("fsx", "DeleteFileSystem", FileSystemId="fs-ours") == {"step"}
    assert who_may("fsx", "CreateStorageVirtualMachine", FileSystemId="fs-ours", Tags=tags) == {"step"}
    assert who_may("fsx", "DeleteStorageVirtualMachine", StorageVirtualMachineId="svm-ours") == {"step"}
    assert not who_may("fsx", "CreateFileSystem")
    assert not who_may("fsx", "DeleteStorageVirtualMachine", StorageVirtualMachineId="svm-other")
    for other in ("fs-allowed", "fs-theirs", "fs-untagged"):
        assert not who_may("fsx", "DeleteFileSystem", FileSystemId=other)
        assert not who_may("fsx", "CreateStorageVirtualMachine", FileSystemId=other, Tags=tags)
    for existing in ("file-system/fs-0123", "storage-virtual-machine/fs-0123/svm-0123", "volume/fs-0123/fsvol-0123"):
        assert not who_may("fsx", "TagResource", ResourceARN=arn("fsx", existing), Tags=tags)


def test_only_an_allowed_volume_may_be_changed(who_may):
    assert who_may("fsx", "UpdateVolume", VolumeId="fsvol-allowed") == {"step"}
    assert not who_may("fsx", "UpdateVolume", VolumeId="fsvol-other")


def test_only_an_allowed_file_system_may_be_resized(who_may):
    assert who_may("fsx", "UpdateFileSystem", FileSystemId="fs-allowed") == {"step"}
    assert not who_may("fsx", "UpdateFileSystem", FileSystemId="fs-other")


@pytest.mark.parametrize(
    ("secret", "readers"),
    [
        ("flipbench/smb-user", {"step"}),
        ("flipbench/kerberos-user", {"step"}),
        ("flipbench-lent/flipbench/study/random/flipbench/smb-user", {"client", "node"}),
        ("flipbench-lent/another/study/random/flipbench/smb-user", set()),
        ("flipbench/ontap", {"step"}),
        ("flipbench-generated/flipbench/study/0/admin", {"step"}),
        ("flipbench-generated/another/study/0/admin", set()),
        ("flipbench/any-other-name", {"step"}),
        ("production/flipbench/smb", set()),
    ],
)
def test_clients_read_only_the_copies_that_their_stack_lends(who_may, secret, readers):
    assert who_may("secretsmanager", "GetSecretValue", SecretId=secret) == readers


def test_no_role_can_list_the_copies_or_delete_an_original(who_may):
    assert not who_may("secretsmanager", "ListSecrets")
    assert not who_may("secretsmanager", "DeleteSecret", SecretId="flipbench/smb-user")


def test_public_parameters_may_be_read_and_of_the_accounts_own_only_those_under_flipbench(who_may):
    assert who_may("ssm", "GetParameter", Name="/aws/service/ami-windows-latest/Windows_Server-2022") == {"step"}
    assert who_may("ssm", "GetParameter", Name="/flipbench/golden-image") == {"step"}
    assert not who_may("ssm", "GetParameter", Name="/production/password")


@pytest.mark.parametrize(
    ("key", "readers", "writers"),
    [
        ("incoming/s/t/c.zip", {"step"}, {"client", "node"}),
        ("tasks/s/t.json", {"step", "client", "node"}, {"step"}),
        ("assets/runner.pyz", {"client", "node"}, set()),
        ("bundles/s/result.json", {"step", "report", "api"}, {"step", "report"}),
    ],
)
def test_each_prefix_has_its_readers_and_writers(who_may, stack, key, readers, writers):
    place = {"Bucket": stack["bucket"], "Key": key}
    assert who_may("s3", "GetObject", **place) == readers
    assert who_may("s3", "PutObject", **place) == writers
    assert who_may("s3", "DeleteObject", **place) == (set() if key.startswith("assets/") else {"api"})


NEW_BUCKET, SECRET = f"flipbench-data-{ACCOUNT}-0123", "f" * 32
CLIENTS = {"client", "node"}


@pytest.mark.parametrize(("bucket", "prefix"), [(NEW_BUCKET, ""), ("allowed", ""), ("allowed", "team/bench/")])
def test_a_client_can_list_only_a_folder_whose_secret_it_knows_and_reach_no_other_keys(who_may, bucket, prefix):
    study = f"{prefix}flipbench-data/flipbench/study/"
    for listed in (f"{study}{SECRET}/", f"{study}{SECRET}/client-0/name"):
        assert who_may("s3", "ListObjectsV2", Bucket=bucket, Prefix=listed) == CLIENTS
    for listed in (study, f"{study}f", study.removesuffix("study/")):
        assert not who_may("s3", "ListObjectsV2", Bucket=bucket, Prefix=listed)
        assert who_may("s3", "ListObjectVersions", Bucket=bucket, Prefix=listed) == {"step"}
    assert who_may("s3", "ListMultipartUploads", Bucket=bucket) == {"step"}
    for operation in ("ListObjectsV2", "ListObjectVersions"):
        assert not who_may("s3", operation, Bucket=bucket, Prefix=prefix)
    for key, roles in ((f"{study}{SECRET}/file", {"step"}), (f"{prefix}theirs", set())):
        version = {"Objects": [{"Key": key, "VersionId": "1"}]}
        assert who_may("s3", "DeleteObjects", Bucket=bucket, Delete=version) == roles
    for operation, roles in (("GetObject", CLIENTS), ("PutObject", CLIENTS), ("DeleteObject", CLIENTS | {"step"})):
        assert who_may("s3", operation, Bucket=bucket, Key=f"{study}{SECRET}/file") == roles
        for key in (f"{prefix}theirs", f"{prefix}flipbench-data/another/study/{SECRET}/file"):
            assert not who_may("s3", operation, Bucket=bucket, Key=key)


def test_no_role_can_write_in_a_bucket_without_the_tag_or_make_one_its_own(who_may, stack):
    key, tags = f"flipbench-data/flipbench/study/{SECRET}/file", {"Tags": sdk.study_tags("flipbench", "study")}
    for bucket in ("untagged", stack["bucket"]):
        for operation in ("GetObject", "PutObject", "DeleteObject", "AbortMultipartUpload"):
            assert not who_may("s3", operation, Bucket=bucket, Key=key)
    assert not who_may("s3", "PutObject", Bucket="allowed", Key=key, ExpectedBucketOwner="999999999999")
    assert who_may("s3", "CreateBucket", Bucket=NEW_BUCKET, CreateBucketConfiguration=tags) == {"step"}
    assert who_may("s3", "DeleteBucket", Bucket=NEW_BUCKET) == {"step"}
    for bucket in ("allowed", "untagged", stack["bucket"]):
        for operation in ("TagResource", "PutBucketTagging", "PutBucketAbac", "DeleteBucket"):
            assert not who_may("s3", operation, Bucket=bucket)
        assert not who_may("s3", "PutBucketMetricsConfiguration", Bucket=bucket)


def test_each_role_is_refused_its_neighbours_work(who_may, stack):
    machine = stack["state_machine"]
    execution = f"{machine.replace(':stateMachine:', ':execution:')}:study"
    schedule = {"Name": "nightly", "GroupName": stack["schedule_group"], "Target": {"RoleArn": stack["schedule_role"]}}
    assert who_may("dynamodb", "PutItem", TableName=stack["table"]) == STATE
    assert who_may("stepfunctions", "StartExecution", stateMachineArn=machine) == {"api", "scheduled", "janitor"}
    assert who_may("stepfunctions", "StopExecution", executionArn=execution) == {"api"}
    assert who_may("lambda", "Invoke", FunctionName=stack["relay_function"]) == {"step"}
    assert who_may("lambda", "Invoke", FunctionName="flipbench-step") == {"workflow"}
    assert who_may("lambda", "Invoke", FunctionName=stack["scheduled_function"]) == {"scheduler"}
    assert who_may("sns", "Publish", TopicArn=stack["topic"]) == {"report"}
    assert who_may("scheduler", "CreateSchedule", **schedule) == {"api"}
    assert not who_may("scheduler", "CreateSchedule", **schedule | {"GroupName": "default"})
    assert not who_may("stepfunctions", "StartExecution", stateMachineArn=f"{machine}-another")
    assert not who_may("dynamodb", "Scan", TableName=stack["table"])


def test_the_relays_code_may_not_use_the_rights_that_lambda_needs(template):
    interface = arn("ec2", "network-interface/eni-0123")
    from_code = {"lambda:SourceFunctionArn": template.functions["relay"].arn}
    asked = [("relay", request("ec2:DeleteNetworkInterface", interface, context)) for context in ({}, from_code)]
    assert decide(template, asked) == [True, False]


@pytest.mark.parametrize(
    ("route", "callers"),
    [
        ("GET/studies/id/report", ["reader", "submitter"]),
        ("POST/plans", ["reader", "submitter"]),
        ("POST/studies", ["submitter"]),
        ("POST/studies/id/cancel", ["submitter"]),
        ("PUT/schedules/nightly", ["submitter"]),
        ("DELETE/schedules/nightly", ["submitter"]),
        ("POST/reindex", ["submitter"]),
        ("DELETE/studies/id", ["deleter"]),
    ],
)
def test_a_reader_changes_nothing_through_the_api(template, route, callers):
    host, stage = template.outputs["ApiUrl"].split("/")[2:4]
    call = request("execute-api:Invoke", arn("execute-api", f"{host.partition('.')[0]}/{stage}/{route}"))
    allowed = decide(template, [(role, call) for role in template.roles])
    assert [role for role, may in zip(template.roles, allowed, strict=True) if may] == callers


def test_an_operation_without_a_mapping_fails_the_check(template):
    with pytest.raises(AssertionError, match="kms:Decrypt is not known"):
        check_calls(template, [Call("step", "kms", "Decrypt", {})])


def test_the_tags_of_deleted_storage_are_still_found_in_moto(aws, template):
    ec2, efs, tags = aws.client("ec2"), aws.client("efs"), sdk.study_tags("flipbench", "study")
    volume = {"AvailabilityZone": "us-east-1a", "Size": 1}
    untagged = ec2.create_volume(**volume)["VolumeId"]
    with aws.acting_as("step"):
        made = ec2.create_volume(**volume, TagSpecifications=[{"ResourceType": "volume", "Tags": tags}])
        ec2.delete_volume(VolumeId=made["VolumeId"])
        efs.delete_file_system(FileSystemId=efs.create_file_system(CreationToken="t", Tags=tags)["FileSystemId"])
    check_calls(template, aws.calls)
    with aws.acting_as("step"):
        ec2.delete_volume(VolumeId=untagged)
    with pytest.raises(AssertionError, match=f"step may not ec2:DeleteVolume on .*{untagged}"):
        check_calls(template, aws.calls)
