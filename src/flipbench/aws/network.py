"""Whether routes and security groups let one place reach another. Network ACLs and firewalls are not read."""

from collections.abc import Sequence
from ipaddress import AddressValueError, IPv4Network
from typing import Any

from flipbench.aws import sdk
from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.checks import CannotCheck, NetworkLocation

ANYWHERE = IPv4Network("0.0.0.0/0")


def in_subnet(subnet: str, groups: Sequence[str]) -> NetworkLocation:
    """Returns the location of something that will be launched in a subnet, and so may get any of its addresses."""
    (found,) = sdk.client("ec2").describe_subnets(SubnetIds=[subnet])["Subnets"]
    addresses, zone = IPv4Network(found["CidrBlock"]), found["AvailabilityZone"]
    return NetworkLocation(addresses, tuple(groups), subnet, found["VpcId"], zone, found["MapPublicIpOnLaunch"])


def of_interface(found: Any) -> NetworkLocation:
    groups = tuple(group["GroupId"] for group in found["Groups"])
    addresses, public = IPv4Network(found["PrivateIpAddress"]), "Association" in found
    return NetworkLocation(
        addresses, groups, found["SubnetId"], found["VpcId"], found.get("AvailabilityZone", ""), public
    )


def interfaces(**which: object) -> list[NetworkLocation]:
    return [
        of_interface(found) for found in sdk.client("ec2").describe_network_interfaces(**which)["NetworkInterfaces"]
    ]


def groups_of(place: NetworkLocation) -> list[Any]:
    return list(sdk.client("ec2").describe_security_groups(GroupIds=list(place.groups))["SecurityGroups"])


def route_table(place: NetworkLocation) -> Any:
    tables = sdk.client("ec2").get_paginator("describe_route_tables")
    found = list(tables.paginate(Filters=[{"Name": "vpc-id", "Values": [place.vpc]}]).search("RouteTables[]"))
    own = [table for table in found if any(link.get("SubnetId") == place.subnet for link in table["Associations"])]
    return (own or [table for table in found if any(link["Main"] for link in table["Associations"])])[0]


def route_to(place: NetworkLocation, addresses: IPv4Network) -> Any:
    """Returns the most specific route to the addresses, or None if there is none or its gateway is gone."""
    routes = [route for route in route_table(place)["Routes"] if "DestinationCidrBlock" in route]
    covering = [route for route in routes if addresses.subnet_of(IPv4Network(route["DestinationCidrBlock"]))]
    best = max(covering, key=lambda route: IPv4Network(route["DestinationCidrBlock"]).prefixlen, default=None)
    return best if best and best["State"] == "active" else None


def require_route(source: NetworkLocation, destination: NetworkLocation) -> None:
    route = route_to(source, destination.addresses)
    gateway = route.get("GatewayId", "") if route else ""
    # A `local` route to an address in another VPC means that their ranges overlap.
    astray = gateway == "local" and destination.vpc not in ("", source.vpc)
    to_internet = route and (gateway.startswith("igw-") or "NatGatewayId" in route)
    if not route or astray or (to_internet and destination.addresses.is_private):
        raise FlipbenchError(
            f"{source.subnet} has no route to {destination.addresses}. Add one to "
            f"{route_table(source)['RouteTableId']}, or deploy flipbench into {destination.vpc or 'the same network'}."
        )


def require_open(source: NetworkLocation, destination: NetworkLocation, ports: Sequence[int]) -> None:
    """Raises the commands that would open what is closed."""
    fixes = []
    for verb, rules, own, peer in (
        ("egress", "IpPermissionsEgress", source, destination),
        ("ingress", "IpPermissions", destination, source),
    ):
        if not own.groups:
            continue
        permissions = [rule for group in groups_of(own) for rule in group[rules]]
        for port in ports:
            if not _admit(permissions, peer, port):
                by_group = peer.groups and peer.vpc == own.vpc
                whom = f"--source-group {peer.groups[0]}" if by_group else f"--cidr {peer.addresses}"
                command = f"aws ec2 authorize-security-group-{verb} --group-id {own.groups[0]}"
                fixes.append(f"{command} --protocol tcp --port {port} {whom}")
    if fixes:
        raise FlipbenchError("\n".join(["A security group is closed. Run:", *fixes]))


def _admit(permissions: list[Any], peer: NetworkLocation, port: int) -> bool:
    rules = [
        rule
        for rule in permissions
        if rule["IpProtocol"] == "-1" or (rule["IpProtocol"] == "tcp" and rule["FromPort"] <= port <= rule["ToPort"])
    ]
    by_group = (pair.get("GroupId") in peer.groups for rule in rules for pair in rule.get("UserIdGroupPairs", []))
    ranges = (IPv4Network(each["CidrIp"], strict=False) for rule in rules for each in rule.get("IpRanges", []))
    if any(by_group) or any(peer.addresses.subnet_of(allowed) for allowed in ranges):
        return True
    if lists := [each["PrefixListId"] for rule in rules for each in rule.get("PrefixListIds", [])]:
        raise CannotCheck(
            f"Port {port} is open only to the prefix list {lists[0]}. Check that it has {peer.addresses}."
        )
    return False


def check_path(
    source: NetworkLocation, ends: list[NetworkLocation] | None, address: str | None, ports: Sequence[int]
) -> str:
    """Checks that `source` reaches each end on these ports. Without ends, they are found from the address."""
    if ends is None:
        ends = _ends_at(source, address or "", ports)
    for end in ends:
        require_route(source, end)
        require_open(source, end, ports)
    listed = ", ".join(map(str, ports))
    if not all(end.groups for end in ends):
        raise CannotCheck(
            f"{source.subnet} has a route to {address}. Check that it admits {source.addresses} on {listed}."
        )
    return f"Routes and security groups let {source.subnet} reach TCP {listed}."


def _ends_at(source: NetworkLocation, address: str, ports: Sequence[int]) -> list[NetworkLocation]:
    try:
        addresses = IPv4Network(address)
    except AddressValueError:
        raise CannotCheck(
            f"Only the VPC's own DNS can say where {address} is. "
            f"Check that {source.subnet} reaches it on TCP {', '.join(map(str, ports))}."
        ) from None
    here = [{"Name": "private-ip-address", "Values": [address]}, {"Name": "vpc-id", "Values": [source.vpc]}]
    return interfaces(Filters=here) or [NetworkLocation(addresses)]
