"""EC2 instances as clients. Each terminates itself at the study's deadline, whatever happens to the service."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from typing import Any

from flipbench.aws import images, sdk
from flipbench.aws.tags import all_tags
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import ClientMachine, Fleet, TargetFacts
from flipbench.core.study.clients import Clients
from flipbench.core.world import Stack

# After the deadline, clean-up still needs the clients to remove their files.
_GRACE_SECONDS = 1800
# A timer unit and a scheduled task both survive a reboot, which `shutdown +N` does not.
_TIMERS = {
    "linux": """#!/bin/sh
cd /etc/systemd/system
printf '[Service]\\nExecStart=/usr/bin/systemctl poweroff --force\\n' > flipbench-deadline.service
printf '[Timer]\\nOnCalendar={date} {clock} UTC\\nPersistent=true\\n[Install]\\nWantedBy=timers.target\\n' \\
    > flipbench-deadline.timer
systemctl daemon-reload
systemctl enable --now flipbench-deadline.timer
""",
    "windows": """<powershell>
$trigger = New-ScheduledTaskTrigger -Once -At ([datetime]'{date}T{clock}Z')
$action = New-ScheduledTaskAction -Execute shutdown.exe -Argument '/s /f /t 0'
$late = New-ScheduledTaskSettingsSet -StartWhenAvailable
Register-ScheduledTask -TaskName flipbench-deadline -User SYSTEM -Trigger $trigger -Action $action -Settings $late
</powershell>
""",
}
_FIXES = {
    "VcpuLimitExceeded": "Raise the vCPU quota (L-1216C47A), or use fewer or smaller clients.",
    "InsufficientInstanceCapacity": "Try again later, or choose another clients.instance_type.",
    "Unsupported": "Choose another clients.instance_type or clients.subnet.",
    "InvalidParameter": "Check that clients.subnet and clients.security_groups are in one VPC.",
    "InvalidParameterCombination": "Choose another clients.instance_type. AWS's free plan allows only a few.",
    "InvalidParameterValue": "Check clients.instance_type.",
    "InvalidInstanceType": "Check clients.instance_type.",
    "InvalidGroup.NotFound": "Check clients.security_groups.",
    "InvalidSubnetID.NotFound": "Check clients.subnet.",
    "UnauthorizedOperation": "Ask for the stack's step role to be allowed, in the policy or boundary that refuses it.",
}


class RegionNotVerified(FlipbenchError):
    """Raised while AWS is still verifying the account, as it may at its first launch in a region."""


def launch(stack: Stack, study: str, spec: Clients, fleet: Fleet, near: TargetFacts, until: float, now: float) -> None:
    """Fills all the empty places or none. A repeat of the same launch returns the same instances."""
    launched = _run_instances(stack, study, spec, fleet, near, until)
    new = (client_of(instance, now) for instance in sorted(launched, key=lambda instance: instance["InstanceId"]))
    fleet.clients = [client or next(new) for client in fleet.clients]
    fleet.launches += 1


def try_launch(stack: Stack, spec: Clients, near: TargetFacts, now: float) -> None:
    """Asks EC2 whether the caller may launch these clients, with a study's own request. It launches nothing."""
    try:
        _run_instances(stack, "doctor", spec, Fleet(clients=[None] * spec.size), near, now, DryRun=True)
    except Exception as error:
        if sdk.error_code(error) != "DryRunOperation":
            raise


def _run_instances(
    stack: Stack, study: str, spec: Clients, fleet: Fleet, near: TargetFacts, until: float, **more: bool
) -> Any:
    ec2, count = sdk.client("ec2"), fleet.clients.count(None)
    ends = time.gmtime(until + _GRACE_SECONDS)
    try:
        subnet = spec.subnet or choose_subnet(stack.subnets.split(","), near)
        require_allowed_network(stack, subnet, spec.security_groups)
        described = describe_type(spec.instance_type)
        fleet.capacities = capacities(described)
        image = images.image_for(spec, described["ProcessorInfo"]["SupportedArchitectures"], fleet.image, near.kernel)
        fleet.image = image.id
        return ec2.run_instances(
            ClientToken=hashlib.sha256(f"{study} {spec.model_dump_json()} {fleet.launches}".encode()).hexdigest(),
            ImageId=fleet.image,
            InstanceType=spec.instance_type,
            MinCount=count,
            MaxCount=count,
            SubnetId=subnet,
            SecurityGroupIds=sorted({*(spec.security_groups or [stack.client_security_group]), *near.security_groups}),
            IamInstanceProfile={"Name": stack.instance_profile},
            InstanceInitiatedShutdownBehavior="terminate",
            MetadataOptions={"HttpTokens": "required"},
            BlockDeviceMappings=[
                {"DeviceName": device, "Ebs": {"Encrypted": True, "DeleteOnTermination": True}}
                for device in image.devices
            ],
            UserData=_TIMERS[spec.os].format(
                date=time.strftime("%Y-%m-%d", ends), clock=time.strftime("%H:%M:%S", ends)
            ),
            TagSpecifications=[
                {"ResourceType": kind, "Tags": all_tags(stack, study, [spec])}
                for kind in ("instance", "volume", "network-interface")
            ],
            **more,
        )["Instances"]
    except ec2.exceptions.ClientError as error:
        if (code := sdk.error_code(error)) == "PendingVerification":
            raise RegionNotVerified(
                "AWS is still verifying this account for its first launch in the region, which can take four hours. "
                "Run the study again once its email has come."
            ) from None
        if code not in _FIXES:
            raise
        said = error.response["Error"]["Message"].partition(" Encoded authorization failure message")[0]
        raise FlipbenchError(f"EC2 would not launch {count} × {spec.instance_type}: {said} {_FIXES[code]}") from None


