"""Runs the runner with a folder in place of each kernel mount: `python folder_mounts.py runner.pyz ARGS...`.

Under $FLIPBENCH_TEST_STORAGE:
  nfs/SERVER/EXPORT, smb/SERVER/SHARE, disk/VOLUME+VOLUME, iscsi/ID, nvme/ID   the folders, with each name URL-quoted
  connections   gets a line of JSON for each connection: client, mount, settings, time
  live.json     if a test writes it, what connections report in place of the settings that they were given

Any other arguments go to Python itself, so this can stand on PATH as `python3`.
"""

import json
import os
import runpy
import sys
import time
from pathlib import Path
from urllib.parse import quote

_FILESYSTEMS = {"nfs": "nfs4", "smb": "cifs", "lustre": "lustre", "mountpoint": "fuse", "iscsi": "ext4", "nvme": "ext4"}


def folder_of(storage, mount):
    if mount["kind"] == "disk":
        return Path(storage, "disk", "+".join(mount["volume_ids"]))
    if mount["kind"] == "lustre":
        return Path(storage, "lustre", mount["server"], mount["name"])
    if mount["kind"] == "mountpoint":
        return Path(storage, "s3", mount["bucket"], mount["prefix"])
    if mount["kind"] in ("iscsi", "nvme"):
        return Path(storage, mount["kind"], mount["device_id"])
    return Path(storage, mount["kind"], mount["server"], quote(mount.get("export") or mount["share"], safe=""))


def launch(archive, *arguments):
    sys.path.insert(0, archive)
    from flipbench_runner import mounts, needs
    from flipbench_runner.mounts.login import kerberos_login_for, login_for

    storage = Path(os.environ["FLIPBENCH_TEST_STORAGE"])
    real_connect = mounts.connect

    def connect(mount, settings, site):
        if mount["kind"] == "directory":
            return real_connect(mount, settings, site)
        if mount["kind"] == "smb":
            login_for(mount, site)
        if mount.get("kerberos_secret"):
            kerberos_login_for(mount, site)
        root = folder_of(storage, mount)
        root.mkdir(parents=True, exist_ok=True)
        with open(storage / "connections", "a") as log:
            log.write(json.dumps({"client": arguments[1], "mount": mount, "settings": settings, "time": time.time()}))
            log.write("\n")
        filesystem = _FILESYSTEMS.get(mount["kind"]) or mounts.disk.filesystem_of(mount)
        live = storage / "live.json"
        return mounts.Connection(
            root,
            lambda: {"filesystem": filesystem, **settings, **(json.loads(live.read_text()) if live.exists() else {})},
        )

    mounts.connect = connect
    needs.mount_programs = lambda mount: {}
    sys.argv = [archive, *arguments]
    runpy.run_path(archive, run_name="__main__")


if __name__ == "__main__":
    if not sys.argv[1].endswith(".pyz"):
        os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
    launch(*sys.argv[1:])
