"""Inside the guest: drives the runner over iSCSI, NVMe/TCP and Kerberos. The host's tests judge what it saw."""

import contextlib
import json
import os
import struct
import threading
import time
from functools import partial
from pathlib import Path
from unittest import mock

import block_servers
import kerberos_servers
import servers
from cases import failure, nfs, run, smb, study, task
from kerberos_servers import MIT_PORT, NFS_NAME, SMB_NAME
from servers import ADDRESS, FILES, PASSWORD, sh

from flipbench_runner import RunnerError, mounts
from flipbench_runner.mounts import iscsi, mount_table, multipath, points
from flipbench_runner.mounts.paths import wait_until
from flipbench_runner.task import run_task

CASES = {}
SECRET = "flipbench/kerberos"
THEIR_DATA = b"somebody's data, of no known kind"
WORDS = b"readable on the wire "


def case(function):
    CASES[function.__name__] = function


def write(path, content):
    with open(path, "wb") as file:
        file.write(content)
        os.fsync(file.fileno())


def look(workspace, mount, settings):
    """Connects, writes 4 MiB in many requests, and returns what both sides saw."""
    connection = mounts.connect(mount, settings, workspace)
    kept = (connection.root / "written-0").exists()
    for number in range(8):
        write(connection.root / f"written-{number}", bytes(2**19))
    tcp = servers.tcp_connections(3260 if mount["kind"] == "iscsi" else 4420)
    return {"settings": settings, "live": connection.describe(), "tcp": tcp, "kept": kept}


def left_on_client():
    patterns = ["sys/class/iscsi_session/*", "sys/class/nvme-fabrics/ctl/nvme*", "sys/block/dm-*"]
    patterns += ["etc/iscsi/nodes/*/*/*", "etc/iscsi/ifaces/*", "run/flipbench-*"]
    return [str(path) for pattern in patterns for path in Path("/").glob(pattern)]


def refusal(mount, file):
    """Returns the runner's error, and whether the device is as it was."""
    before = file.read_bytes()
    with study() as workspace:
        error = failure(workspace, mount)
        print(f"  at {time.monotonic():.0f} s: {error}", flush=True)
    return {"error": error, "untouched": file.read_bytes() == before, "left": left_on_client()}


def ran_and_removed(mount, settings):
    with study() as workspace:
        return {
            "ran": task(workspace, mount, "run", settings),
            "removed": task(workspace, mount, "remove"),
            "left": left_on_client(),
        }


@case
def nvme_without_multipath():
    with block_servers.kernel_without_nvme_multipath(), block_servers.namespace() as (mount, _), study() as workspace:
        return look(workspace, mount, {"nvme.queues": 1})


@case
def nvme_queues():
    with block_servers.namespace() as (mount, _), study() as workspace:
        return [look(workspace, mount, {"nvme.queues": queues}) for queues in (2, 1, 8)]


@case
def nvme_block():
    with block_servers.namespace() as (mount, _):
        return ran_and_removed(mount, {"nvme.queues": 2})


@case
def nvme_refusals():
    with block_servers.namespace(THEIR_DATA) as (mount, file):
        used = refusal(mount, file)
    with block_servers.namespace() as (mount, file):
        return {
            "used": used,
            "wrong": refusal(mount | {"device_id": mount["device_id"][:-1] + "x"}, file),
            "login": refusal(mount | {"initiator": mount["initiator"][:-4] + "0000"}, file),
        }


@case
def iscsi_sessions():
    mount, _ = block_servers.new_lun()
    with study() as workspace:
        flips = [look(workspace, mount, {"iscsi.sessions": sessions}) for sessions in (3, 1)]
        return {"flips": flips, "megabytes": block_servers.megabytes_written(mount)}


@case
def iscsi_owner_listed_last():
    mount, _ = block_servers.new_lun()
    with study() as workspace:
        seen = look(workspace, mount | {"portals": mount["portals"][::-1]}, {})
        connection = mounts.connect(mount, {}, workspace)
        sh("iscsiadm", "-m", "node", "-T", mount["target"], "-p", block_servers.PORTALS[0], "--logout")
        try:
            connection.describe()
        except RunnerError as error:
            seen["after_a_lost_path"] = str(error)
    return seen | {"left": left_on_client()}


