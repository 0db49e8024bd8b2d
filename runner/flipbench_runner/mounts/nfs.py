"""NFS, and EFS through its own mount helper."""

from __future__ import annotations

import re

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import efs_tunnel, points
from flipbench_runner.mounts.connection import Connection, Workspace
from flipbench_runner.mounts.mount_table import Mounted
from flipbench_runner.mounts.programs import ProgramFailed

FILESYSTEMS = ("nfs", "nfs4")
_OPTIONS = {"nfs.version": "nfsvers", "nfs.nconnect": "nconnect", "nfs.rsize": "rsize", "nfs.wsize": "wsize"}


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    # mount.efs knows the version only as `nfsvers`, and mount.nfs refuses it twice.
    options = {"nfsvers" if name == "vers" else name: value for name, value in mount["options"].items()}
    options.update({option: settings[name] for name, option in _OPTIONS.items() if name in settings})
    source = f"{mount['efs'] or mount['server']}:{mount['export']}"
    if mount["efs"]:
        # The DNS name of a new mount target takes minutes to resolve.
        address = mount["server"] if re.fullmatch(r"[\d.]+", mount["server"]) else False
        options.update(tls=mount["tls"], mounttargetip=address)
    elif mount["tls"]:
        raise RunnerError("Only EFS can be mounted with TLS. Remove tls from the target.")
    else:
        # `retry` is in minutes. `nosharecache` keeps out what a node's own mount of the export has cached.
        # fio takes no locks, and NFS 3 would start a daemon for them that outlives the study.
        options = {"retry": 1, "nosharecache": True, "nolock": True, **options}
    try:
        points.mount(workspace, "efs" if mount["efs"] else "nfs", source, options)
    except ProgramFailed as error:
        raise RunnerError(
            f"Could not mount {source} ({error}). Check the export's path, that its policy lets this client write "
            "as root with this NFS version, and that port 2049 is open to it."
        ) from None
    return points.connection(workspace, FILESYSTEMS, lambda entry: {**facts(entry), **_tls(entry, mount["tls"])})


def _tls(entry: Mounted, wanted: bool) -> Json:
    if efs_tunnel.has_tls(entry) != wanted:
        raise RunnerError(
            f"The mount of {entry.source} {'does not run' if wanted else 'runs'} through a TLS proxy, so fio would "
            "measure something else. Unmount the node's other mounts of it, and see /var/log/amazon/efs/mount.log."
        )
    return {"tls": wanted}


def facts(entry: Mounted) -> Json:
    """The kernel lists the values in force, not those asked for, and leaves out an nconnect of 1."""
    options = entry.options
    sizes = {f"nfs.{name}": int(options[name]) for name in ("rsize", "wsize") if name in options}
    return {
        "nfs.version": options.get("vers"),
        "nfs.nconnect": int(options.get("nconnect", 1)),
        **sizes,
        "authentication": options.get("sec"),
    }
