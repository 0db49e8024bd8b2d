"""A LUN or namespace for each client, on the study's scratch volume and mapped to that client alone.

All are found by their names, which begin with the scratch volume's, so a lost reply leaves nothing behind.
"""

import math
import uuid
from typing import Literal, NamedTuple, assert_never

from pydantic import JsonValue

from flipbench.core import units
from flipbench.core.errors import FlipbenchError, Transient
from flipbench.core.formats.inventory import OntapFacts
from flipbench.core.formats.tasks import BlockMount
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap import portals
from flipbench.targets.ontap.logins import Postponed
from flipbench.targets.ontap.portals import BlockProtocol
from flipbench.targets.ontap.records import OntapRecord
from flipbench.targets.ontap.rest import POLL_SECONDS, Api, OntapRefused, Query, connect, facts_of, part
from flipbench.targets.ontap.scratch import name_of

# ext4 keeps back some of a device, and fragments as it nears full.
_ROOM_FOR_FILES = 1.25
_SPARE_BYTES = 2 * units.GIB
# So that a step ends in good time with a hundred clients.
_CLIENTS_PER_STEP = 8
_SOON_SECONDS = 1
# NAA type 6 and NetApp's company id, which come before a LUN's serial in its id.
_LUN_ID_PREFIX = "naa.600a0980"


class _Collections(NamedTuple):
    """Where ONTAP keeps a protocol's devices, groups of hosts and maps, and what a map calls the first two."""

    devices: str
    groups: str
    maps: str
    device: Literal["lun", "namespace"]
    group: Literal["igroup", "subsystem"]


_COLLECTIONS: dict[BlockProtocol, _Collections] = {
    "iscsi": _Collections("/storage/luns", "/protocols/san/igroups", "/protocols/san/lun-maps", "lun", "igroup"),
    "nvme": _Collections(
        "/storage/namespaces", "/protocols/nvme/subsystems", "/protocols/nvme/subsystem-maps", "namespace", "subsystem"
    ),
}


class _Made(NamedTuple):
    """What ONTAP has of the study's, each by the name of its client's group."""

    devices: dict[str, OntapRecord]
    groups: dict[str, OntapRecord]
    maps: dict[str, OntapRecord]

    def names(self) -> set[str]:
        return {*self.devices, *self.groups, *self.maps}


def size_bytes(file_bytes: int) -> int:
    """Returns the size of a device for these files. No larger, since ONTAP never learns that a file was deleted."""
    return math.ceil((file_bytes * _ROOM_FOR_FILES + _SPARE_BYTES) / units.GIB) * units.GIB


def provide(access: TargetContext, protocol: BlockProtocol) -> float:
    """Gives each client its device, and deletes those of clients that were lost. Returns seconds to wait, or 0."""
    api, facts = connect(access), facts_of(access)
    clients = {_name(facts, client.id): client.id for client in access.clients}
    facts.devices_begun = True
    access.save()
    made = _look(api, access, protocol)
    if former := made.names() - clients.keys():
        return _delete(api, protocol, made, former)
    if unmapped := sorted(clients.keys() - made.maps.keys()):
        for name in unmapped[:_CLIENTS_PER_STEP]:
            if not _create(api, access, protocol, made, name):
                return POLL_SECONDS
        return _SOON_SECONDS
    found = portals.look_up(api, access, protocol)
    facts.devices = {client: _mount(protocol, made, name, found) for name, client in clients.items()}
    return 0


def mount_of(facts: OntapFacts, protocol: BlockProtocol, client: str) -> BlockMount:
    """Returns a client's device. One that never got any is given a mount that leads nowhere, for cleaning up."""
    initiator = _initiator(protocol, _name(facts, client))
    nowhere = BlockMount(kind=protocol, portals=[], target="", initiator=initiator, device_id="")
    return facts.devices.get(client, nowhere)


def delete_all(access: TargetContext, protocol: BlockProtocol) -> float:
    """Deletes every map, device and group of this target. Returns seconds to wait, or 0 when ONTAP lists none."""
    if not facts_of(access).devices_begun:
        return 0
    try:
        return _delete_remaining(access, protocol)
    except Postponed:
        raise
    except (FlipbenchError, Transient) as error:
        # They have no tags, so the usual advice on what to delete by hand would miss them.
        kind = _COLLECTIONS[protocol]
        message = (
            f"{error} On ONTAP, each {kind.device} and {kind.group} named {name_of(access)}_* may remain: "
            f"unmap and delete them, and then the volume {name_of(access)}."
        )
        if isinstance(error, Transient):
            raise Transient(message) from None
        raise FlipbenchError(message) from None


def _delete_remaining(access: TargetContext, protocol: BlockProtocol) -> float:
    api = connect(access)
    made = _look(api, access, protocol)
    if made.names():
        return _delete(api, protocol, made, made.names())
    if api.is_changing(_COLLECTIONS[protocol].devices):
        return POLL_SECONDS
    facts_of(access).devices_begun = False
    return 0


def _name(facts: OntapFacts, client: str) -> str:
    """Returns the name of a client's group, and of its device within the volume."""
    return f"{facts.volume_name}_{client.replace('-', '_')}"


def _initiator(protocol: BlockProtocol, name: str) -> str:
    """Returns the IQN or NQN that only this client of this study uses. The node's own is never mapped."""
    match protocol:
        case "iscsi":
            return f"iqn.2005-03.org.open-iscsi:{name.replace('_', '-').lower()}"
        case "nvme":
            return f"nqn.2014-08.org.nvmexpress:uuid:{uuid.uuid5(uuid.NAMESPACE_URL, name)}"
        case _:
            assert_never(protocol)


