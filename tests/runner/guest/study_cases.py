"""Inside the guest: whole studies with `clients: local`, by the `flipbench` command that the host has installed."""

import base64
import functools
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import servers
from servers import FILES, NAME, PASSWORD, sh

HOME = Path("/tmp/home")
NFS = {"kind": "nfs", "server": NAME, "export": "/bench"}
SMB = {"kind": "smb", "server": NAME, "share": "bench", "smb_secret": "flipbench/smb-user"}


@functools.cache
def installed():
    """Mounts the host's Python and checkout where the host has them, and stores the SMB login as the manual says."""
    host = json.loads(Path("/test/host.json").read_text())
    for tag, folder in host["folders"].items():
        Path(folder).mkdir(parents=True, exist_ok=True)
        sh("mount", "-t", "9p", "-o", "trans=virtio,version=9p2000.L,msize=512000,ro,cache=loose", tag, folder)
    (HOME / "secrets").mkdir(parents=True)
    (HOME / "secrets/smb-user.json").touch(0o600)
    (HOME / "secrets/smb-user.json").write_text(json.dumps({"username": "root", "password": PASSWORD, "server": NAME}))
    return host


def start(*arguments):
    host = installed()
    environment = {"PATH": os.environ["PATH"], "FLIPBENCH_HOME": str(HOME), "PYTHONPATH": host["blank_charts"]}
    command = [host["python"], "-m", "flipbench", *arguments]
    return subprocess.Popen(command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def start_study(name, target, settings, **options):
    study = {"name": name, "target": target, "clients": "local", "arms": [{"settings": settings}]}
    study |= {"workloads": [{"rw": "read", "bs": "64k", "size": "1m", **options}], "stop": {"rounds": 2}}
    Path(f"/tmp/{name}.json").write_text(json.dumps(study | {"trial": {"runtime": "200ms", "ramp": "0s"}}))
    return start("run", f"/tmp/{name}.json", "--out", f"/tmp/{name}")


def mounts():
    return [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines() if "flipbench-" in line]


def name_of(comm):
    try:
        return comm.read_text()
    except OSError:
        return ""


def ended(process):
    """Waits for a command, and returns what it said and the mounts, folders and `mount` programs that are left."""
    said = process.communicate()[0]
    left = [*Path("/run").glob("flipbench-2*"), *FILES.glob("*/flipbench-2*")]
    left += [path.parent for path in Path("/proc").glob("[0-9]*/comm") if "mount" in name_of(path)]
    return {"code": process.returncode, "said": said, "mounts": mounts(), "left": list(map(str, left))}


def whole_study(name, target, settings, port):
    process, connections = start_study(name, target, settings), set()
    while process.poll() is None:
        connections.add(servers.tcp_connections(port))
        time.sleep(0.3)
    bundle = Path("/tmp", name)
    files = [path for folder in (HOME, bundle) for path in folder.rglob("*") if path.is_file()]
    return ended(process) | {
        "connections": sorted(connections),
        "result": json.loads((bundle / "result.json").read_text()),
        "blocks": [json.loads(path.read_text()) for path in sorted(bundle.glob("summaries/*.json"))],
        "report": (bundle / "report.html").read_text(),
        "bundle": base64.b64encode(Path(shutil.make_archive(bundle, "zip", bundle)).read_bytes()).decode(),
        "password_in": [path.name for path in files if b"$HOME,," in path.read_bytes()],
    }


def smb_study():
    return whole_study("encryption", SMB, {"smb.encryption": [False, True]}, 445)
