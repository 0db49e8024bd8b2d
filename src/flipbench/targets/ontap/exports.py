"""The export policy of a scratch volume, which admits the study's clients and nobody else."""

import socket

from pydantic import JsonValue

from flipbench.core.errors import FlipbenchError, Transient
from flipbench.core.formats.findings import new_finding
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap.keys import OntapKeys
from flipbench.targets.ontap.rest import POLL_SECONDS, Api, connect, facts_of
from flipbench.targets.ontap.scratch import name_of

_POLICIES, _ASSIGNED = "/protocols/nfs/export-policies", "nas.export_policy.name"
# Keys of `OntapFacts.updates`: when the policy was asked for, and when its deletion was first tried.
_ASKED, _DELETING = "export policy", "export policy deleting"
_PATIENCE_SECONDS = 120
_NFS_PORT = 2049
# An SVM can be set to apply export policies to SMB too. Hosts of LUNs and namespaces need no rule.
_PROTOCOLS = {"nfs": "nfs", "smb": "cifs"}


def is_private(access: TargetContext) -> bool:
    """Whether the target gets a policy of its own. Existing machines may mount from behind NAT."""
    target = access.target
    assert isinstance(target, OntapKeys)
    existing = access.world.stack is None or any(spec.nodes for spec in access.client_specs)
    left_open = existing and target.protocol == "nfs" and target.accept_weaker_security
    return target.scratch and target.has_admin_login and not left_open


def make_policy(access: TargetContext) -> None:
    """Makes the policy, with no rule yet."""
    if is_private(access) and _id_of(api := connect(access), access) is None:
        facts_of(access).updates[_ASKED] = access.world.now()
        access.save()
        api.change("POST", _POLICIES, {"name": name_of(access), "svm.uuid": facts_of(access).svm_uuid})


def assign_policy(access: TargetContext) -> bool:
    """Gives the policy to a scratch volume that FSx made with the SVM's default one. Returns whether that is done."""
    if not is_private(access):
        return True
    api, path = connect(access), f"/storage/volumes/{facts_of(access).volume_uuid}"
    if api.get(path, _ASSIGNED).text(_ASSIGNED) == name_of(access):
        return True
    make_policy(access)
    return not api.is_changing(path) and api.change("PATCH", path, {_ASSIGNED: name_of(access)}) is None


def admit_clients(access: TargetContext) -> None:
    """Gives the policy its one rule, for the present clients. A lost client's address may go to another machine."""
    protocol = _PROTOCOLS.get(access.target.network_protocol or "")
    if not protocol or not is_private(access):
        return
    addresses = {client.id: client.address if access.world.stack else _own_address(access) for client in access.clients}
    if protocol == "nfs" and (unknown := [client for client, address in addresses.items() if not address]):
        raise FlipbenchError(
            f"SSM gives no address for {', '.join(unknown)}, so the scratch volume cannot be exported to the clients "
            "alone. To export it as widely as other volumes, set target.accept_weaker_security: true."
        )
    clients: list[JsonValue] = [{"match": address} for address in addresses.values() if address]
    rule: dict[str, JsonValue] = {"clients": clients, "protocols": [protocol]}
    rule |= {key: ["any"] for key in ("ro_rule", "rw_rule", "superuser")}
    if clients:
        api = connect(access)
        api.change("PATCH", f"{_POLICIES}/{_id_of(api, access)}", {"rules": [rule]})


def _own_address(access: TargetContext) -> str:
    """Returns the address from which this machine reaches the server. Connecting a UDP socket sends nothing."""
    server = access.facts.address
    try:
        family, kind, _, _, address = socket.getaddrinfo(server, _NFS_PORT, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(address)
            return str(probe.getsockname()[0])
    except OSError as error:
        raise FlipbenchError(f"This machine cannot reach {server} ({error.strerror}). Check target.server.") from None


def delete_policy(access: TargetContext) -> float:
    """Deletes the policy, once its volume is gone. Returns the seconds until the next try, or 0 when done.

    A policy without a volume admits nobody and costs nothing, so one that stays is a finding and no more.
    """
    facts, now = facts_of(access), access.world.now()
    if _ASKED not in facts.updates:
        return 0
    in_time = now < facts.updates.setdefault(_DELETING, now) + _PATIENCE_SECONDS
    try:
        if (policy := _id_of(api := connect(access), access)) is not None:
            api.change("DELETE", f"{_POLICIES}/{policy}")
    except (Transient, FlipbenchError) as error:
        if isinstance(error, Transient) and in_time:
            return POLL_SECONDS
        remedy = f"On ONTAP, run: vserver export-policy delete -vserver {facts.svm_name} -policyname {name_of(access)}"
        message = f"The unused export policy {name_of(access)} could not be deleted. {error}"
        access.facts.findings.append(new_finding("files-left", message, remedy))
    del facts.updates[_ASKED], facts.updates[_DELETING]
    return 0


def _id_of(api: Api, access: TargetContext) -> int | None:
    found = api.find(_POLICIES, "id", where={"svm.uuid": facts_of(access).svm_uuid, "name": name_of(access)})
    return found[0].number("id") if found else None
