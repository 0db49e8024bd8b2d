"""Whether clients reach S3 for nothing. Other paths are billed by the byte, and the cost limit does not count them."""

from flipbench.aws import instances, network, sdk
from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.target import TargetContext
from flipbench.targets import creation


def check_all(access: TargetContext) -> str:
    """Checks each subnet that the study's clients may be in, for `doctor`."""
    subnets: set[str] = set()
    for spec in access.client_specs:
        if spec.nodes:
            subnets |= {each["SubnetId"] for each in instances.described(spec.nodes[: spec.size])}
        else:
            subnets |= {spec.subnet} if spec.subnet else {*creation.stack_of(access.world).subnets.split(",")}
    for subnet in sorted(subnets):
        require_free(subnet)
    return "It passes no NAT gateway, transit gateway or interface endpoint, so it is free."


def require_free(subnet: str) -> None:
    place = network.in_subnet(subnet, [])
    pages = sdk.client("ec2").get_paginator("describe_vpc_endpoints")
    found = pages.paginate(Filters=[{"Name": "vpc-id", "Values": [place.vpc]}]).search("VpcEndpoints[]")
    endpoints = [each for each in found if each["ServiceName"].endswith(".s3") and each["State"].lower() == "available"]
    for each in endpoints:
        only_inbound = each.get("DnsOptions", {}).get("PrivateDnsOnlyForInboundResolverEndpoint")
        if each["VpcEndpointType"] == "Interface" and each.get("PrivateDnsEnabled") and not only_inbound:
            raise FlipbenchError(
                f"{subnet} reaches S3 through {each['VpcEndpointId']}, which bills each byte. Limit its private DNS "
                "to inbound endpoints, or set clients.subnet to one of another VPC."
            )
    table, way_out = network.route_table(place)["RouteTableId"], network.route_to(place, network.ANYWHERE)
    if any(table in each.get("RouteTableIds", []) for each in endpoints):
        return
    if way_out and not way_out.get("GatewayId", "").startswith("igw-"):
        raise FlipbenchError(
            f"{subnet} reaches S3 through a NAT gateway or the like, which bills each byte and would be measured too. "
            f"A gateway endpoint is free:\naws ec2 create-vpc-endpoint --vpc-id {place.vpc} --route-table-ids {table} "
            f"--service-name com.amazonaws.{sdk.client('ec2').meta.region_name}.s3"
        )
