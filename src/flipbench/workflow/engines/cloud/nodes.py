"""Clients as SSM knows them, and existing nodes: used only if tagged, and never terminated."""

from typing import Any

from flipbench.aws import instances, sdk
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import ClientMachine, Fleet
from flipbench.core.study.clients import Clients

_PAGE = 50
_ALLOWED = {"Key": "flipbench", "Value": "allowed"}


def online(ids: list[str]) -> set[str]:
    return {node for node, facts in _information(ids).items() if facts["PingStatus"] == "Online"}


def require_allowed(ids: list[str]) -> None:
    tags = {instance["InstanceId"]: instance.get("Tags", []) for instance in instances.described(ids)}
    known = _information(ids)
    for node in ids:
        if node not in known:
            raise FlipbenchError(f"SSM does not manage {node} in this region. Check clients.nodes, and its agent.")
        if node.startswith("mi-"):
            listed = sdk.client("ssm").list_tags_for_resource(ResourceType="ManagedInstance", ResourceId=node)
            tags[node] = listed["TagList"]
        if _ALLOWED not in tags.get(node, []):
            raise FlipbenchError(f"{node} is not tagged flipbench=allowed. Tag it if studies may run on it.")


def adopt(spec: Clients, fleet: Fleet) -> None:
    ids = spec.nodes[: spec.size]
    known = _information(ids)
    on_ec2 = {instance["InstanceId"]: instances.client_of(instance, None) for instance in instances.described(ids)}
    for node, facts in known.items():
        if (system := facts.get("PlatformType", spec.os).lower()) != spec.os:
            raise FlipbenchError(f"{node} runs {system}, but clients.os is {spec.os}. Correct clients.os.")
    fleet.clients = [
        on_ec2.get(node) or ClientMachine(id=node, address=known.get(node, {}).get("IPAddress")) for node in ids
    ]
    types = {client.instance_type for client in fleet.present}
    if len(types) == 1 and (instance_type := types.pop()):
        fleet.capacities = instances.capacities(instances.describe_type(instance_type))


def _information(ids: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for start in range(0, len(ids), _PAGE):
        wanted = [{"Key": "InstanceIds", "Values": ids[start : start + _PAGE]}]
        paginator = sdk.client("ssm").get_paginator("describe_instance_information")
        for page in paginator.paginate(Filters=wanted, PaginationConfig={"PageSize": _PAGE}):
            found |= {node["InstanceId"]: node for node in page["InstanceInformationList"]}
    return found
