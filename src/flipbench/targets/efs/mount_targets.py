"""The addresses by which clients reach an EFS file system: one in each client's own zone."""

from typing import TYPE_CHECKING, Any

from flipbench.aws.sdk import error_code
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import ClientMachine, TargetFacts
from flipbench.core.plugins.target import TargetContext
from flipbench.targets import creation

if TYPE_CHECKING:
    from flipbench.core.world import World

_POLL_SECONDS = 15


def address_for(facts: TargetFacts, client: ClientMachine) -> str | None:
    return facts.resources.get(f"address:{client.id}")


def best_zone(world: "World", file_system: str) -> str:
    """Returns the zone to launch clients in: one with a mount target and, if possible, one of the stack's subnets."""
    usable = [one for one in _listed(world, file_system) if _is_usable(one)]
    if not usable:
        raise FlipbenchError(
            f"{file_system} has no mount target with IPv4. Create one in a zone of the stack's subnets."
        )
    subnets = world.aws("ec2").describe_subnets(SubnetIds=creation.stack_of(world).subnets.split(","))["Subnets"]
    zones = {subnet["AvailabilityZone"] for subnet in subnets}
    names: list[str] = sorted(one["AvailabilityZoneName"] for one in usable)
    return next((name for name in names if name in zones), names[0])


def provide(access: TargetContext, create: bool) -> float:
    """Records each client's address. Returns the seconds to wait, or 0 when all have one."""
    file_system = access.facts.resources["file_system"]
    by_zone = {one["AvailabilityZoneName"]: one for one in _listed(access.world, file_system)}
    described = creation.instances(access)
    asked, waiting = set(), False
    for client in access.clients:
        instance = described.get(client.id)
        if client.id.startswith("i-") and not (instance and instance.get("SubnetId")):
            waiting = True
            continue
        # A hybrid node is in no zone.
        zone = instance["Placement"]["AvailabilityZone"] if instance else access.facts.zone
        if create:
            _require_group(access, instance)
        found = by_zone.get(zone)
        if found and _is_usable(found):
            access.facts.resources[f"address:{client.id}"] = found["IpAddress"]
        elif not create:
            raise FlipbenchError(
                f"{file_system} has no available mount target in {zone}, where {client.id} is, and traffic between "
                "zones is slower and is charged. Create one there, or choose clients in another zone."
            )
        elif found and found["LifeCycleState"] != "creating":
            raise FlipbenchError(f"The mount target in {zone} is {found['LifeCycleState']}. Run the study again.")
        else:
            waiting = True
            if found is None and zone not in asked:
                asked.add(zone)
                _create(access, file_system, instance)
    if not waiting:
        return creation.stop_waiting(access)
    failure = f"The mount target of {file_system} never became available. Run the study again."
    return creation.keep_waiting(access, _POLL_SECONDS, failure)


def delete_all(world: "World", file_system: str) -> bool:
    """Says whether they are gone."""
    listed = _listed(world, file_system)
    for one in listed:
        try:
            if one["LifeCycleState"] in ("available", "error"):
                world.aws("efs").delete_mount_target(MountTargetId=one["MountTargetId"])
        except Exception as error:
            if error_code(error) != "MountTargetNotFound":
                raise
    return not listed


def _listed(world: "World", file_system: str) -> list[Any]:
    pages = world.aws("efs").get_paginator("describe_mount_targets").paginate(FileSystemId=file_system)
    return [one for one in pages.search("MountTargets[]") if one["LifeCycleState"] != "deleted"]


def _is_usable(mount_target: Any) -> bool:
    """Whether the mount target is available over IPv4. One for IPv6 alone has no `IpAddress`."""
    return mount_target["LifeCycleState"] == "available" and "IpAddress" in mount_target


def _require_group(access: TargetContext, instance: Any) -> None:
    group = creation.stack_of(access.world).client_security_group
    if group not in (one["GroupId"] for one in instance.get("SecurityGroups", [])):
        raise FlipbenchError(
            f"A new file system admits only the stack's security group, {group}, and {instance['InstanceId']} is not "
            "in it. Add that group to the client, or give an existing target.file_system."
        )


def _create(access: TargetContext, file_system: str, instance: Any) -> None:
    group = creation.stack_of(access.world).client_security_group
    try:
        access.world.aws("efs").create_mount_target(
            FileSystemId=file_system, SubnetId=instance["SubnetId"], SecurityGroups=[group]
        )
    except Exception as error:
        if error_code(error) in ("NoFreeAddressesInSubnet", "UnsupportedAvailabilityZone"):
            said = f"EFS refused a mount target in {instance['SubnetId']} ({error_code(error)})."
            raise FlipbenchError(f"{said} Choose another clients.subnet.") from error
        # A repeat of this step has just made it.
        if error_code(error) != "MountTargetConflict":
            raise