@case
def iscsi_through_the_partner():
    """Once the owner's path has failed and stays out of use, and once the partner's is the only one."""
    mount, _ = block_servers.new_lun()
    seen = {}
    with study() as workspace:
        for fault, portals in (("failed_path", mount["portals"]), ("only_path", mount["portals"][1:])):
            connection = mounts.connect(mount | {"portals": portals}, {}, workspace)
            if fault == "failed_path":
                [owner] = [path for path in iscsi.paths(mount) if path.optimized]
                device = (owner.disk / "dev").read_text().strip()
                sh("dmsetup", "message", iscsi._interface(mount), "0", "fail_path", device)
            else:
                sh("dd", "if=/dev/zero", f"of={connection.root}/file", "bs=4k", "count=150", "oflag=direct")
            try:
                connection.describe()
            except RunnerError as error:
                seen[fault] = str(error)
    return seen | {"left": left_on_client()}


@case
def iscsi_without_multipath():
    mount, _ = block_servers.new_lun()
    with mock.patch.object(multipath, "available", lambda: False), study() as workspace:
        seen = look(workspace, mount, {"iscsi.sessions": 1})
        return seen | {"several": task(workspace, mount, "run", {"iscsi.sessions": 2})["error"]}


@case
def iscsi_block():
    return ran_and_removed(block_servers.new_lun()[0], {"iscsi.sessions": 1})


@case
def iscsi_refusals():
    mount, file = block_servers.new_lun()
    return {
        "used": refusal(*block_servers.new_lun(THEIR_DATA)),
        "wrong": refusal(mount | {"device_id": mount["device_id"][:-1] + "x"}, file),
        "login": refusal(mount | {"initiator": "iqn.2005-03.org.open-iscsi:stranger"}, file),
    }


@case
def iscsi_beside_multipathd():
    mount, _ = block_servers.new_lun()
    with block_servers.multipathd():
        with study() as workspace:
            seen = look(workspace, mount, {"iscsi.sessions": 2})
            # It must have made its own device before the study leaves, for this to show that that is removed too.
            wait_until(lambda: len(list(Path("/sys/block").glob("dm-*/slaves/*"))) == 8)
            seen["names"] = sorted(path.read_text().strip() for path in Path("/sys/block").glob("dm-*/dm/name"))
            seen["mounted"] = mount_table.mounted_on(points.point_of(workspace)).source
        return seen | {"left": left_on_client()}


@contextlib.contextmanager
def kerberos_study(**keys):
    login = {"username": "bench", "password": PASSWORD, "realm": "mit.test", "kdc": f"{ADDRESS}:{MIT_PORT}"}
    with study() as workspace:
        workspace.secrets[SECRET] = json.dumps(login | keys)
        yield workspace


def kerberos_nfs(export="/bench"):
    kerberos_servers.start_nfs()
    return nfs(export) | {"kerberos_secret": SECRET, "kerberos_name": NFS_NAME}


def kerberos_left():
    daemons = [path for path in Path("/proc").glob("[0-9]*/cmdline") if path.exists() and b"gssd" in path.read_bytes()]
    texts = [path for path in (Path("/etc/hosts"), Path("/etc/krb5.conf")) if path.exists()]
    changed = [path for path in texts if "svm." in path.read_text() or "flipbench" in path.read_text()]
    return [*left_on_client(), *map(str, daemons + changed)]


def wire_flavours(packets):
    """Returns the flavour of each large NFS call, read from its RPC credential."""
    found = set()
    for packet in packets:
        start = packet.find(struct.pack(">III", 0, 2, 100003))
        if start > 0 and len(packet) > 4096:
            flavour, _, _, _, _, service = struct.unpack_from(">6I", packet, start + 20)
            found.add("sys" if flavour == 1 else {1: "krb5", 2: "krb5i", 3: "krb5p"}[service])
    return sorted(found)


@case
def nfs_flavours():
    mount, seen = kerberos_nfs(), []
    flips = [{"nfs.sec": flavour} for flavour in ("krb5p", "sys", "krb5", "krb5i")]
    with kerberos_study() as workspace:
        for number, settings in enumerate([*flips, {"nfs.sec": "krb5p", "nfs.version": "3"}]):
            connection = mounts.connect(mount, settings, workspace)
            packets = kerberos_servers.on_the_wire(partial(write, connection.root / f"file-{number}", WORDS * 400))
            wire = {"flavours": wire_flavours(packets), "readable": any(WORDS in packet for packet in packets)}
            seen.append({"settings": settings, "live": connection.describe(), **wire})
    return {"flips": seen, "left": kerberos_left()}