def require_allowed(stack: Stack, spec: Clients) -> None:
    """Refuses new clients whose subnet, groups or image may not be used, before anything is made for them."""
    require_allowed_network(stack, spec.subnet, spec.security_groups)
    if spec.image:
        images.require_allowed(spec.image)


def require_allowed_network(stack: Stack, subnet: str | None, groups: Sequence[str]) -> None:
    """Refuses a subnet or security group that is neither the stack's own nor tagged: they decide what clients reach."""
    own = {*stack.subnets.split(","), stack.client_security_group}
    others = [name for name in (subnet, *groups) if name and name not in own]
    if not others:
        return
    wanted = {"resource-id": others, "key": ["flipbench"], "value": ["allowed"]}
    filters = [{"Name": name, "Values": values} for name, values in wanted.items()]
    tagged = {*sdk.client("ec2").get_paginator("describe_tags").paginate(Filters=filters).search("Tags[].ResourceId")}
    if refused := [name for name in others if name not in tagged]:
        raise FlipbenchError(
            f"Clients may not use {', '.join(refused)}: only the stack's own subnets and groups, and those tagged "
            "flipbench=allowed. If any study may reach what these reach, run: "
            f"aws ec2 create-tags --resources {' '.join(refused)} --tags Key=flipbench,Value=allowed"
        )


def client_of(instance: Any, launched_at: float | None) -> ClientMachine:
    return ClientMachine(
        id=instance["InstanceId"],
        address=instance.get("PrivateIpAddress"),
        zone=instance["Placement"]["AvailabilityZone"],
        instance_type=instance["InstanceType"],
        launched_at=launched_at,
    )


def choose_subnet(stack_subnets: list[str], near: TargetFacts) -> str:
    """Returns the subnet to launch clients in.

    The stack's subnet in the target's zone, or else the target's own: traffic between zones is billed.
    """
    if near.zone:
        subnets = sdk.client("ec2").describe_subnets(SubnetIds=stack_subnets)["Subnets"]
        if found := sorted(subnet["SubnetId"] for subnet in subnets if subnet["AvailabilityZone"] == near.zone):
            return str(found[0])
    return near.subnet or stack_subnets[0]


def describe_type(instance_type: str) -> Any:
    return sdk.client("ec2").describe_instance_types(InstanceTypes=[instance_type])["InstanceTypes"][0]


def capacities(described: Any) -> dict[str, float]:
    card = (described["NetworkInfo"].get("NetworkCards") or [{}])[0]
    ebs = described.get("EbsInfo", {}).get("EbsOptimizedInfo", {})
    figures = {
        "vcpus": described["VCpuInfo"]["DefaultVCpus"],
        "memory_gib": described["MemoryInfo"]["SizeInMiB"] / 1024,
        "network_baseline_gbps": card.get("BaselineBandwidthInGbps"),
        "network_peak_gbps": card.get("PeakBandwidthInGbps"),
        "ebs_baseline_mbps": ebs.get("BaselineThroughputInMBps"),
        "ebs_peak_mbps": ebs.get("MaximumThroughputInMBps"),
        "ebs_baseline_iops": ebs.get("BaselineIops"),
        "ebs_peak_iops": ebs.get("MaximumIops"),
    }
    return {name: figure for name, figure in figures.items() if figure}


def described(ids: list[str]) -> list[Any]:
    """Describes the EC2 instances among the ids. A filter is used, so an id that EC2 does not know is skipped."""
    instance_ids = [node for node in ids if node.startswith("i-")]
    return list(_matching({"instance-id": instance_ids})) if instance_ids else []


def ended(ids: list[str]) -> dict[str, str]:
    """Returns the instances that are known to have stopped, each with the reason."""
    return {
        instance["InstanceId"]: instance.get("StateReason", {}).get("Message") or instance["State"]["Name"]
        for instance in described(ids)
        if instance["State"]["Name"] not in ("pending", "running")
    }


def states_of_study(stack: str, study: str) -> dict[str, str]:
    found = _matching({"tag:flipbench:stack": [stack], "tag:flipbench:study": [study]})
    return {instance["InstanceId"]: instance["State"]["Name"] for instance in found}


def studies_of(ids: list[str]) -> dict[str, str]:
    """Returns the study that launched each instance."""
    tags = ((instance["InstanceId"], tag) for instance in described(ids) for tag in instance.get("Tags", []))
    return {instance_id: tag["Value"] for instance_id, tag in tags if tag["Key"] == "flipbench:study"}


def console_output(instance_id: str) -> str:
    ec2 = sdk.client("ec2")
    try:
        reply = ec2.get_console_output(InstanceId=instance_id, Latest=True)
    except ec2.exceptions.ClientError:
        # Only a running Nitro instance has the latest. Any other has what EC2 kept at its last start or stop.
        reply = ec2.get_console_output(InstanceId=instance_id)
    return str(reply.get("Output", ""))


def terminate(ids: list[str]) -> None:
    if alive := [i["InstanceId"] for i in described(ids) if i["State"]["Name"] != "terminated"]:
        sdk.client("ec2").terminate_instances(InstanceIds=alive)


def _matching(filters: dict[str, list[str]]) -> Iterator[Any]:
    paginator = sdk.client("ec2").get_paginator("describe_instances")
    for page in paginator.paginate(Filters=[{"Name": name, "Values": values} for name, values in filters.items()]):
        for reservation in page["Reservations"]:
            yield from reservation["Instances"]
