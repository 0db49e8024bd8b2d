"""The machine image that new clients start from: Amazon's latest, or the one that `clients.image` pins."""

from typing import Any, NamedTuple

from flipbench.aws import sdk
from flipbench.core.errors import FlipbenchError
from flipbench.core.study.clients import Clients

_LATEST = {
    ("linux", "x86_64"): "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-{kernel}-x86_64",
    ("linux", "arm64"): "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-{kernel}-arm64",
    ("windows", "x86_64"): "/aws/service/ami-windows-latest/Windows_Server-2022-English-Full-Base",
}
_ROOT_DEVICES = {"linux": "/dev/xvda", "windows": "/dev/sda1"}
_ALLOWED = {"Key": "flipbench", "Value": "allowed"}
# How plain Linux and plain Windows are billed.
_PLAIN_USAGE = ("RunInstances", "RunInstances:0002")


class MachineImage(NamedTuple):
    id: str
    # The device name of each EBS volume that it brings.
    devices: list[str]


def image_for(
    spec: Clients, architectures: list[str], chosen: str | None = None, kernel: str | None = None
) -> MachineImage:
    """Returns the image for these clients. `chosen` is an earlier answer, which a replacement client must keep."""
    if spec.image is None:
        return MachineImage(chosen or _latest(spec, architectures, kernel or "default"), [_ROOT_DEVICES[spec.os]])
    image_id = chosen or _id_of(spec.image)
    described = _describe(image_id)
    _refuse_disallowed(described)
    _refuse_unfit(described, spec, architectures)
    devices = [mapping["DeviceName"] for mapping in described["BlockDeviceMappings"] if "Ebs" in mapping]
    return MachineImage(image_id, devices)


def require_allowed(image: str) -> None:
    """Refuses a `clients.image` that nobody has allowed, or whose licence would be billed on top."""
    _refuse_disallowed(_describe(_id_of(image)))


def _id_of(image: str) -> str:
    return image if image.startswith("ami-") else _from_parameter(image)


def _latest(spec: Clients, architectures: list[str], kernel: str) -> str:
    for architecture in architectures:
        if parameter := _LATEST.get((spec.os, architecture)):
            return _from_parameter(parameter.format(kernel=kernel))
    raise FlipbenchError(f"There is no {spec.os} image for {spec.instance_type}. Choose another instance type.")


def _from_parameter(name: str) -> str:
    try:
        value = str(sdk.client("ssm").get_parameter(Name=name)["Parameter"]["Value"])
    except Exception as error:
        if sdk.error_code(error) not in ("ParameterNotFound", "ParameterVersionNotFound"):
            raise
        raise FlipbenchError(f"There is no SSM parameter {name} in this region. Correct clients.image.") from None
    if not value.startswith("ami-"):
        raise FlipbenchError(f"The SSM parameter {name} does not hold an AMI's id. Correct clients.image.")
    return value


def _describe(image_id: str) -> Any:
    try:
        found = sdk.client("ec2").describe_images(ImageIds=[image_id])["Images"]
    except Exception as error:
        if not sdk.error_code(error).startswith("InvalidAMIID."):
            raise
        found = []
    if not found or found[0]["State"] != "available":
        raise FlipbenchError(f"The image {image_id} is not available in this region. Correct clients.image.")
    return found[0]


def _refuse_disallowed(image: Any) -> None:
    image_id = image["ImageId"]
    if image.get("ImageOwnerAlias") != "amazon" and _ALLOWED not in image.get("Tags", []):
        raise FlipbenchError(
            f"{image_id} is neither Amazon's nor tagged flipbench=allowed, and it would run with the clients' role. "
            f"If you trust it, run: aws ec2 create-tags --resources {image_id} --tags Key=flipbench,Value=allowed"
        )
    sold = any(code.get("ProductCodeType") == "marketplace" for code in image.get("ProductCodes", []))
    if sold or image.get("UsageOperation", "RunInstances") not in _PLAIN_USAGE:
        licence = "AWS Marketplace" if sold else image.get("PlatformDetails", image["UsageOperation"])
        raise FlipbenchError(
            f"{image_id} may be billed for a licence ({licence}), which stop.max_cost_usd would not count. "
            "Choose a plain Linux or Windows image, or launch it yourself and list it in clients.nodes."
        )


def _refuse_unfit(image: Any, spec: Clients, architectures: list[str]) -> None:
    image_id, system = image["ImageId"], image.get("Platform", "linux").lower()
    if system != spec.os:
        raise FlipbenchError(f"{image_id} runs {system}, but clients.os is {spec.os}. Correct one of them.")
    if image["Architecture"] not in architectures:
        raise FlipbenchError(
            f"{image_id} is for {image['Architecture']}, which {spec.instance_type} does not run. "
            "Correct clients.image or clients.instance_type."
        )
