"""`clients.image`: what it may name, and what is refused before a launch."""

import pytest

from flipbench.aws.images import image_for
from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.study.clients import Clients
from tests.doubles.aws import Refusal
from tests.planned import planned

AMI, NEWER = "ami-0123456789abcdef0", "ami-0123456789abcdef1"
KERNEL = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-6.12-x86_64"


class Images:
    service = "ec2"

    def __init__(self, **fields):
        volumes = [{"DeviceName": name, "Ebs": {"VolumeSize": 8}} for name in ("/dev/sda1", "/dev/sdf")]
        self.image = {
            "ImageId": AMI,
            "State": "available",
            "Architecture": "x86_64",
            "ImageOwnerAlias": "amazon",
            "UsageOperation": "RunInstances",
            "BlockDeviceMappings": [*volumes, {"DeviceName": "/dev/sdb", "VirtualName": "ephemeral0"}],
        } | fields

    def DescribeImages(self, request):
        if request["ImageIds"] != [AMI]:
            raise Refusal("InvalidAMIID.NotFound")
        return {"Images": [self.image]}


def test_a_parameter_is_read_once_and_every_volume_of_its_image_is_listed(aws):
    aws.add(Images(ImageOwnerAlias="self", Tags=[{"Key": "flipbench", "Value": "allowed"}]))
    spec, ssm = Clients(image="/flipbench/golden"), aws.client("ssm")
    ssm.put_parameter(Name=spec.image, Value=AMI, Type="String")
    first = image_for(spec, ["x86_64"])
    ssm.put_parameter(Name=spec.image, Value=NEWER, Type="String", Overwrite=True)
    assert image_for(spec, ["x86_64"], first.id) == first == (AMI, ["/dev/sda1", "/dev/sdf"])


@pytest.mark.parametrize(
    ("image", "fields", "message"),
    [
        (NEWER, {}, "not available in this region"),
        (AMI, {"State": "pending"}, "not available in this region"),
        ("/flipbench/missing", {}, "no SSM parameter"),
        (AMI, {"ImageOwnerAlias": "aws-marketplace"}, "aws ec2 create-tags"),
        (AMI, {"UsageOperation": "RunInstances:0006", "PlatformDetails": "SQL Server"}, r"licence \(SQL Server\)"),
        (AMI, {"ProductCodes": [{"ProductCodeType": "marketplace"}]}, r"licence \(AWS Marketplace\)"),
        (AMI, {"Platform": "windows"}, "runs windows, but clients.os is linux"),
        (AMI, {"Architecture": "arm64"}, "is for arm64, which c7i.large does not run"),
    ],
)
def test_an_image_that_will_not_do_is_refused_with_why(aws, image, fields, message):
    aws.add(Images(**fields))
    with pytest.raises(FlipbenchError, match=message):
        image_for(Clients(image=image), ["x86_64"])


def test_arms_that_differ_in_image_get_clients_of_their_own():
    plan = planned(target={"kind": "efs"}, arms=[{"clients": {"image": [f" {AMI.upper()}", f"resolve:ssm:{KERNEL}"]}}])
    assert [fleet.image for fleet in plan.rig.fleets] == [AMI, KERNEL]


@pytest.mark.parametrize(
    ("clients", "message"),
    [
        ({"image": "ubuntu"}, "is not an AMI's id"),
        ({"image": "/production/password"}, "under /aws/service/ or /flipbench/"),
        ({"image": AMI, "nodes": ["i-0123456789abcdef0"]}, "Existing nodes keep"),
    ],
)
def test_plan_refuses_what_cannot_be_an_image(clients, message):
    with pytest.raises(BadInput, match=message):
        planned(target={"kind": "efs"}, clients=clients)
