"""The ONTAP double's iSCSI and NVMe side: services, interfaces, devices, groups of hosts, maps and logins."""

import re
import uuid

from tests.doubles.ontap_rules import Error, check, flat

LUNS, IGROUPS, LUN_MAPS = "/storage/luns", "/protocols/san/igroups", "/protocols/san/lun-maps"
NAMESPACES, SUBSYSTEMS = "/storage/namespaces", "/protocols/nvme/subsystems"
SUBSYSTEM_MAPS = "/protocols/nvme/subsystem-maps"
SESSIONS, CONTROLLERS = "/protocols/san/iscsi/sessions", "/protocols/nvme/subsystem-controllers"
ISCSI_SERVICES, NVME_SERVICES = "/protocols/san/iscsi/services", "/protocols/nvme/services"
INTERFACES = "/network/ip/interfaces"
_SVM = ["svm.uuid", "svm.name"]
_DEVICE = [*_SVM, "uuid", "name", "location.node.name", "space.size"]
FIELDS = {
    LUNS: [*_DEVICE, "serial_number"],
    IGROUPS: [*_SVM, "uuid", "name", "initiators"],
    LUN_MAPS: [*_SVM, "igroup.name", "igroup.uuid", "lun.name", "lun.uuid", "reporting_nodes"],
    NAMESPACES: _DEVICE,
    SUBSYSTEMS: [*_SVM, "uuid", "name", "hosts", "target_nqn"],
    SUBSYSTEM_MAPS: [*_SVM, "subsystem.name", "subsystem.uuid", "namespace.name", "namespace.uuid"],
    SESSIONS: [*_SVM, "initiator.name", "igroups", "connections", "target_portal_group"],
    CONTROLLERS: [*_SVM, "subsystem.name", "host.nqn", "io_queue.count"],
    ISCSI_SERVICES: [*_SVM, "enabled", "target.name"],
    NVME_SERVICES: [*_SVM, "enabled"],
    INTERFACES: [*_SVM, "ip.address", "location.node.name", "services", "state"],
}
# The second address is on the node that owns the volumes.
PORTALS = {"10.0.7.1": "FsxId0123-02", "10.0.7.2": "FsxId0123-01"}
OWNER, ISCSI_TARGET = "FsxId0123-01", "iqn.1992-08.com.netapp:sn.0123abcd:vs.3"
_NEW = {"svm.uuid": str, "name": str, "os_type": ("linux", "windows", "vmware"), "comment": str}
# Each kind of map: its collections and names for a device and a group, and the order of its keys in a path.
_MAPS = {
    LUN_MAPS: ((LUNS, "lun"), (IGROUPS, "igroup"), ("lun.uuid", "igroup.uuid")),
    SUBSYSTEM_MAPS: ((NAMESPACES, "namespace"), (SUBSYSTEMS, "subsystem"), ("subsystem.uuid", "namespace.uuid")),
}


