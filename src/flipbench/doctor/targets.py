"""Whether a target can be reached, and logged in to."""

import json
from collections.abc import Sequence
from ipaddress import AddressValueError, IPv4Network

from flipbench.aws import network, sdk
from flipbench.aws.network import Place
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.plugins.setting import Setting
from flipbench.core.plugins.target import Access, Target
from flipbench.doctor.checks import Unknown
from flipbench.settings.ontap.field import FieldSetting
from flipbench.targets.ontap.logins import Postponed
from flipbench.targets.ontap.rest import connect


def check_path(source: Place, target: Target, facts: TargetFacts, address: str | None, ports: Sequence[int]) -> str:
    if target.kind == "fsx-ontap":
        ends = _ends_of_fsx(source, facts.resources["file_system"])
    elif target.kind == "efs":
        ends = _ends_of_efs(source, facts)
    else:
        ends = _ends_at(source, address or "", ports)
    for end in ends:
        network.require_route(source, end)
        network.require_open(source, end, ports)
    listed = ", ".join(map(str, ports))
    if not all(end.groups for end in ends):
        raise Unknown(f"{source.subnet} has a route to {address}. Check that it admits {source.addresses} on {listed}.")
    return f"Routes and security groups let {source.subnet} reach TCP {listed}."


def _ends_of_fsx(source: Place, file_system: str) -> list[Place]:
    (found,) = sdk.client("fsx").describe_file_systems(FileSystemIds=[file_system])["FileSystems"]
    if not found.get("NetworkInterfaceIds"):
        raise Unknown(f"FSx lists no network interface for {file_system}. Check its security groups yourself.")
    ends = network.interfaces(NetworkInterfaceIds=found["NetworkInterfaceIds"])
    # A Multi-AZ file system's addresses float, and FSx routes them only in the tables that it is given.
    tables, own = found["OntapConfiguration"].get("RouteTableIds"), network.route_table(source)["RouteTableId"]
    if tables and source.vpc == ends[0].vpc and own not in tables:
        raise FlipbenchError(
            f"{own} has no route to the floating addresses of {file_system}. Run:\n"
            f"aws fsx update-file-system --file-system-id {file_system} --ontap-configuration AddRouteTableIds={own}"
        )
    return ends


def _ends_of_efs(source: Place, facts: TargetFacts) -> list[Place]:
    if not (file_system := facts.resources.get("file_system")):
        if not set(facts.security_groups) <= set(source.groups):
            raise FlipbenchError(f"A new file system admits only {facts.security_groups[0]}. Add the node to it.")
        return [source._replace(groups=tuple(facts.security_groups))]
    listed = sdk.client("efs").get_paginator("describe_mount_targets").paginate(FileSystemId=file_system)
    for found in listed.search("MountTargets[]"):
        end = network.in_subnet(found["SubnetId"], ())
        if end.zone == source.zone:
            groups = sdk.client("efs").describe_mount_target_security_groups(MountTargetId=found["MountTargetId"])
            return [end._replace(addresses=IPv4Network(found["IpAddress"]), groups=tuple(groups["SecurityGroups"]))]
    raise FlipbenchError(f"{file_system} has no mount target in {source.zone}. Create one, or set clients.subnet.")


def _ends_at(source: Place, address: str, ports: Sequence[int]) -> list[Place]:
    try:
        addresses = IPv4Network(address)
    except AddressValueError:
        raise Unknown(
            f"Only the VPC's own DNS can say where {address} is. "
            f"Check that {source.subnet} reaches it on TCP {', '.join(map(str, ports))}."
        ) from None
    here = [{"Name": "private-ip-address", "Values": [address]}, {"Name": "vpc-id", "Values": [source.vpc]}]
    return network.interfaces(Filters=here) or [Place(addresses)]


def check_smb_secret(name: str, servers: Sequence[str]) -> str:
    form = 'Store JSON like {"username": "…", "password": "…", "server": "…"}.'
    try:
        keys = json.loads(sdk.client("secretsmanager").get_secret_value(SecretId=name).get("SecretString", ""))
    except ValueError:
        keys = None
    except Exception as error:
        if sdk.error_code(error) not in ("ResourceNotFoundException", "InvalidRequestException"):
            raise
        raise FlipbenchError(f"There is no secret {name} in this region. Create it. {form}") from None
    for key in ("username", "password", "server"):
        if not (isinstance(keys, dict) and isinstance(keys.get(key), str) and keys[key]):
            raise FlipbenchError(f"There is no text under `{key}` in the secret {name}. {form}")
    if keys["server"].strip().lower().rstrip(".") not in servers:
        raise FlipbenchError(f"The secret {name} is for another server. Set its `server` to {servers[0]}.")
    return f"{name} names this server. Only a client can try its password."


def check_admin_secret(access: Access) -> str:
    connect(access)
    return "It is well formed, and names this server."


def check_ontap(access: Access, settings: Sequence[Setting]) -> str:
    """One login, through the relay. It is recorded as a study's is, so a wrong password is never sent twice."""
    try:
        version = access.facts.environment["ONTAP version"] = connect(access).log_in()
        for setting in settings:
            if isinstance(setting, FieldSetting) and _numbers(version) < _numbers(setting.since):
                raise FlipbenchError(
                    f"{setting.name} needs ONTAP {setting.since}, and this is {version}. Upgrade, or remove it."
                )
        # Opening a target that has `scratch` would create a volume.
        if not access.target.disposable and access.target.open(access):
            raise Postponed("ONTAP is busy. Try again shortly.", 0)
    except Postponed as postponed:
        raise Unknown(str(postponed)) from None
    return f"Logged in to ONTAP {version}, which has every setting of the study."


def _numbers(version: str) -> list[int]:
    return [int(part or 0) for part in version.split(".")]
