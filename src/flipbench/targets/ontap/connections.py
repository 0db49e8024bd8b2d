"""Who is connected to ONTAP, and which of them are the study's own."""

import ipaddress
import re
import socket
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from flipbench.core.plugins.target import TargetContext
from flipbench.core.state.table import Write
from flipbench.targets.ontap import block_hosts, scratch
from flipbench.targets.ontap.records import OntapRecord
from flipbench.targets.ontap.rest import Api, connect, facts_of
from flipbench_runner.mounts import neighbours

# How far a change reaches: the SVM's SMB or NFS clients, the volume's clients, or the whole server's.
Reach = Literal["smb", "nfs", "volume", "server"]
# ONTAP lists an NFS client for 48 hours after its last request, mounted or not.
_NFS_GONE_SECONDS = 3600
# ONTAP's durations are whole seconds.
SLACK_SECONDS = 2
_FORMER = "ontap-clients"
_DURATION = re.compile(r"P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(?:\.\d+)?S)?)?")


class OntapSession(NamedTuple):
    """An SMB session."""

    address: str
    volumes: list[str]
    # None where ONTAP did not say.
    age_seconds: int | None
    idle_seconds: int
    encryption: str
    signed: bool
    large_mtu: bool
    connections: int
    dialect: str
    authentication: str
    identifier: str


def smb_sessions(api: Api, svm_uuid: str | None) -> list[OntapSession]:
    fields = ("client_ip", "volumes", "connected_duration", "idle_duration", "smb_encryption", "smb_signing")
    fields_too = ("large_mtu", "connection_count", "protocol", "authentication", "identifier")
    return [
        OntapSession(
            address=plain_address(record.text("client_ip")),
            volumes=[volume.text("name") for volume in record.records("volumes")],
            age_seconds=_seconds(record, "connected_duration"),
            idle_seconds=_seconds(record, "idle_duration") or 0,
            encryption=record.text("smb_encryption"),
            signed=record.get("smb_signing") is True,
            large_mtu=record.get("large_mtu") is True,
            connections=record.number("connection_count") or 1,
            dialect=record.text("protocol"),
            authentication=record.text("authentication"),
            identifier=record.text("identifier"),
        )
        for record in api.find("/protocols/cifs/sessions", *fields, *fields_too, where=_of_svm(svm_uuid))
    ]


def others(access: TargetContext, reach: Reach) -> list[str]:
    """Returns the clients that a change would reach, and that are not flipbench's: by address, IQN or NQN."""
    return [*_other_nas_clients(access, reach), *_other_block_hosts(access, reach), *_other_mounts_here(access, reach)]


def others_sessions(access: TargetContext, reach: Reach) -> list[OntapSession]:
    """Returns the SMB sessions that a change to the SVM or the volume reaches, and that are not the study's."""
    facts, own = facts_of(access), _own_addresses(access)
    return [
        session
        for session in smb_sessions(connect(access), facts.svm_uuid)
        if session.address not in own and (reach != "volume" or facts.volume_name in session.volumes)
    ]


def _other_mounts_here(access: TargetContext, reach: Reach) -> list[str]:
    """Returns the user's own mounts that a change would reach, under `clients: local`.

    ONTAP lists clients by address, and so cannot tell them from the study's.
    """
    server = access.target.server_to_mount
    if access.world.stack or not server:
        return []
    protocols = [reach] if reach in ("nfs", "smb") else ["nfs", "smb"]
    mounted = [entry for protocol in protocols for entry in neighbours.mounts_over(protocol)]
    if not mounted:
        return []
    # An SVM usually has an address on each node, and the user's mount may use any of them.
    where = _of_svm(None if reach == "server" else facts_of(access).svm_uuid)
    interfaces = connect(access).find("/network/ip/interfaces", "ip.address", where=where)
    addresses = neighbours.addresses_of(server) | {plain_address(each.text("ip.address")) for each in interfaces}
    found = [entry for entry in mounted if plain_address(entry.options.get("addr", "")) in addresses]
    reached = [entry for entry in found if reach != "volume" or _leads_into_volume(access, entry.source)]
    return [f"this machine's mount on {entry.point}" for entry in reached]


