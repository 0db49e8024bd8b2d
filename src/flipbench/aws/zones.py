"""The zone of a server given by address, from the account's subnets. Traffic between zones is billed."""

import contextlib
from collections.abc import Callable
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from flipbench.core.formats.inventory import TargetFacts


def locate(aws: Callable[..., Any], facts: TargetFacts) -> None:
    """Fills in the zone of a server that is given by address, if it can be found.

    Clients are then launched in that zone, if the stack has a subnet there.
    """
    if facts.address and not facts.zone:
        facts.zone = _zone_of(aws, facts.address)


def _zone_of(aws: Callable[..., Any], address: str) -> str | None:
    """Returns the availability zone of an IP address, or None if there is any doubt.

    Several VPCs may use the same range, and a private name resolves only inside its own VPC.
    """
    zones = set[str]()
    with contextlib.suppress(Exception):
        host = IPv4Address(address)
        pages = aws("ec2").get_paginator("describe_subnets").paginate()
        subnets = (subnet for page in pages for subnet in page["Subnets"] if "CidrBlock" in subnet)
        zones = {subnet["AvailabilityZone"] for subnet in subnets if host in IPv4Network(subnet["CidrBlock"])}
    return zones.pop() if len(zones) == 1 else None
