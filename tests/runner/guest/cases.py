"""Inside the guest: drives the runner's own mounts, and writes down what happened. The host's tests judge it."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import option_cases
import servers
import study_cases
import tuning_case
from servers import ADDRESS, FILES, PASSWORD, sh

from flipbench_runner import RunnerError, mounts, system
from flipbench_runner.mounts import mount_table, points, volumes
from flipbench_runner.task import run_task

SECRET = "flipbench/smb"
JOB = "[global]\nthread=1\ndirect=1\n[job]\nfilename=fresh.0\nrw=write\nbs=64k\nsize=256k\n"
CASES = {}
_numbers = itertools.count()


def case(function):
    CASES[function.__name__] = function


def nfs(export="/bench"):
    return {"kind": "nfs", "server": ADDRESS, "export": export, "options": {}, "efs": None, "tls": False}


def smb(server=ADDRESS, share="bench"):
    return {"kind": "smb", "server": server, "share": share, "secret": SECRET, "server_names": [server]}


def disk(filesystem, *numbers, raid=None):
    return {"kind": "disk", "volume_ids": [f"vol-{n:017x}" for n in numbers], "filesystem": filesystem, "raid": raid}


@contextlib.contextmanager
def study(password=PASSWORD):
    name = f"study-{next(_numbers)}"
    Path("/tmp", name).mkdir()
    secret = json.dumps({"username": "root", "password": password, "server": ADDRESS})
    workspace = mounts.Workspace(name, Path("/tmp", name), {SECRET: secret})
    try:
        yield workspace
    finally:
        assert mounts.disconnect_all(workspace) == []


@contextlib.contextmanager
def own_mount(kind, source, options):
    """One that an existing node had before the study."""
    sh("mount", "-t", kind, "-o", options, source, "/mnt", env=os.environ | {"PASSWD": PASSWORD})
    try:
        yield
    finally:
        sh("umount", "/mnt")


def look(workspace, mount, settings):
    connection = mounts.connect(mount, settings, workspace)
    (connection.root / "written").write_bytes(bytes(8192))
    port = 445 if mount["kind"] == "smb" else 2049
    return {"settings": settings, "live": connection.describe(), "tcp": servers.tcp_connections(port)}


def failure(workspace, mount):
    try:
        mounts.connect(mount, {}, workspace)
    except RunnerError as error:
        return str(error)


def task(workspace, mount, action, settings=None):
    trial = {"name": "trial-000", "job": JOB, "seed": 1, "ramp_seconds": 0, "pause_seconds": 0}
    trial |= {"timeout_seconds": 120, "start_at": None, "writes": ["fresh.*"]}
    order = {"study": workspace.study, "name": action, "action": action, "mounts": {"c": [mount]}}
    order |= {"settings": settings or {}, "preparations": [], "trials": [trial]}
    run_task(order, "c", workspace.work, threading.Event(), workspace.secrets)
    return json.loads((workspace.work / action / "report.json").read_text())


def block_and_removal(mount, settings, exported):
    with study() as workspace:
        ran = task(workspace, mount, "run", settings)
        folder = exported / f"flipbench-{workspace.study}"
        sizes = [path.stat().st_size for path in folder.glob("*/*")]
        holders = [str(path) for path in workspace.work.rglob("*") if path.is_file() and b"$HOME" in path.read_bytes()]
        removed = task(workspace, mount, "remove")
        left = [str(path) for path in (folder, points.point_of(workspace)) if path.exists()]
        return {"ran": ran, "sizes_on_server": sizes, "password_in": holders, "removed": removed, "left": left}


@case
def smb_protection():
    with study() as workspace:
        flips = [{"smb.signing": True}, {"smb.encryption": True}, {"smb.signing": False, "smb.encryption": False}]
        return [look(workspace, smb(), settings) | {"samba": servers.samba_view("bench")} for settings in flips]


@case
def smb_channels():
    on = {"smb.multichannel": True}
    with study() as workspace:
        flips = [on | {"smb.connections": 4}, on, on | {"smb.connections": 1}, {"smb.multichannel": False}]
        return [look(workspace, smb(), settings) for settings in flips]


@case
def smb_server_without_multichannel():
    with servers.samba_with("server multi channel support = no"), study() as workspace:
        seen = look(workspace, smb(), {"smb.multichannel": True, "smb.connections": 4})
        return seen | {"options": mount_table.mounted_on(points.point_of(workspace)).options}


@case
def smb_beside_a_signed_mount():
    with own_mount("cifs", f"//{ADDRESS}/bench", "username=root,sign"), study() as workspace:
        theirs = mounts.connect(
            {"kind": "directory", "path": "/mnt", "filesystems": ["cifs"]}, {}, workspace
        ).describe()
        return look(workspace, smb(), {"smb.signing": False}) | {"theirs": theirs}


@case
def smb_forced_by_the_server():
    with servers.samba_with("server signing = mandatory"), study() as workspace:
        signed = look(workspace, smb(), {"smb.signing": False})
    with study() as workspace:
        return [signed, look(workspace, smb(share="sealed"), {"smb.encryption": False})]


@case
def smb_failures():
    with study(password="stale") as workspace:
        refused = failure(workspace, smb())
        workspace.secrets[SECRET] = json.dumps({"username": "root", "password": PASSWORD, "server": ADDRESS})
        again = failure(workspace, smb())
    with study() as workspace:
        return {"refused": refused, "again": again, "no_share": failure(workspace, smb(share="nowhere"))}


@case
def smb_kerberos():
    mount = smb(servers.NAME) | {"secret": None}
    with study() as workspace:
        unjoined = failure(workspace, mount)
        servers.join_a_realm()
        return look(workspace, mount, {"smb.encryption": True}) | {"unjoined": unjoined}


@case
def smb_block():
    return block_and_removal(smb(share=servers.ODD_NAME), {"smb.encryption": True}, FILES / "smb")


@case
def nfs_flips():
    flips = [
        {"nfs.version": "4.1", "nfs.nconnect": 4},
        {"nfs.version": "4.1", "nfs.nconnect": 1, "nfs.rsize": 32768, "nfs.wsize": 16384},
        {"nfs.version": "4.2", "nfs.nconnect": 2},
        {"nfs.version": "4.0"},
        {"nfs.version": "3"},
    ]
    with study() as workspace:
        return [look(workspace, nfs(), settings) for settings in flips]


@case
def nfs_beside_another_mount():
    with own_mount("nfs", f"{ADDRESS}:/small", "vers=4.1,nconnect=2"), study() as workspace:
        seen = look(workspace, nfs(), {"nfs.version": "4.1", "nfs.nconnect": 8})
        return seen | {"other_version": look(workspace, nfs(), {"nfs.version": "4.2", "nfs.nconnect": 8})}


@case
def nfs_server_with_a_lower_limit():
    with study() as workspace:
        return look(workspace, nfs("/small"), {"nfs.rsize": 1048576})


@case
def nfs_failed_mount():
    with study() as workspace:
        report = task(workspace, nfs("/nowhere"), "run")
        return {
            "report": report,
            "written": os.listdir(points.point_of(workspace)),
            "results": os.listdir(workspace.work / "run"),
        }


@case
def nfs_block():
    return block_and_removal(nfs(), {"nfs.nconnect": 2}, FILES / "nfs")


@case
def disks():
    wanted = [disk("btrfs", 1), disk("xfs", 2, 3, raid=0), disk("ext4", 4, 5, raid=1), disk("default", 6, 7, 8, raid=5)]
    seen = []
    with study() as workspace:
        for mount in wanted:
            connection = mounts.connect(mount, {}, workspace)
            (connection.root / "kept").touch()
            device = Path("/sys/block", Path(os.path.realpath(mount_table.mounted_on(connection.root).source)).name)
            members = list(device.glob("slaves/*")) or [device]
            serials = sorted((member / "device/serial").read_text().strip() for member in members)
            state = {
                path.name: path.read_text().strip()
                for name in ("level", "sync_action")
                for path in device.glob(f"md/{name}")
            }
            seen.append({"mount": mount, "live": connection.describe(), "serials": serials, **state})
        # As after a reboot, the arrays must be put together again.
        assert mounts.disconnect_all(workspace) == []
        for mount, entry in zip(wanted, seen, strict=True):
            entry["kept"] = (mounts.connect(mount, {}, workspace).root / "kept").exists()
    with study() as workspace:
        refusals = [failure(workspace, disk("ext4", 9, used, raid=0)) for used in (1, 2)]
    # The kernel may keep the empty device of an array that has stopped.
    arrays = [str(path) for path in Path("/sys/block").glob("md*/slaves/*")]
    return {
        "seen": seen,
        "refusals": refusals,
        "arrays": arrays,
        "spare": volumes.contents(volumes.device_of(f"vol-{9:017x}")),
    }


@case
def tuning():
    """After `disks`, which expects to leave no array running."""
    with study() as workspace:
        return tuning_case.observe(workspace, nfs())


@case
def mount_options():
    targets = {
        "nfs": nfs(),
        "cifs": smb(),
        "ext4": disk("ext4", 10),
        "xfs": disk("xfs", 11),
        "btrfs": disk("btrfs", 12),
    }
    seen = {name: [] for name in targets}
    with study() as workspace:
        for name, values in option_cases.BY_FILESYSTEM.items():
            for value in ("defaults", *values):
                settings = {"mount.options": value}
                live = mounts.connect(targets[name], settings, workspace).describe()
                seen[name].append({"settings": settings, "live": live})
    return seen


@case
def smb_and_another_user():
    with study() as workspace:
        root = mounts.connect(smb(), {}, workspace).root
        return [subprocess.run(["ls", root], user=user, capture_output=True).returncode for user in ("root", "nobody")]


case(study_cases.smb_study)


@case
def addresses():
    return system.addresses()


def run(cases):
    """Runs the cases that are named on the command line, or all."""
    results = {}
    for name in sys.argv[1:] or cases:
        print(f"{time.monotonic():.0f} s: {name}", flush=True)
        try:
            results[name] = {"seen": cases[name]()}
        except Exception:
            results[name] = {"crash": traceback.format_exc()}
            print(results[name]["crash"], flush=True)
    print(f"{time.monotonic():.0f} s: done", sh("/boot/busybox", "dmesg")[-4000:])
    Path("/out/seen.json").write_text(json.dumps(results))


if __name__ == "__main__":
    servers.start()
    run(CASES)
