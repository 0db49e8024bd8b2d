"""What a deployment must know about the account, which on its first day differs from an old one."""

import re

from botocore.exceptions import BotoCoreError, ClientError

from flipbench.aws import sdk
from flipbench.core.errors import FlipbenchError, aws_cause
from flipbench.core.study.clients import Clients

# Lambda's quota for an account that is no longer new.
_USUAL_CONCURRENCY = 1000


def zones_for_new_vpc() -> str:
    """Returns two zones with a comma between them. Those that offer the clients' usual instance type come first."""
    ec2 = sdk.client("ec2")
    usable = [{"Name": "state", "Values": ["available"]}, {"Name": "zone-type", "Values": ["availability-zone"]}]
    zones = [zone["ZoneName"] for zone in ec2.describe_availability_zones(Filters=usable)["AvailabilityZones"]]
    offerings = ec2.describe_instance_type_offerings(
        LocationType="availability-zone", Filters=[{"Name": "instance-type", "Values": [Clients().instance_type]}]
    )
    offering = {each["Location"] for each in offerings["InstanceTypeOfferings"]}
    return ",".join(sorted(zones, key=lambda zone: (zone not in offering, zone))[:2])


def zones_of(subnets: list[str]) -> str:
    """Returns the subnets' zones in the same order, with commas between them."""
    found = sdk.client("ec2").describe_subnets(SubnetIds=subnets)["Subnets"]
    zones = {subnet["SubnetId"]: subnet["AvailabilityZone"] for subnet in found}
    return ",".join(zones[subnet] for subnet in subnets)


def concurrency_note() -> str | None:
    """Returns a warning if Lambda still treats the account as new, and None if not or if that cannot be read."""
    try:
        most = sdk.client("lambda").get_account_settings()["AccountLimit"]["ConcurrentExecutions"]
    except (BotoCoreError, ClientError):
        return None
    if most >= _USUAL_CONCURRENCY:
        return None
    return (
        f"Lambda runs only {most} functions at once here, as in a new account. Such an account may also cap their "
        "memory: then the deployment fails once, and is repeated under the cap. --lambda-memory 512 spares that."
    )


def refused_memory_cap_mb(reason: str) -> int | None:
    """Returns the cap that Lambda named, if a resource failed for asking for too much memory."""
    refusal = re.search(r"(?i)MemorySize.*less than or equal to (\d+)", reason)
    return int(refusal[1]) if refusal else None


def describe_account() -> str:
    """Returns the account and region that the user's credentials lead to, in words."""
    try:
        region = sdk.client("cloudformation").meta.region_name
        return f"account {sdk.client('sts').get_caller_identity()['Account']} in {region}"
    except (BotoCoreError, ClientError) as error:
        fix = "Log in with `aws login`, or set AWS_PROFILE and AWS_REGION."
        raise FlipbenchError(f"Could not find your AWS account: {aws_cause(error)}. {fix}") from None


def check_subnets(vpc: str, subnets: tuple[str, ...]) -> None:
    """Refuses subnets that are not in the VPC. CloudFormation would find one only minutes in, and roll back."""
    ec2 = sdk.client("ec2")
    pages = ec2.get_paginator("describe_subnets").paginate(Filters=[{"Name": "vpc-id", "Values": [vpc]}])
    if strangers := sorted({*subnets} - {*pages.search("Subnets[].SubnetId")}):
        raise FlipbenchError(
            f"{vpc} has no subnet {', '.join(strangers)} in {ec2.meta.region_name}. "
            "Check --vpc, --subnets and the region."
        )
