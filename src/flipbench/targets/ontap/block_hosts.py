"""The iSCSI and NVMe hosts that are logged in to ONTAP."""

from typing import NamedTuple

from flipbench.targets.ontap.records import OntapRecord
from flipbench.targets.ontap.rest import Api, OntapRefused, Query

_FORBIDDEN, _NOT_FOUND = 403, 404


class BlockHost(NamedTuple):
    # Its IQN or NQN.
    name: str
    # The igroups, or the subsystem, through which it reaches its disks.
    groups: list[str]


def all_hosts(api: Api) -> list[BlockHost]:
    """Returns the hosts of every SVM that the account can see."""
    return [*_iscsi_hosts(api, {}), *_nvme_hosts(api, {})]


def hosts_of_volume(api: Api, svm_uuid: str, volume_name: str) -> list[BlockHost]:
    """Returns the hosts that have a LUN or a namespace in one volume.

    An account that is limited to NAS may not list them, and may still change a volume's settings.
    """
    where, found = {"svm.uuid": svm_uuid}, []
    kinds = (
        (_iscsi_hosts, "/protocols/san/lun-maps", "igroup.name", "lun.name"),
        (_nvme_hosts, "/protocols/nvme/subsystem-maps", "subsystem.name", "namespace.name"),
    )
    for list_hosts, maps_path, group, disk in kinds:
        try:
            hosts = list_hosts(api, where)
        except OntapRefused as refusal:
            if refusal.status != _FORBIDDEN:
                raise
            continue
        if hosts:
            maps = api.find(maps_path, group, disk, where=where)
            groups = {record.text(group) for record in maps if record.text(disk).startswith(f"/vol/{volume_name}/")}
            found += [host for host in hosts if groups.intersection(host.groups)]
    return found


def _iscsi_hosts(api: Api, where: Query) -> list[BlockHost]:
    return [
        BlockHost(session.text("initiator.name"), [igroup.text("name") for igroup in session.records("igroups")])
        for session in _find(api, "/protocols/san/iscsi/sessions", "initiator.name", "igroups", where=where)
    ]


def _nvme_hosts(api: Api, where: Query) -> list[BlockHost]:
    return [
        BlockHost(controller.text("host.nqn"), [controller.text("subsystem.name")])
        for controller in _find(api, "/protocols/nvme/subsystem-controllers", "host.nqn", "subsystem.name", where=where)
    ]


def _find(api: Api, path: str, *fields: str, where: Query) -> list[OntapRecord]:
    """Returns a collection's records. A system without the protocol has no such collection, and so no hosts."""
    try:
        return api.find(path, *fields, where=where)
    except OntapRefused as refusal:
        if refusal.status != _NOT_FOUND:
            raise
        return []
