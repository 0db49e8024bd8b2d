"""The ONTAP double's endpoints: fields, filters, pages and jobs."""

import copy
import fnmatch
import re
import uuid
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.doubles import ontap_access, ontap_kerberos, ontap_qos, ontap_san, ontap_statistics
from tests.doubles import ontap_rules as rules
from tests.doubles.ontap_rules import Error, flat, nest

_KEYS = ("uuid", "name", "svm.uuid", "svm.name", "identifier", "node")
# Left out unless named, even under `*`.
_EXPENSIVE = ("cloud_write_enabled", "aggressive_readahead_mode", "efficiency.", "transport.", "space.", "statistics.")
_SINCE = {
    "cloud_write_enabled": (9, 13, 1),
    "aggressive_readahead_mode": (9, 13, 1),
    "options.multichannel": (9, 10, 1),
}
_SESSION = (
    "identifier client_ip svm.uuid svm.name volumes protocol authentication smb_encryption smb_signing large_mtu "
    "connection_count connected_duration idle_duration"
)
_SHARE = "svm.uuid svm.name name path volume.name volume.uuid encryption acls"
_NFS_CLIENT = "client_ip svm.uuid svm.name volume.name volume.uuid protocol idle_duration"
_VOLUME = (
    "uuid name svm.uuid svm.name type state is_svm_root aggregates nas.path nas.security_style nas.unix_permissions "
    "nas.export_policy.name efficiency.state space.performance_tier_footprint space.capacity_tier_footprint "
    "snapshot_policy.name space.size space.used space.available space.snapshot.reserve_percent autosize.mode "
    "autosize.maximum qos.policy.max_throughput_iops qos.policy.max_throughput_mbps"
)
_RECOVERY_QUEUE = "/private/cli/volume/recovery-queue"
FIELDS = {
    "/cluster": ["name", "uuid", "version.generation", "version.major", "version.minor", "version.full"],
    "/cluster/jobs": ["uuid", "state", "message", "code", "description"],
    "/protocols/cifs/services": ["svm.uuid", "svm.name", "name", "enabled", "ad_domain.fqdn", *rules.CIFS],
    "/protocols/cifs/sessions": _SESSION.split(),
    "/protocols/cifs/shares": _SHARE.split(),
    "/protocols/nfs/services": ["svm.uuid", "svm.name", "windows.default_user", *rules.NFS],
    "/protocols/nfs/connected-clients": _NFS_CLIENT.split(),
    "/storage/aggregates": [
        "uuid",
        "name",
        "space.block_storage.used",
        "space.block_storage.size",
        "space.cloud_storage.used",
    ],
    "/storage/snapshot-policies": ["name", "copies"],
    _RECOVERY_QUEUE: ["vserver", "volume"],
    "/storage/volumes": [*_VOLUME.split(), *rules.VOLUME, *ontap_statistics.FIELDS],
    **ontap_access.FIELDS,
    **ontap_qos.FIELDS,
    **ontap_san.FIELDS,
    **ontap_kerberos.FIELDS,
    "files": ["name", "type", "is_junction"],
    "/private/cli/system/node/external-cache": ["node", "is_enabled"],
}


def resource_of(path):
    """A request's key in FIELDS, and the parts of its path after that."""
    path = urlsplit(path).path.removeprefix("/api")
    if match := re.fullmatch(r"/storage/volumes/([^/]+)/files(?:/([^/]+))?", path):
        return "files", [match[1], unquote(match[2] or "")]
    for resource in sorted(FIELDS, key=len, reverse=True):
        if path == resource or (path.startswith(f"{resource}/") and resource != "/cluster"):
            return resource, [unquote(part) for part in path.removeprefix(resource).split("/")[1:]]
    raise Error(404, 3, "API not found")


def _values(record, field):
    """A filter matches a list if it matches any of its items."""
    found = flat(record).get(field)
    return found if isinstance(found, list) else [found]