@case
def nfs_files_shared_between_flavours():
    """Root prepares the files, and the Kerberos user, who is not root on the server, overwrites and removes them."""
    mount = kerberos_nfs()
    job = "[global]\nthread=1\n[job]\nfilename=pool.0\nrw=write\nbs=64k\nsize=128k\n"
    pool = {"name": "pool", "job": job, "files": {"pool.0": 128 * 1024}}
    trial = {"name": "trial-000", "job": job, "seed": 1, "ramp_seconds": 0, "pause_seconds": 0}
    trial |= {"timeout_seconds": 120, "start_at": None, "writes": ["pool.*"]}
    with kerberos_study() as workspace:
        for flavour, trials in (("sys", []), ("krb5i", [trial])):
            order = {"study": workspace.study, "name": flavour, "action": "run", "mounts": {"c": [mount]}}
            order |= {"settings": {"nfs.sec": flavour}, "preparations": [pool], "trials": trials}
            order |= {"space_bytes": 0, "timeout_seconds": 120}
            run_task(order, "c", workspace.work, threading.Event(), workspace.secrets)
        results = [json.loads(path.read_text()) for path in sorted(workspace.work.glob("*/report.json"))]
        fio = json.loads((workspace.work / "krb5i/trial-000.run.json").read_text())
        [status] = [path.stat() for path in (FILES / "nfs").glob("flipbench-*")]
        folder = {"mode": f"{status.st_mode & 0o777:o}", "roots": status.st_uid == 0}
        removed = task(workspace, mount, "remove")
        holders = [str(path) for path in workspace.work.rglob("*") if path.is_file() and b"$HOME" in path.read_bytes()]
        left = [*kerberos_left(), *map(str, (FILES / "nfs").glob("flipbench-*"))]
        seen = {"reports": results, "fio": fio, "removed": removed, "left": left}
        return seen | {"password_in": holders, "folder": folder}


@case
def nfs_kerberos_failures():
    mount = kerberos_nfs()
    with kerberos_study(password="stale") as workspace:
        refused, asked = failure(workspace, mount), kerberos_servers.kdc_log()
        again = {"error": failure(workspace, mount), "asked": kerberos_servers.kdc_log().removeprefix(asked)}
    with kerberos_study(kdc=f"{ADDRESS}:1") as workspace:
        no_kdc = failure(workspace, mount)
    with kerberos_study() as workspace:
        plain_export = task(workspace, kerberos_nfs("/plain"), "run", {"nfs.sec": "krb5p"})
    return {"refused": refused, "again": again, "no_kdc": no_kdc, "plain": plain_export, "left": kerberos_left()}


@case
def nfs_outlasts_its_ticket():
    mount = kerberos_nfs()
    kerberos_servers.shorten_tickets()
    with kerberos_study() as workspace:
        connection = mounts.connect(mount, {"nfs.sec": "krb5"}, workspace)
        until, before = time.monotonic() + kerberos_servers.SHORT_LIFE_SECONDS, kerberos_servers.kdc_log()
        # The wait is put to use.
        kerberos_servers.start_directory()
        time.sleep(max(until - time.monotonic(), 0) + 2)
        write(connection.root / "late", WORDS)
        log = kerberos_servers.kdc_log().removeprefix(before)
        issued = [line.rpartition(" for ")[2] for line in log.splitlines() if "ISSUE" in line]
        return {"on_server": (FILES / "nfs/late").read_text(), "issued": sorted(set(issued))}


@case
def smb_with_a_ticket_from_active_directory():
    kerberos_servers.start_directory()
    Path("/etc/request-key.conf").write_text("create cifs.spnego * * /usr/sbin/cifs.upcall %k\n")
    mount = smb() | {"secret": None, "kerberos_secret": SECRET, "kerberos_name": SMB_NAME}
    domain = {"username": "CORP\\bench", "realm": "corp.test", "kdc": ADDRESS}
    with kerberos_study(**domain, password="stale") as workspace:
        refused = failure(workspace, mount)
    with kerberos_study(**domain) as workspace:
        settings = {"smb.encryption": True}
        connection = mounts.connect(mount, settings, workspace)
        write(connection.root / "written", WORDS)
        seen = {"settings": settings, "live": connection.describe(), "samba": servers.samba_view("bench")}
    return seen | {"refused": refused, "left": kerberos_left()}


if __name__ == "__main__":
    block_servers.start()
    run(CASES)
