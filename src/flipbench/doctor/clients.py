"""Whether clients can be launched, and can then reach SSM, S3 and Secrets Manager."""

import json
import re
from collections.abc import Sequence

from flipbench.aws import images, instances, network, sdk
from flipbench.aws.network import ANYWHERE
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.plugins.checks import CannotCheck, NetworkLocation
from flipbench.core.study.clients import Clients
from flipbench.core.world import Stack
from flipbench.workflow.engines.cloud import nodes

_STANDARD_QUOTA = "L-1216C47A"
_STANDARD_FAMILY = re.compile(r"(?!inf|dl|trn|hpc|mac)[acdhimrtz]")


def check_nodes(spec: Clients) -> str:
    chosen = spec.nodes[: spec.size]
    nodes.require_allowed(chosen)
    if offline := sorted(set(chosen) - nodes.online(chosen)):
        raise FlipbenchError(f"SSM has lost touch with {', '.join(offline)}. Start each node, and its agent.")
    return f"{len(chosen)} online, and tagged flipbench=allowed."


def places_of_nodes(spec: Clients) -> list[NetworkLocation]:
    """Returns the network locations of existing nodes. Hybrid nodes are left out, since AWS cannot describe theirs."""
    found = instances.described(spec.nodes[: spec.size])
    return [network.of_interface(each["NetworkInterfaces"][0]) for each in found if each["NetworkInterfaces"]]


def place_of_new(stack: Stack, spec: Clients, targets: Sequence[TargetFacts]) -> NetworkLocation:
    near = next((target for target in targets if target.zone), targets[0])
    groups = [*(spec.security_groups or [stack.client_security_group])]
    groups += [group for target in targets for group in target.security_groups if group not in groups]
    return network.in_subnet(spec.subnet or instances.choose_subnet(stack.subnets.split(","), near), groups)


def check_launch(spec: Clients, place: NetworkLocation) -> str:
    for group in network.groups_of(place):
        if group["VpcId"] != place.vpc:
            raise FlipbenchError(
                f"Clients would start in {place.subnet} of {place.vpc}, but {group['GroupId']} is in "
                f"{group['VpcId']}. Set clients.subnet and clients.security_groups to ones of the same VPC."
            )
    described = instances.describe_type(spec.instance_type)
    if spec.image:
        images.image_for(spec, described["ProcessorInfo"]["SupportedArchitectures"])
    wanted = [{"Name": "instance-type", "Values": [spec.instance_type]}, {"Name": "location", "Values": [place.zone]}]
    offered = sdk.client("ec2").get_paginator("describe_instance_type_offerings")
    if not list(offered.paginate(LocationType="availability-zone", Filters=wanted).search("InstanceTypeOfferings[]")):
        raise FlipbenchError(f"{place.zone} has no {spec.instance_type}. Choose another instance_type or subnet.")
    return f"{spec.instance_type} is offered in {place.zone}, where {place.subnet} is."


def check_launch_as_step(stack: Stack, spec: Clients, place: NetworkLocation) -> str:
    """Has the `step` function try a dry run, since only its own role meets the policies that a study will meet."""
    near = TargetFacts(security_groups=list(place.groups))
    question = {
        "clients": spec.model_dump(mode="json", exclude_unset=True) | {"subnet": place.subnet},
        "near": near.model_dump(mode="json"),
    }
    event = {"step": "try_launch", "execution": "doctor", "id": "doctor", "input": question}
    reply = sdk.client("lambda").invoke(FunctionName=f"{stack.name}-step", Payload=json.dumps(event))
    answer = json.load(reply["Payload"])
    if reply.get("FunctionError"):
        raise CannotCheck(f"The step function failed ({answer.get('errorMessage')}). Run `flipbench deploy`.")
    if answer.get("cause"):
        raise FlipbenchError(answer["cause"])
    return "EC2 would let the step role launch them."


def check_services(place: NetworkLocation, needs_secret: bool) -> str:
    table, way_out = network.route_table(place), network.route_to(place, ANYWHERE)
    by_gateway = way_out and way_out.get("GatewayId", "").startswith("igw-")
    can_leave = way_out and (place.has_public_address or not by_gateway)
    listed = sdk.client("ec2").get_paginator("describe_vpc_endpoints")
    endpoints = list(listed.paginate(Filters=[{"Name": "vpc-id", "Values": [place.vpc]}]).search("VpcEndpoints[]"))
    services, missing = ["ssm", "ssmmessages", "s3"], []
    if needs_secret:
        services.append("secretsmanager")
    for service in services:
        own = [e for e in endpoints if e["ServiceName"].endswith(f".{service}") and e["State"].lower() == "available"]
        if any(table["RouteTableId"] in endpoint.get("RouteTableIds", []) for endpoint in own):
            network.require_open(place, NetworkLocation(ANYWHERE), [443])
        # Private DNS sends every client to the endpoint, even one that has a way out.
        elif private := [endpoint for endpoint in own if endpoint.get("PrivateDnsEnabled")]:
            (end, *_) = network.interfaces(NetworkInterfaceIds=private[0]["NetworkInterfaceIds"])
            groups = tuple(group["GroupId"] for group in private[0]["Groups"])
            network.require_open(place, end._replace(groups=groups), [443])
        elif can_leave:
            network.require_open(place, NetworkLocation(ANYWHERE), [443])
        else:
            missing.append(service)
    if missing:
        fault, fix = "has no way out", f"Route 0.0.0.0/0 in {table['RouteTableId']} to a NAT gateway"
        if by_gateway:
            fault = "gives clients no public address"
            fix = f"Run `aws ec2 modify-subnet-attribute --subnet-id {place.subnet} --map-public-ip-on-launch`"
        raise FlipbenchError(f"{place.subnet} {fault}. {fix}, or add VPC endpoints for {', '.join(missing)}.")
    return f"{place.subnet} has routes to {', '.join(services)}."


def check_quota(specs: Sequence[Clients]) -> str:
    """Checks that the account's vCPU quota has room for all of the study's clients at once."""
    standard = [spec for spec in specs if _STANDARD_FAMILY.match(spec.instance_type)]
    needed = sum(spec.size * _vcpus(spec.instance_type) for spec in standard)
    quota = sdk.client("service-quotas").get_service_quota(ServiceCode="ec2", QuotaCode=_STANDARD_QUOTA)["Quota"]
    limit, used = int(quota["Value"]), _vcpus_in_use()
    figures = f"The study needs {needed} vCPUs, and {used} of the account's {limit} are in use."
    if needed + used > limit:
        raise FlipbenchError(
            f"{figures} Use fewer or smaller clients, or run:\naws service-quotas request-service-quota-increase "
            f"--service-code ec2 --quota-code {_STANDARD_QUOTA} --desired-value {needed + used}"
        )
    if others := [spec.instance_type for spec in specs if spec not in standard]:
        raise CannotCheck(f"{others[0]} has a quota of its own. Look it up in Service Quotas, under EC2.")
    return figures


def _vcpus(instance_type: str) -> int:
    return int(instances.describe_type(instance_type)["VCpuInfo"]["DefaultVCpus"])


def _vcpus_in_use() -> int:
    running = [{"Name": "instance-state-name", "Values": ["pending", "running"]}]
    pages = sdk.client("ec2").get_paginator("describe_instances").paginate(Filters=running)
    types = [
        instance["InstanceType"]
        for instance in pages.search("Reservations[].Instances[]")
        if instance.get("InstanceLifecycle") != "spot" and _STANDARD_FAMILY.match(instance["InstanceType"])
    ]
    return sum(types.count(name) * _vcpus(name) for name in set(types))