def _look(api: Api, access: TargetContext, protocol: BlockProtocol) -> _Made:
    kind, volume, svm = _COLLECTIONS[protocol], name_of(access), {"svm.uuid": facts_of(access).svm_uuid}
    device_fields, group_fields = ["name", "uuid", "location.node.name"], ["name", "uuid"]
    map_fields = [f"{kind.device}.uuid", f"{kind.group}.uuid", f"{kind.group}.name"]
    match protocol:
        case "iscsi":
            device_fields.append("serial_number")
            map_fields.append("reporting_nodes")
        case "nvme":
            group_fields.append("target_nqn")
        case _:
            assert_never(protocol)
    devices = api.find(kind.devices, *device_fields, where=svm | {"name": f"/vol/{volume}/{volume}_*"})
    groups = api.find(kind.groups, *group_fields, where=svm | {"name": f"{volume}_*"})
    maps = api.find(kind.maps, *map_fields, where=svm | {f"{kind.group}.name": f"{volume}_*"})
    return _Made(
        devices={device.text("name").rpartition("/")[2]: device for device in devices},
        groups={group.text("name"): group for group in groups},
        maps={found.text(f"{kind.group}.name"): found for found in maps},
    )


def _create(api: Api, access: TargetContext, protocol: BlockProtocol, made: _Made, name: str) -> bool:
    """Makes what one client still lacks. Returns False if ONTAP is still at work on it."""
    kind, path = _COLLECTIONS[protocol], f"/vol/{name_of(access)}/{name}"
    svm: dict[str, JsonValue] = {"svm.uuid": facts_of(access).svm_uuid}
    own = svm | {"os_type": "linux", "comment": f"Made by flipbench for study {access.study}, which deletes it."}
    if name not in made.devices:
        device: dict[str, JsonValue] = own | {"name": path, "space.size": size_bytes(access.file_bytes)}
        if api.is_changing(kind.devices) or api.change("POST", kind.devices, device):
            return False
    if name not in made.groups:
        _create_group(api, protocol, name, own | {"name": name})
    api.change("POST", kind.maps, svm | {f"{kind.device}.name": path, f"{kind.group}.name": name})
    return True


def _create_group(api: Api, protocol: BlockProtocol, name: str, fields: dict[str, JsonValue]) -> None:
    """Makes the igroup or subsystem of one client."""
    path, initiator = _COLLECTIONS[protocol].groups, _initiator(protocol, name)
    match protocol:
        case "iscsi":
            api.change("POST", path, {**fields, "protocol": "iscsi", "initiators": [{"name": initiator}]})
        case "nvme":
            try:
                # A host gets about two I/O queues otherwise, and four with this.
                api.change("POST", path, {**fields, "hosts": [{"nqn": initiator, "priority": "high"}]})
            except OntapRefused as refusal:
                # That is how a version answers that has no priorities.
                if refusal.status != 400:
                    raise
                api.change("POST", path, {**fields, "hosts": [{"nqn": initiator}]})
        case _:
            assert_never(protocol)


def _mount(protocol: BlockProtocol, made: _Made, name: str, found: portals.Portals) -> BlockMount:
    device, group, mapped = made.devices[name], made.groups[name], made.maps[name]
    match protocol:
        case "iscsi":
            identity, target = device.text("serial_number"), found.iscsi_target
            device_id = f"{_LUN_ID_PREFIX}{identity.encode().hex()}"
        case "nvme":
            identity, target = device.text("uuid"), group.text("target_nqn")
            device_id = f"uuid.{identity}"
        case _:
            assert_never(protocol)
    if not identity or not target:
        raise FlipbenchError(
            f"ONTAP does not give the id of {device.text('name')} and the name of its target, so no client could "
            "tell it from other disks. Use an account that may read them, such as fsxadmin."
        )
    reporting = [node.text("name") for node in mapped.records("reporting_nodes")]
    owner = device.text("location.node.name")
    addresses = found.addresses_for(owner, reporting)
    if owner and found.nodes[addresses[0]] not in (owner, ""):
        raise FlipbenchError(
            f"{device.text('name')} is on {owner}, and the clients could reach it only through its partner, at "
            f"{', '.join(addresses)}. Correct or remove target.server, or bring up an interface on {owner}."
        )
    initiator = _initiator(protocol, name)
    return BlockMount(kind=protocol, portals=addresses, target=target, initiator=initiator, device_id=device_id)


def _delete(api: Api, protocol: BlockProtocol, made: _Made, names: set[str]) -> float:
    """Deletes what some of these clients have. Returns the seconds until the next look."""
    kind = _COLLECTIONS[protocol]
    match protocol:
        case "iscsi":
            map_keys, with_hosts = ("lun.uuid", "igroup.uuid"), dict[str, str]()
        case "nvme":
            map_keys, with_hosts = ("subsystem.uuid", "namespace.uuid"), {"allow_delete_with_hosts": "true"}
        case _:
            assert_never(protocol)
    for name in sorted(names)[:_CLIENTS_PER_STEP]:
        # ONTAP deletes neither a device nor a group while it is mapped.
        requests: list[tuple[str, Query]] = []
        if mapped := made.maps.get(name):
            requests.append(("/".join([kind.maps, *(part(mapped.text(key)) for key in map_keys)]), {}))
        if device := made.devices.get(name):
            requests.append((f"{kind.devices}/{part(device.text('uuid'))}", {}))
        if group := made.groups.get(name):
            requests.append((f"{kind.groups}/{part(group.text('uuid'))}", with_hosts))
        for path, where in requests:
            if api.change("DELETE", path, where=where):
                return POLL_SECONDS
    return _SOON_SECONDS
