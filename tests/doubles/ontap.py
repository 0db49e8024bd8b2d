"""ONTAP's REST API on loopback HTTPS, as strict as the real one is documented to be.

    with OntapDouble(now=clock) as ontap:
        ontap.secret("fs-…")             # the admin secret's JSON, with this double's `port` and `ca`
        ontap.connect("10.0.0.5", "bench")   # a new SMB session, under the settings of this moment
        ontap.configuration()            # all that a study may change, to compare before and after

It starts with the SVM `svm1`, its volume `vol1` at /vol1, and the share `bench`.
"""

import base64
import copy
import io
import json
import threading
import time
import uuid
from typing import NamedTuple

from tests.doubles import ontap_access, ontap_kerberos, ontap_san, ontap_statistics
from tests.doubles.aws import Refusal
from tests.doubles.https import HttpsServer
from tests.doubles.ontap_routes import Error, Routes

PASSWORD = """a "quoted", 'spaced' $PASS\\word"""


class Exchange(NamedTuple):
    method: str
    path: str
    body: dict | None
    status: int
    reply: dict


class OntapDouble:
    routes = Routes

    def __init__(self, now=time.time, host="localhost", svm="svm1"):
        self.now, self.password = now, PASSWORD
        self.version = (9, 17, 1)
        self.identity = {"name": "cluster1", "uuid": str(uuid.uuid4())}
        self.exchanges = []
        # In all, and since the last good one. Five in a row lock the account.
        self.failed_logins = self._failures_in_a_row = 0
        # (status, headers) to answer the next requests with; and how many replies to lose after acting on them.
        self.interruptions, self.replies_to_lose = [], 0
        # How many requests get a 502 before their password is looked at.
        self.gateway_errors = 0
        self.page_size = 2
        # How often a job is looked at before it ends; and whether a bad change fails there or with a 400.
        self.job_looks, self.fail_in_job = 1, True
        # Whether the account sees jobs. fsxadmin does not see those that the cluster owns.
        self.shows_jobs = True
        # Each is called with the path after a change.
        self.watchers = []
        self.aggregate = {
            "uuid": str(uuid.uuid4()),
            "name": "aggr1",
            "space": {"block_storage": {"used": 0, "size": 2**40}, "cloud_storage": {"used": 0}},
        }
        self.nodes = [{"node": f"FsxId0123-0{number}", "is_enabled": True} for number in (1, 2)]
        self.svms, self.cifs, self.nfs, self.volumes, self.shares, self.jobs = {}, {}, {}, {}, [], {}
        # Volume name to the real folder that stands for it. A volume without one is empty.
        self.folders = {}
        self._sessions, self._nfs_clients = [], []
        self.iscsi_sessions, self.nvme_controllers, self.lun_maps, self.subsystem_maps = [], [], [], []
        # Deleted volumes that still hold their space; and whether this account may purge them.
        self.recovery_queue, self.may_purge = [], True
        self.qos_policies = []
        self.snapshot_policies, self.name_mappings = [], []
        self.add_snapshot_policy("default", hourly=6, daily=2, weekly=2)
        # Gives a volume's running totals, by its name. See ontap_statistics.py.
        self.statistics = ontap_statistics.idle
        self.lock = threading.RLock()
        self.svm = self.add_svm(svm)
        self.add_share("bench", self.add_volume("vol1", svm))
        self.san, self.kerberos = ontap_san.San(self), ontap_kerberos.set_up(self.svm)
        self._server = HttpsServer(self._answer, host)
        self.port, self.ca = self._server.port, self._server.ca

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.close()

    def secret(self, server="localhost", **keys):
        usual = {"username": "fsxadmin", "password": self.password, "server": server, "port": self.port, "ca": self.ca}
        return json.dumps({key: value for key, value in (usual | keys).items() if value is not None})

    def go_down(self):
        self._server.listening = False

    def come_back(self):
        self._server.listening = True

    def reset_password(self, password):
        self.password, self._failures_in_a_row = password, 0

    def add_svm(self, name):
        svm = self.svms[name] = {"name": name, "uuid": str(uuid.uuid4())}
        self.cifs[name] = {
            "svm": svm,
            "name": name.upper(),
            "enabled": True,
            "ad_domain": {"fqdn": ontap_kerberos.REALM.lower()},
            "security": {"smb_encryption": False, "smb_signing": False},
            "options": {"multichannel": False, "large_mtu": True, "smb_credits": 128},
        }
        self.nfs[name] = {
            "svm": svm,
            "transport": {"tcp_max_transfer_size": 65536},
            "protocol": {"v41_features": {"pnfs_enabled": False}, "v4_session_slots": 180},
        }
        return svm

    def add_volume(self, name, svm="svm1", policy="auto"):
        self.volumes[name] = {
            "uuid": str(uuid.uuid4()),
            "name": name,
            "svm": self.svms[svm],
            "type": "rw",
            "state": "online",
            "is_svm_root": False,
            "aggregates": [{key: self.aggregate[key] for key in ("name", "uuid")}],
            "nas": {
                "path": f"/{name}",
                "security_style": "unix",
                "unix_permissions": 755,
                "export_policy": {"name": "default"},
            },
            "tiering": {"policy": policy}
            | {"auto": {"min_cooling_days": 45}, "snapshot_only": {"min_cooling_days": 2}}.get(policy, {}),
            "snapshot_policy": {"name": "none"},
            "access_time_enabled": True,
            "cloud_write_enabled": False,
            "aggressive_readahead_mode": "none",
            "efficiency": {
                "state": "custom",
                "compression": "inline",
                "dedupe": "both",
                "cross_volume_dedupe": "inline",
            },
            "space": {
                "performance_tier_footprint": 0,
                "capacity_tier_footprint": 0,
                "size": 100 * 2**40,
                "used": 0,
                "available": 2**40,
                "snapshot": {"reserve_percent": 5},
            },
            "autosize": {"mode": "off", "maximum": 120 * 2**40},
        }
        return self.volumes[name]

    def add_snapshot_policy(self, name, **counts):
        copies = [{"count": count, "schedule": {"name": schedule}} for schedule, count in counts.items()]
        self.snapshot_policies.append({"name": name, "copies": copies})

    def remove_volume(self, name, force=False):
        volume = self.volumes.pop(name)
        if not force:
            self.recovery_queue.append({"vserver": volume["svm"]["name"], "volume": f"{name}_1106"})

    def connect_block_host(self, protocol, address, group, volume="vol1"):
        """A host logs in to a LUN or a namespace in a volume, through the igroup or subsystem `group`."""
        svm, path = self.volumes[volume]["svm"], {"name": f"/vol/{volume}/disk"}
        if protocol == "iscsi":
            self.lun_maps.append({"svm": svm, "igroup": {"name": group}, "lun": path})
            host = {"initiator": {"name": f"iqn.2005-03.example:{address}"}, "igroups": [{"name": group}]}
            connections = [{"initiator_address": {"address": address}}]
            self.iscsi_sessions.append({"svm": svm, "connections": connections} | host)
        else:
            self.subsystem_maps.append({"svm": svm, "subsystem": {"name": group}, "namespace": path})
            host = {"nqn": f"nqn.2014-08.example:{address}"}
            self.nvme_controllers.append({"svm": svm, "subsystem": {"name": group}, "host": host})

    def add_share(self, name, volume, folder=""):
        path, named = volume["nas"]["path"] + folder, {key: volume[key] for key in ("name", "uuid")}
        self.shares.append({"svm": volume["svm"], "name": name, "path": path, "volume": named, "encryption": False})
        self.shares[-1]["acls"] = [{"user_or_group": "Everyone", "type": "windows", "permission": "full_control"}]
        return self.shares[-1]

    def configuration(self):
        with self.lock:
            volumes = {name: {k: v for k, v in volume.items() if k != "space"} for name, volume in self.volumes.items()}
            found = {"cifs": self.cifs, "nfs": self.nfs, "volumes": volumes, "shares": self.shares, "nodes": self.nodes}
            found |= {"qos": self.qos_policies, "exports": self.kerberos[ontap_kerberos.POLICIES]}
            return copy.deepcopy(found | self.san.configuration())

    @property
    def changes(self):
        return [exchange for exchange in self.exchanges if exchange.method != "GET"]

    def connect(self, client_ip, share="bench", protocol="smb", *, keep_old=False, idle_seconds=None, **shown):
        """A client mounts a share, or for NFS a junction path, in place of its earlier SMB session.

        Later changes do not reach the session. It is busy until disconnected, unless given `idle_seconds`. `shown`
        overrides its fields. Returns the session, or for NFS the largest transfer size that the mount can get.
        """
        with self.lock:
            times = {"began": self.now(), "used": None if idle_seconds is None else self.now() - idle_seconds}
            if protocol == "nfs":
                [volume] = [volume for volume in self.volumes.values() if volume["nas"]["path"] == share]
                if not ontap_access.admits(self, volume, client_ip):
                    raise PermissionError(13, "access denied by server", share)
                named = {key: volume[key] for key in ("name", "uuid")}
                record = {"client_ip": client_ip, "svm": volume["svm"], "volume": named, "protocol": "nfs4.1"}
                self._nfs_clients = [pair for pair in self._nfs_clients if pair[0] != record] + [(record, times)]
                return self.nfs[volume["svm"]["name"]]["transport"]["tcp_max_transfer_size"]
            [found] = [record for record in self.shares if record["name"].lower() == share.lower()]
            service = self.cifs[found["svm"]["name"]]
            encryption = "partially_encrypted" if found["encryption"] else "unencrypted"
            encryption = "encrypted" if service["security"]["smb_encryption"] else encryption
            session = {
                "identifier": 2**62 + len(self.exchanges),
                "client_ip": client_ip,
                "svm": found["svm"],
                "volumes": [found["volume"]],
                "protocol": "smb3_1",
                "authentication": "ntlmv2",
                "smb_encryption": encryption,
                "smb_signing": service["security"]["smb_signing"] and encryption == "unencrypted",
                "large_mtu": service["options"]["large_mtu"],
                "connection_count": 4 if service["options"]["multichannel"] else 1,
            } | shown
            self._sessions = [pair for pair in self._sessions if keep_old or pair[0]["client_ip"] != client_ip]
            self._sessions.append((session, times))
            return session

    def disconnect(self, client_ip):
        """Its SMB sessions end. As an NFS client it stays listed, and grows idle."""
        with self.lock:
            self._sessions = [pair for pair in self._sessions if pair[0]["client_ip"] != client_ip]
            for record, times in self._nfs_clients:
                if record["client_ip"] == client_ip and times["used"] is None:
                    times["used"] = self.now()

    def forget_idle_clients(self):
        """As ONTAP does after 48 hours."""
        with self.lock:
            self._nfs_clients = [pair for pair in self._nfs_clients if pair[1]["used"] is None]

    def sessions(self):
        return [
            record | {"connected_duration": self.since(times["began"]), "idle_duration": self.since(times["used"])}
            for record, times in self._sessions
        ]

    def nfs_clients(self):
        return [record | {"idle_duration": self.since(times["used"])} for record, times in self._nfs_clients]

    def since(self, moment):
        minutes, seconds = divmod(0 if moment is None else max(int(self.now() - moment), 0), 60)
        hours, minutes = divmod(minutes, 60)
        return f"PT{f'{hours}H' * bool(hours)}{f'{minutes}M' * bool(minutes)}{seconds}S"

    def _answer(self, method, path, headers, content):
        with self.lock:
            body, extra = json.loads(content) if content else None, {}
            try:
                if self.gateway_errors:
                    self.gateway_errors -= 1
                    raise Error(502, 7, "Bad gateway.")
                self._authenticate(headers.get("Authorization"))
                if self.interruptions:
                    status, extra = self.interruptions.pop(0)
                    raise Error(status, 7, "The server is busy.")
                if body is not None and headers.get("Content-Type") != "application/json":
                    raise Error(400, 262199, "Invalid JSON input.")
                status, reply = self.routes(self).answer(method, path, body)
            except Error as error:
                status, reply = error.status, {"error": {"message": error.message, "code": str(error.code)}}
            self.exchanges.append(Exchange(method, path, body, status, copy.deepcopy(reply)))
            if self.replies_to_lose:
                self.replies_to_lose -= 1
                return None
            return status, {"Content-Type": "application/hal+json"} | extra, json.dumps(reply).encode()

    def _authenticate(self, header):
        right = f"Basic {base64.b64encode(f'fsxadmin:{self.password}'.encode()).decode()}"
        if header == right and self._failures_in_a_row < 5:
            self._failures_in_a_row = 0
            return
        if header:
            self.failed_logins += 1
            self._failures_in_a_row += 1
        raise Error(401, 6691623, "User is not authorized.")


class RelayDouble:
    """Lambda's Invoke, running the real relay handler. For the `aws` fixture, where no harness runs the functions."""

    service = "lambda"

    def __init__(self):
        # Error codes for the next invocations, which then never run.
        self.refusals = []

    def Invoke(self, request):
        from functions.relay import handler

        if self.refusals:
            raise Refusal(self.refusals.pop(0))
        reply = handler(json.loads(request["Payload"]), None)
        return {"StatusCode": 200, "Payload": io.BytesIO(json.dumps(reply).encode())}
