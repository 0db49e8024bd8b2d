"""Creates an FSx file system of any type for a study, finds it again by its tags, and deletes it.

Targets with the same `new_server` share one. The first of them asks for it, and any of them may delete it.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from flipbench.aws import instances
from flipbench.aws.sdk import error_code
from flipbench.core import units
from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.plugins.checks import NetworkLocation
from flipbench.core.plugins.target import TargetContext
from flipbench.core.study.clients import Clients
from flipbench.targets import creation
from flipbench.targets.fsx_updates import updates_of

if TYPE_CHECKING:
    from flipbench.core.world import World

POLL_SECONDS = 60
# The codes of a call that did nothing, and would do no better if repeated.
REFUSALS = (
    "AccessDeniedException",
    "BadRequest",
    "IncompatibleParameterError",
    "InvalidNetworkSettings",
    "InvalidPerUnitStorageThroughput",
    "ServiceLimitExceeded",
    "UnsupportedOperation",
)
# The lifecycles in which FSx refuses to delete a file system, an SVM or a volume.
IN_TRANSITION = ("CREATING", "PENDING", "UPDATING", "DELETING")
# Keys of `TargetFacts.resources`: when FSx was last asked for it, and when it is to be maintained.
_ASKED, _MAINTENANCE = "asked_at", "maintenance"
# How long a file system that was asked for may go unlisted.
_UNLISTED_SECONDS = 120
_TOKEN_LENGTH = 63


def check_clients(clients: Clients | None) -> None:
    """For `Target.check`: raises BadInput for clients that could never reach a new file system."""
    if clients and any(node.startswith("mi-") for node in clients.nodes):
        message = "A new file system admits only the stack's security group, which a hybrid node cannot join."
        raise BadInput("clients.nodes", f"{message} Use EC2 instances, or name existing storage.")


def initial_facts(world: "World") -> TargetFacts:
    """For `Target.discover`: returns what is known before the file system exists."""
    stack = creation.stack_of(world)
    if not stack.file_server_security_group:
        raise FlipbenchError("This stack is too old to create FSx file systems. Run `flipbench deploy`.")
    # Maintenance is a failover. A weekly window that has just closed is as far away as one can be.
    just_past = datetime.fromtimestamp(world.now() - 3600, UTC)
    resources = {"security_group": stack.file_server_security_group, _MAINTENANCE: f"{just_past:%u:%H:%M}"}
    return TargetFacts(security_groups=[stack.client_security_group], resources=resources)


def usual_configuration(access: TargetContext) -> dict[str, object]:
    """Returns the part of a type's own configuration that leaves it without backups or maintenance."""
    return {"AutomaticBackupRetentionDays": 0, "WeeklyMaintenanceStartTime": access.facts.resources[_MAINTENANCE]}


def network_ends(source: NetworkLocation, facts: TargetFacts) -> list[NetworkLocation]:
    """For `Target.network_ends`, in `doctor`."""
    if not set(facts.security_groups) <= set(source.groups):
        raise FlipbenchError(f"A new file system admits only {facts.security_groups[0]}. Add the node to it.")
    return [source._replace(groups=(facts.resources["security_group"],))]


def choose_subnets(access: TargetContext) -> list[Any]:
    """Returns the descriptions of one of the stack's subnets in each zone, with the clients' zone first.

    Raises FlipbenchError if the clients could not reach a file system there.
    """
    stack, ec2 = creation.stack_of(access.world), access.world.aws("ec2")
    ids = stack.subnets.split(",")
    by_zone: dict[str, Any] = {}
    for subnet in sorted(ec2.describe_subnets(SubnetIds=ids)["Subnets"], key=lambda each: ids.index(each["SubnetId"])):
        by_zone.setdefault(subnet["AvailabilityZone"], subnet)
    zone = next(iter([*_wanted_zones(access), *by_zone]))
    if zone not in by_zone:
        raise FlipbenchError(
            f"The study's clients will be in {zone}, where the stack has no subnet for a new file system. "
            f"Use clients and storage in {' or '.join(by_zone)}, or deploy with a subnet in {zone}."
        )
    return [by_zone.pop(zone), *by_zone.values()]


def _wanted_zones(access: TargetContext) -> Iterator[str]:
    """Yields the zones of the target's clients, and then of the study's other storage, which clients are put near."""
    group = creation.stack_of(access.world).client_security_group
    for spec in access.client_specs:
        for node in instances.described(spec.nodes[: spec.size]) if spec.nodes else []:
            if group not in (each["GroupId"] for each in node.get("SecurityGroups", [])):
                raise FlipbenchError(
                    f"A new file system admits only the stack's security group, {group}, and {node['InstanceId']} "
                    "is not in it. Add that group to the node, or name existing storage."
                )
            yield node["Placement"]["AvailabilityZone"]
        if spec.subnet:
            yield access.world.aws("ec2").describe_subnets(SubnetIds=[spec.subnet])["Subnets"][0]["AvailabilityZone"]
    yield from (facts.zone for facts in access.all_facts if facts.zone)


def first_user(access: TargetContext) -> TargetContext:
    """Returns the context under the number of the first target that has the same new file system."""
    servers = [target.new_server for target in access.all_targets]
    return replace(access, number=servers.index(access.target.new_server)) if servers else access