class San:
    def __init__(self, ontap):
        self.ontap, self.most_queues = ontap, 4
        svm = ontap.svm
        self.records = {resource: [] for resource in FIELDS} | {
            LUN_MAPS: ontap.lun_maps,
            SUBSYSTEM_MAPS: ontap.subsystem_maps,
            SESSIONS: ontap.iscsi_sessions,
            CONTROLLERS: ontap.nvme_controllers,
            ISCSI_SERVICES: [{"svm": svm, "enabled": True, "target": {"name": ISCSI_TARGET}}],
            NVME_SERVICES: [{"svm": svm, "enabled": True}],
        }
        self.add_interface("10.0.7.9", OWNER, ["data_core", "data_nfs"])
        for address, node in PORTALS.items():
            self.add_interface(address, node)

    def add_interface(self, address, node, services=("data_core", "data_iscsi", "data_nvme_tcp")):
        place = {"ip": {"address": address}, "location": {"node": {"name": node}}}
        self.records[INTERFACES].append({"svm": self.ontap.svm, "services": [*services], "state": "up"} | place)

    def configuration(self):
        return {resource: self.records[resource] for resource in (LUNS, IGROUPS, NAMESPACES, SUBSYSTEMS, *_MAPS)}

    def holds_mapped_device(self, volume):
        names = [mapped[device[1]]["name"] for maps, (device, *_) in _MAPS.items() for mapped in self.records[maps]]
        return any(name.startswith(f"/vol/{volume}/") for name in names)

    def log_in(self, mount, settings):
        """A client connects as the runner would, and gets the device that ONTAP maps to it. Returns its live facts."""
        self.log_out(mount["initiator"])
        assert mount["portals"] and set(mount["portals"]) <= PORTALS.keys(), "no such portal"
        svm, owner = self.ontap.svm, mount["portals"][0]
        if mount["kind"] == "iscsi":
            [group] = [g for g in self.records[IGROUPS] if {"name": mount["initiator"]} in g["initiators"]]
            lun, count = self._device_of(LUN_MAPS, group), settings.get("iscsi.sessions", 1)
            assert (ISCSI_TARGET, f"naa.600a0980{lun['serial_number'].encode().hex()}") == _identity(mount)
            host = {"svm": svm, "initiator": {"name": mount["initiator"]}, "igroups": [{"name": group["name"]}]}
            portals, facts = mount["portals"] * count, {"iscsi.sessions": count}
            self.records[SESSIONS] += [host | {"target_portal_group": f"iscsi_{portal}"} for portal in portals]
        else:
            [group] = [g for g in self.records[SUBSYSTEMS] if mount["initiator"] == g["hosts"][0]["nqn"]]
            offered = self.most_queues if group["hosts"][0].get("priority") == "high" else 2
            count = min(settings.get("nvme.queues", 2), offered)
            assert (group["target_nqn"], f"uuid.{self._device_of(SUBSYSTEM_MAPS, group)['uuid']}") == _identity(mount)
            host = {"svm": svm, "host": {"nqn": mount["initiator"]}, "subsystem": {"name": group["name"]}}
            portals, facts = mount["portals"], {"nvme.queues": count}
            self.records[CONTROLLERS] += [host | {"io_queue": {"count": count}} for _ in portals]
        paths = [{"address": at, "requests": 9000 if at == owner else 0, "carried": at == owner} for at in portals]
        return facts | {"paths": paths, "paths_used": f"{portals.count(owner)} of {len(portals)}, to {owner}"}

    def log_out(self, initiator):
        for resource, field in ((SESSIONS, "initiator.name"), (CONTROLLERS, "host.nqn")):
            self.records[resource][:] = [kept for kept in self.records[resource] if flat(kept)[field] != initiator]

    def change(self, method, resource, keys, fields, query):
        if (method, bool(keys)) == ("POST", False) and resource in self.configuration():
            make = self._new_map if resource in _MAPS else self._new_device_or_group
            self.records[resource].append(make(resource, fields))
        elif method == "DELETE" and resource in self.configuration():
            self._delete(resource, keys, query)
        else:
            raise Error(405, 3, "Method not allowed.")

    def _new_device_or_group(self, resource, fields):
        own = {IGROUPS: {"protocol": ("iscsi", "fcp", "mixed"), "initiators": list}, SUBSYSTEMS: {"hosts": list}}
        check(fields, _NEW | own.get(resource, {"space.size": int}))
        if self.ontap.version < (9, 14, 1) and any("priority" in host for host in fields.get("hosts", [])):
            raise Error(400, 262179, 'Unexpected argument "hosts.priority".')
        if lacking := {"svm.uuid", "name", "os_type", *(() if resource in own else ["space.size"])} - fields.keys():
            raise Error(400, 262177, f"Missing value for field {lacking}.")
        if any(record["name"] == fields["name"] for record in self.records[resource]):
            raise Error(409, 1, "Duplicate entry.")
        record = {"svm": self._svm(fields), "uuid": str(uuid.uuid4()), "name": fields["name"]}
        if resource in own:
            return record | _group(resource, fields)
        path = re.fullmatch(r"/vol/(\w+)/[\w.{}-]+", fields["name"])
        if not path or path[1] not in self.ontap.volumes:
            raise Error(400, 5374858, "The volume in the name was not found.")
        record |= {"location": {"node": {"name": OWNER}}, "space": {"size": fields["space.size"]}}
        return record | {"serial_number": f"lWB?]{uuid.uuid4().hex[:7]}"} if resource == LUNS else record

    def _new_map(self, resource, fields):
        parts = _MAPS[resource][:2]
        check(fields, dict.fromkeys(["svm.uuid", *(f"{key}.name" for _, key in parts)], str))
        mapped = {"svm": self._svm(fields)}
        for collection, key in parts:
            found = [record for record in self.records[collection] if record["name"] == fields[f"{key}.name"]]
            if not found:
                raise Error(400, 5374875, f"The {key} was not found.")
            mapped[key] = {name: found[0][name] for name in ("name", "uuid")}
        if resource == LUN_MAPS:
            mapped["reporting_nodes"] = [{"name": node} for node in PORTALS.values()]
        if mapped in self.records[resource]:
            raise Error(409, 1254207, "It is already mapped to this group.")
        return mapped

    def _delete(self, resource, keys, query):
        names = map_keys(resource) if resource in _MAPS else ("uuid",)
        found = [record for record in self.records[resource] if [flat(record).get(name) for name in names] == keys]
        if not found:
            raise Error(404, 4, "entry doesn't exist")
        if resource not in _MAPS and any(keys[0] in flat(m).values() for maps in _MAPS for m in self.records[maps]):
            raise Error(409, 1254197, "It is mapped, and cannot be deleted.")
        if found[0].get("hosts") and query.get("allow_delete_with_hosts") != "true":
            raise Error(409, 72090024, "The subsystem has hosts.")
        for host in (*found[0].get("hosts", []), *found[0].get("initiators", [])):
            self.log_out(_name_of(host))
        self.records[resource].remove(found[0])

    def _device_of(self, maps, group):
        (devices, device), (_, group_key), _ = _MAPS[maps]
        [mapped] = [mapped for mapped in self.records[maps] if mapped[group_key].get("uuid") == group["uuid"]]
        [found] = [record for record in self.records[devices] if record["uuid"] == mapped[device]["uuid"]]
        return found

    def _svm(self, fields):
        [svm] = [svm for svm in self.ontap.svms.values() if svm["uuid"] == fields["svm.uuid"]]
        return svm


def map_keys(resource):
    return _MAPS[resource][2]


def _group(resource, fields):
    if resource == IGROUPS:
        key, longest, pattern, extra = "initiators", 96, r"iqn\.\d{4}-\d\d\.[a-z0-9.:-]{1,211}", {}
    else:
        key, longest, pattern = "hosts", 64, r"nqn\.2014-08\.org\.nvmexpress:uuid:[0-9a-f-]{36}"
        extra = {"target_nqn": f"nqn.1992-08.com.netapp:sn.0123abcd:subsystem.{fields['name']}"}
    hosts = fields.get(key, [])
    if len(fields["name"]) > longest or not all(re.fullmatch(pattern, _name_of(host)) for host in hosts):
        raise Error(400, 5373992, "A name is not valid.")
    return {key: hosts} | extra


def _name_of(host):
    return host.get("nqn") or host["name"]


def _identity(mount):
    return mount["target"], mount["device_id"]