class Routes:
    def __init__(self, ontap):
        self.ontap = ontap

    def answer(self, method, address, body):
        self.path, self.query = urlsplit(address).path, dict(parse_qsl(urlsplit(address).query))
        self.resource, keys = resource_of(address)
        self.known = [field for field in FIELDS[self.resource] if _SINCE.get(field, ()) <= self.ontap.version]
        deleting_volume = (method, self.resource) == ("DELETE", "/storage/volumes")
        for name in self.query:
            if name == "force" and deleting_volume and self.ontap.version >= (9, 12, 1):
                continue
            if name == "allow_delete_with_hosts" and (method, self.resource) == ("DELETE", ontap_san.SUBSYSTEMS):
                continue
            if name not in (*self.known, "fields", "max_records", "return_timeout", "start.index"):
                raise Error(400, 262179, f'Unexpected argument "{name}".')
        if method != "GET":
            return self._change(method, keys, flat(body or {}))
        if self.resource == "/cluster":
            version = dict(zip(("generation", "major", "minor"), self.ontap.version, strict=True))
            return 200, self._chosen({"version": version} | self.ontap.identity, "*")
        if self.resource == "/cluster/jobs":
            self._advance_jobs()
        if self.resource == "/storage/volumes" and "statistics" in self.query.get("fields", ""):
            return 200, self._chosen(ontap_statistics.with_statistics(self.ontap, self._one(keys)), "*")
        if self.resource == "files":
            return 200, self._page(self._files(*keys))
        return 200, self._chosen(self._one(keys), "*") if keys else self._page(self._all())

    def _all(self):
        ontap = self.ontap
        if self.resource in ontap_san.FIELDS:
            return ontap.san.records[self.resource]
        if self.resource in ontap_kerberos.FIELDS:
            return ontap.kerberos[self.resource]
        return {
            "/cluster/jobs": lambda: [job["record"] for job in ontap.jobs.values() if ontap.shows_jobs],
            ontap_access.MAPPINGS: lambda: ontap.name_mappings,
            "/protocols/cifs/services": ontap.cifs.values,
            "/protocols/cifs/sessions": ontap.sessions,
            "/protocols/cifs/shares": lambda: ontap.shares,
            "/protocols/nfs/services": ontap.nfs.values,
            "/protocols/nfs/connected-clients": ontap.nfs_clients,
            _RECOVERY_QUEUE: lambda: ontap.recovery_queue,
            "/storage/aggregates": lambda: [ontap.aggregate],
            "/storage/snapshot-policies": lambda: ontap.snapshot_policies,
            "/storage/volumes": ontap.volumes.values,
            ontap_qos.POLICIES: lambda: ontap.qos_policies,
            "/private/cli/system/node/external-cache": lambda: ontap.nodes,
        }[self.resource]()

    def _one(self, keys):
        names = ("svm.uuid", "name") if self.resource.startswith("/protocols") else ("uuid",)
        if self.resource.endswith("/services"):
            names = ("svm.uuid",)
        for record in self._all():
            if [flat(record).get(name) for name in names if name in flat(record)] == keys:
                return record
        raise Error(404, 4, "entry doesn't exist")

    def _files(self, volume_uuid, path):
        names = [name for name, volume in self.ontap.volumes.items() if volume["uuid"] == volume_uuid]
        root = self.ontap.folders.get(names[0]) if names else None
        if not names or (path and not (root and (root / path).is_dir())):
            raise Error(404, 131074, "No such file or directory.")
        entries = [(name, "directory") for name in (".", "..", *[".snapshot"] * (not path))]
        entries += (
            [(p.name, "directory" if p.is_dir() else "file") for p in sorted((root / path).iterdir())] if root else []
        )
        return [{"name": name, "type": kind, "is_junction": False} for name, kind in entries]

    def _chosen(self, record, usual):
        asked = [name for name in self.query.get("fields", usual).split(",") if name]

        def names(name, field):
            return field == name or field.startswith(f"{name}.")

        for name in asked:
            if name == "*" and self.resource.startswith("/private"):
                raise Error(400, 262220, "The wildcard is not supported for fields.")
            if name != "*" and not any(names(name, field) for field in self.known):
                raise Error(400, 262197, f'The value "{name}" is invalid for field "fields" (<field,...>)')
        return nest(
            {
                field: value
                for field, value in flat(record).items()
                if field in _KEYS
                or any(names(name, field) for name in asked)
                or ("*" in asked and not field.startswith(_EXPENSIVE))
            }
        )

    def _matching(self, records):
        filters = {name: value.split("|") for name, value in self.query.items() if name in self.known}
        return [
            record
            for record in records
            if all(
                any(fnmatch.fnmatchcase(str(value), p) for p in patterns for value in _values(record, name))
                for name, patterns in filters.items()
            )
        ]

    def _page(self, records):
        self._chosen({}, "")
        start, size = (
            int(self.query.get("start.index", 0)),
            min(int(self.query.get("max_records", 10_000)), self.ontap.page_size),
        )
        page = [self._chosen(record, "") for record in self._matching(records)[start : start + size]]
        reply = {"records": page, "num_records": len(page), "_links": {"self": {"href": self.path}}}
        # A full page has a link even when nothing follows.
        if len(page) == size:
            reply["_links"]["next"] = {"href": f"{self.path}?{urlencode(self.query | {'start.index': start + size})}"}
        return reply

    def _change(self, method, keys, fields):
        ontap, action = self.ontap, (method, self.resource, bool(keys))
        if self.resource in ontap_san.FIELDS:
            ontap.san.change(method, self.resource, keys, fields, self.query)
            return (201 if method == "POST" else 200), self._done(None)[1]
        if self.resource == ontap_kerberos.POLICIES:
            return self._done(ontap_access.change_policy(ontap, method, keys, fields))
        if (method, self.resource, keys[2:3]) == ("DELETE", "/protocols/cifs/shares", ["acls"]):
            return self._done(ontap_access.delete_permission(self._one(keys[:2]), *keys[3:]))
        ontap_access.require_policy(ontap, fields)
        if action == ("PATCH", "/private/cli/system/node/external-cache", False):
            if "node" not in self.query:
                raise Error(400, 262177, "A query is required for this operation.")
            nodes = self._matching(ontap.nodes)
            for node in nodes:
                rules.patch(node, fields, {"is_enabled": bool})
            return self._done({"num_records": len(nodes), "cli_output": f"{len(nodes)} entries were modified."})
        if action == ("PATCH", "/protocols/cifs/services", True):
            record = self._one(keys)
            rules.check(fields, rules.CIFS)
            return self._job(method, lambda: rules.patch(record, fields, rules.CIFS))
        if action == ("PATCH", "/protocols/nfs/services", True):
            return self._done(rules.patch_nfs(self._one(keys), fields))
        if action == ("PATCH", "/protocols/cifs/shares", True):
            return self._done(rules.patch(self._one(keys), fields, {"encryption": bool}))
        if action == ("POST", "/protocols/cifs/shares", False):
            return 201, self._done(rules.create_share(ontap, fields))[1]
        if action == ("DELETE", "/protocols/cifs/shares", True):
            return self._done(ontap.shares.remove(self._one(keys)))
        if action == ("PATCH", "/storage/volumes", True):
            volume = self._one(keys)
            rules.check(fields, rules.VOLUME)
            if fields.keys() == {"qos.policy.name"}:
                return self._job(method, lambda: ontap_qos.assign(ontap, volume, fields["qos.policy.name"]))
            if not ontap.fail_in_job:
                rules.patch_volume(copy.deepcopy(volume), fields)
            return self._job(method, lambda: rules.patch_volume(volume, fields))
        if self.resource == ontap_qos.POLICIES and bool(keys) != (method == "POST"):
            return self._job(method, ontap_qos.change(ontap, method, self._one(keys) if keys else None, fields))
        if action == ("POST", "/storage/volumes", False):
            rules.check(fields, rules.NEW_VOLUME)
            return self._job(method, lambda: rules.create_volume(ontap, fields))
        if action == ("DELETE", "/storage/volumes", True):
            volume, force = self._one(keys), self.query.get("force") == "true"
            return self._job(method, lambda: rules.delete_volume(ontap, volume, force))
        if (method, self.resource, keys) == ("POST", _RECOVERY_QUEUE, ["purge"]):
            if not ontap.may_purge:
                raise Error(403, 6, "not authorized for that command")
            if fields not in ontap.recovery_queue:
                raise Error(404, 4, "entry doesn't exist")
            description = f"Delete {fields['volume']}"
            jobs = [job["record"] for job in ontap.jobs.values()]
            if any(job["description"] == description and job["state"] != "success" for job in jobs):
                raise Error(409, 917897, "The volume is being purged.")
            return self._job(method, lambda: ontap.recovery_queue.remove(fields), description)
        raise Error(405, 3, "Method not allowed.")

    def _done(self, reply, path=None):
        for watcher in self.ontap.watchers:
            watcher(path or self.path)
        return 200, reply or {}

    def _job(self, method, effect, description=None):
        job = str(uuid.uuid4())
        record = {"uuid": job, "state": "queued", "description": description or f"{method} {self.path}"}
        self.ontap.jobs[job] = {"record": record, "effect": effect, "looks": 0, "path": self.path}
        # A job that the account cannot see tells of its failure only to a request that waits for it.
        if not self.ontap.shows_jobs and "return_timeout" in self.query:
            self._advance_jobs()
            if record["state"] == "failure":
                raise Error(400, record["code"], record["message"])
            if record["state"] == "success":
                return 200, {"job": {"uuid": job}}
        return 202, {"job": {"uuid": job, "_links": {"self": {"href": f"/api/cluster/jobs/{job}"}}}}

    def _advance_jobs(self):
        for job in self.ontap.jobs.values():
            if job["record"]["state"] in ("queued", "running"):
                job["looks"] += 1
                job["record"]["state"] = "running"
                if job["looks"] >= self.ontap.job_looks:
                    try:
                        job["effect"]()
                        job["record"].update(state="success", code=0, message="success")
                        self._done(None, job["path"])
                    except Error as error:
                        job["record"].update(state="failure", code=error.code, message=error.message)
