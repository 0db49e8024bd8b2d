"""NFS, and EFS through its own mount helper."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import efs_tunnel, kerberos, mount_table, points
from flipbench_runner.mounts.connection import Connection, Workspace
from flipbench_runner.mounts.mount_table import Mounted
from flipbench_runner.mounts.programs import ProgramFailed

FILESYSTEMS = ("nfs", "nfs4")
_OPTIONS = {
    "nfs.version": "nfsvers",
    "nfs.nconnect": "nconnect",
    "nfs.rsize": "rsize",
    "nfs.wsize": "wsize",
    "nfs.actimeo": "actimeo",
    "nfs.sec": "sec",
}
# With a Kerberos login and no `nfs.sec`, the server picks one of these.
ANY_KERBEROS = "krb5:krb5i:krb5p"
# The four times that `actimeo` sets. The kernel lists only those that differ from these defaults.
_ATTRIBUTE_SECONDS = {"acregmin": 3, "acregmax": 60, "acdirmin": 30, "acdirmax": 60}
_MOUNT_STATISTICS = Path("/proc/self/mountstats")
_SERVERS = Path("/proc/fs/nfsfs/servers")
_PROCESSES = Path("/proc")


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    # mount.efs knows the version only as `nfsvers`, and mount.nfs refuses it twice.
    options = {"nfsvers" if name == "vers" else name: value for name, value in mount["options"].items()}
    options.update({option: settings[name] for name, option in _OPTIONS.items() if name in settings})
    if "nfs.cto" in settings:
        options["cto" if settings["nfs.cto"] else "nocto"] = True
    options.update(points.further_options(settings))
    if mount.get("kerberos_secret") and options.setdefault("sec", ANY_KERBEROS) != "sys":
        kerberos.log_in(mount, workspace)
        kerberos.serve_nfs(workspace)
    source = f"{mount['efs'] or kerberos.server_name(mount, workspace)}:{mount['export']}"
    if mount["efs"]:
        # The DNS name of a new mount target takes minutes to resolve.
        address = mount["server"] if re.fullmatch(r"[\d.]+", mount["server"]) else False
        options.update(tls=mount["tls"], mounttargetip=address)
    elif mount["tls"]:
        raise RunnerError("Only EFS can be mounted with TLS. Remove tls from the target.")
    else:
        # `retry` is in minutes. `nosharecache` keeps out what a node's own mount of the export has cached.
        # For locks, NFS 3 would start a daemon that outlives the study. NFS 4 ignores `nolock`.
        options = {"retry": 1, "nosharecache": True, "nolock": not _statd_is_running(), **options}
    before = _connections()
    try:
        points.mount(workspace, "efs" if mount["efs"] else "nfs", source, options)
    except ProgramFailed as error:
        raise RunnerError(f"Could not mount {source} ({error}). {_remedy(mount, options)}") from None
    after = _connections()
    shared = {"shares_connection": not after - before} if after else {}
    return points.connection(
        workspace, FILESYSTEMS, lambda entry: {**facts(entry), **shared, **_tls(entry, mount["tls"])}
    )


def require_server_locks(point: Path) -> None:
    """Raises RunnerError if the mount's locks stay on the client, where they would cost a command nothing."""
    entry = mount_table.mounted_on(point)
    if entry and "nolock" in entry.options:
        raise RunnerError(
            "rpc.statd is not running, so a command's locks would not reach the server over NFS 3. "
            "Run: systemctl start rpc-statd; or set nfs.version: 4.1."
        )


def _statd_is_running() -> bool:
    for process in _PROCESSES.glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "comm").read_bytes() == b"rpc.statd\n":
                return True
    return False


def _connections() -> Counter[tuple[str, ...]]:
    """Counts the kernel's connections to NFS servers, by version, address and port.

    All mounts of one server and version share one, with its nconnect and its session. So a mount that adds none has
    joined another's, even one in a container or under another address.
    """
    rows = _SERVERS.read_text(errors="replace").splitlines()[1:] if _SERVERS.exists() else []
    return Counter(tuple(row.split()[:3]) for row in rows)


def _remedy(mount: Json, options: Json) -> str:
    flavour = options.get("sec", "sys")
    if flavour == "sys":
        return (
            "Check the export's path, that its policy lets this client write as root with this NFS version, "
            "and that port 2049 is open to it."
        )
    ticket = "the secret's user is known to the server" if mount.get("kerberos_secret") else "rpc.gssd has a keytab"
    return f"Check that the export allows {flavour}, that the server's name is the one in its SPN, and that {ticket}."


def _tls(entry: Mounted, wanted: bool) -> Json:
    if efs_tunnel.has_tls(entry) != wanted:
        raise RunnerError(
            f"The mount of {entry.source} {'does not run' if wanted else 'runs'} through a TLS proxy, so fio would "
            "measure something else. Unmount the node's other mounts of it, and see /var/log/amazon/efs/mount.log."
        )
    return {"tls": wanted}


def facts(entry: Mounted) -> Json:
    """Returns the values in force, which may not be those asked for. The kernel leaves out an nconnect of 1."""
    options = entry.options
    sizes = {f"nfs.{name}": int(options[name]) for name in ("rsize", "wsize") if name in options}
    return {
        "nfs.version": options.get("vers"),
        "nfs.nconnect": int(options.get("nconnect", 1)),
        **sizes,
        "nfs.actimeo": _actimeo(options),
        "nfs.cto": "nocto" not in options,
        "pnfs_layouts": _layouts(entry),
        "nfs.sec": options.get("sec"),
        "authentication": options.get("sec"),
    }


def _actimeo(options: dict[str, str]) -> int | str:
    """Returns the one time for which attributes are cached, or all four where they differ."""
    seconds = [int(options.get(name, default)) for name, default in _ATTRIBUTE_SECONDS.items()]
    return seconds[0] if len(set(seconds)) == 1 else "/".join(map(str, seconds))


def _layouts(entry: Mounted) -> int | None:
    """Returns how many pNFS layouts this mount has asked for, or None if the kernel does not say."""
    if not _MOUNT_STATISTICS.exists():
        return None
    for section in reversed(_MOUNT_STATISTICS.read_text(errors="replace").split("\ndevice ")):
        if f" mounted on {entry.point} with fstype nfs" in section:
            asked = re.search(r"^\s*LAYOUTGET: (\d+)", section, re.MULTILINE)
            return int(asked[1]) if asked else 0
    return None