def _leads_into_volume(access: TargetContext, source: str) -> bool:
    """Whether a mount's source, `server:/path` or `//server/share`, is in the measured volume."""
    if access.target.disposable:
        return False
    if not source.startswith("//"):
        return PurePosixPath("/", source.partition(":/")[2]).is_relative_to(access.facts.path or "/")
    facts, name = facts_of(access), source.split("/")[3].lower()
    shares = connect(access).find("/protocols/cifs/shares", "name", "volume", where=_of_svm(facts.svm_uuid))
    return any(
        share.text("name").lower() == name and share.text("volume.uuid") == facts.volume_uuid for share in shares
    )


def _other_block_hosts(access: TargetContext, reach: Reach) -> list[str]:
    """Returns the iSCSI and NVMe hosts, other than the study's own, that a change would reach.

    The study's own hosts are in igroups and subsystems that are named after it.
    """
    facts, own_prefix = facts_of(access), scratch.name_prefix(access.study)
    if reach == "server":
        hosts = block_hosts.all_hosts(connect(access))
    elif reach == "volume" and not access.target.disposable:
        hosts = block_hosts.hosts_of_volume(connect(access), facts.svm_uuid, facts.volume_name)
    else:
        return []
    return sorted({host.name for host in hosts if not any(group.startswith(own_prefix) for group in host.groups)})


def _other_nas_clients(access: TargetContext, reach: Reach) -> list[str]:
    api, facts = connect(access), facts_of(access)
    svm = None if reach == "server" else facts.svm_uuid
    seen: list[tuple[str, list[str], int]] = []
    if reach != "nfs":
        seen += [(session.address, session.volumes, session.idle_seconds) for session in smb_sessions(api, svm)]
    if reach != "smb":
        fields = ("client_ip", "volume.name", "idle_duration")
        for record in api.find("/protocols/nfs/connected-clients", *fields, where=_of_svm(svm)):
            if (idle_seconds := _seconds(record, "idle_duration") or 0) < _NFS_GONE_SECONDS:
                seen.append((plain_address(record.text("client_ip")), [record.text("volume.name")], idle_seconds))
    own = _own_addresses(access)
    return sorted(
        {
            address
            for address, volumes, idle_seconds in seen
            if (reach != "volume" or facts.volume_name in volumes)
            and address not in own
            and not (access.world.stack is None and _is_this_machine(address))
            and not _is_former_client(access, address, idle_seconds)
        }
    )


def note_departure(access: TargetContext) -> None:
    """Records that the study's clients have left.

    ONTAP goes on listing clients that are gone, and the next study must not take them for strangers.
    """
    for address in _own_addresses(access):
        access.world.table.write(Write(_FORMER, _former_key(access, address), str(access.world.now())))


def plain_address(address: str) -> str:
    """Returns an IP address in its normal form, so that two spellings compare equal."""
    try:
        parsed = ipaddress.ip_address(address.partition("%")[0])
    except ValueError:
        return address
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)


def _own_addresses(access: TargetContext) -> set[str]:
    known = [*(client.address for client in access.all_clients), *facts_of(access).client_addresses]
    return {plain_address(address) for address in known if address}


def _is_former_client(access: TargetContext, address: str, idle_seconds: int) -> bool:
    """Whether the address was a client of an earlier study, and has been silent since it left.

    The silence matters because a new machine may have been given the address.
    """
    left_at = access.world.table.get(_FORMER, _former_key(access, address))
    return left_at is not None and access.world.now() - idle_seconds <= float(left_at) + SLACK_SECONDS


def _former_key(access: TargetContext, address: str) -> str:
    return f"{access.facts.leases[0]} {address}"


def _is_this_machine(address: str) -> bool:
    """Whether the address is this machine's. The test is to bind it, which sends nothing."""
    try:
        family = socket.AF_INET6 if ipaddress.ip_address(address).version == 6 else socket.AF_INET
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((address, 0))
    except (OSError, ValueError):
        return False
    return True


def _of_svm(svm_uuid: str | None) -> dict[str, str]:
    return {"svm.uuid": svm_uuid} if svm_uuid else {}


def _seconds(record: OntapRecord, field: str) -> int | None:
    match = _DURATION.fullmatch(record.text(field))
    return (
        sum(int(n or 0) * unit for n, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True)) if match else None
    )