def token(access: TargetContext, *parts: object) -> str:
    """Returns an idempotency token that is short enough for FSx."""
    return creation.token(access, *parts)[:_TOKEN_LENGTH]


def provide(access: TargetContext, request: Callable[[list[Any]], Mapping[str, object]]) -> Any:
    """For `Target.open`: returns the file system's description, or None while it is being made.

    `request` is given the result of `choose_subnets`. It returns the arguments of CreateFileSystem that are particular
    to the type, which must be the same each time. The id, subnet and zone are noted in the target's facts.
    """
    facts, found = access.facts, find(access)
    if found is None and "file_system" not in facts.resources:
        if first_user(access).number == access.number:
            _create(access, request)
    elif found is None:
        if not _may_be_unlisted(access):
            raise FlipbenchError(f"{facts.resources['file_system']} was deleted while the study ran. Run it again.")
    elif found["Lifecycle"] in ("AVAILABLE", "UPDATING"):
        facts.subnet = found.get("OntapConfiguration", {}).get("PreferredSubnetId") or found["SubnetIds"][0]
        if facts.zone is None:
            (subnet,) = access.world.aws("ec2").describe_subnets(SubnetIds=[facts.subnet])["Subnets"]
            facts.zone = subnet["AvailabilityZone"]
        return found
    elif found["Lifecycle"] != "CREATING":
        reason = found.get("FailureDetails", {}).get("Message", f"It is {found['Lifecycle'].lower()}")
        raise FlipbenchError(f"FSx could not make the file system: {reason.rstrip('.')}. Run the study again.")
    return None


def keep_waiting(access: TargetContext) -> float:
    """Returns the seconds until the next look. Raises FlipbenchError after twice the longest usual time."""
    server = access.target.new_server
    assert server, "only a target with a new server waits for one"
    patience_seconds = 2 * server.creation_seconds[1]
    failure = f"FSx has not made the file system in {units.format_duration(patience_seconds)}. Run the study again."
    return creation.keep_waiting(access, POLL_SECONDS, failure, patience_seconds)


def _create(access: TargetContext, request: Callable[[list[Any]], Mapping[str, object]]) -> None:
    subnets, facts = choose_subnets(access), access.facts
    arguments = {"SubnetIds": [subnets[0]["SubnetId"]], **request(subnets)}
    facts.zone, facts.resources[_ASKED] = subnets[0]["AvailabilityZone"], str(access.world.now())
    access.save()
    with refusals_for_user("the file system"):
        reply = access.world.aws("fsx").create_file_system(
            ClientRequestToken=token(access),
            SecurityGroupIds=[facts.resources["security_group"]],
            Tags=creation.tags(access),
            **arguments,
        )
    facts.resources["file_system"] = reply["FileSystem"]["FileSystemId"]
    access.save()


@contextmanager
def refusals_for_user(what: str) -> Iterator[None]:
    """Turns FSx's refusal to create something into a FlipbenchError, which is not retried."""
    try:
        yield
    except Exception as error:
        if error_code(error) not in REFUSALS:
            raise
        fix = "Put that right, or change the study."
        if error_code(error) == "ServiceLimitExceeded":
            fix = "Use fewer or smaller file systems, or raise the account's FSx quota."
        raise FlipbenchError(f"FSx refused {what}. {str(error).rstrip('.')}. {fix}") from None


def find(access: TargetContext) -> Any:
    """Returns the description of the target's file system, recorded or not, and notes its id. None if it has none."""
    resources = access.facts.resources
    which = {"FileSystemIds": [resources["file_system"]]} if "file_system" in resources else {}
    try:
        pages = access.world.aws("fsx").get_paginator("describe_file_systems").paginate(**which)
        listed = list(pages.search("FileSystems[]"))
    except Exception as error:
        if error_code(error) != "FileSystemNotFound":
            raise
        return None
    own = {"stack": creation.stack_of(access.world).name, "study": access.study, "target": first_user(access).number}
    for found in listed:
        if all(creation.tag_of(found, f"flipbench:{key}") == str(value) for key, value in own.items()):
            resources["file_system"] = found["FileSystemId"]
            return found
    return None


def delete(access: TargetContext, empty: Callable[[str], bool] = lambda file_system: True) -> float:
    """For `Target.destroy`: deletes the file system. Returns the seconds until the next look, or 0 when it is gone.

    `empty` is given its id. It deletes what must go first, and returns whether that is gone.
    """
    found = find(access)
    if found is None:
        return POLL_SECONDS if _may_be_unlisted(access) else 0
    if found["Lifecycle"] not in IN_TRANSITION and empty(found["FileSystemId"]):
        try:
            # FSx takes no final backup of an ONTAP or a Lustre file system unless it is asked to.
            access.world.aws("fsx").delete_file_system(FileSystemId=found["FileSystemId"])
        except Exception as error:
            updating = any(update.under_way for update in updates_of(found, "FILE_SYSTEM_UPDATE"))
            if error_code(error) != "FileSystemNotFound" and not (updating and error_code(error) == "BadRequest"):
                raise
    return POLL_SECONDS


def _may_be_unlisted(access: TargetContext) -> bool:
    asked_at = access.facts.resources.get(_ASKED)
    return asked_at is not None and access.world.now() < float(asked_at) + _UNLISTED_SECONDS
