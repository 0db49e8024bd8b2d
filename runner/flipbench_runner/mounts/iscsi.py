"""iSCSI sessions under the study's own initiator name. The node's name, files and other sessions stay as they are."""

from __future__ import annotations

import contextlib
import zlib
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import multipath, programs
from flipbench_runner.mounts.paths import DISKS, DiskPath, attribute, load_modules, require_id, wait_until

_PORT = 3260
_SESSIONS = Path("/sys/class/iscsi_session")
# How long I/O waits for a lost session before multipath takes another path.
_REPLACEMENT_SECONDS = 5
# open-iscsi lets a session have 32 requests under way, and the rest wait in the client. The server has its own limit.
_QUEUE = {"node.session.cmds_max": 512, "node.session.queue_depth": 256}
# The kernel calls every new path optimized until the server has answered its question.
_PATH_STATE_SECONDS = 2


def attach(mount: Json, settings: Json) -> Path:
    """Logs in, and returns the sysfs folder of the disk to use."""
    if not load_modules("iscsi_tcp", "sd_mod"):
        raise RunnerError("This client's kernel has no iscsi_tcp module. Use an image that has it.")
    sessions = settings.get("iscsi.sessions", 1)
    has_multipath = multipath.available()
    if has_multipath:
        portals = mount["portals"]
    elif sessions == 1:
        portals = mount["portals"][:1]
    else:
        raise RunnerError(
            "This client's kernel has no dm-multipath, so only one session would carry I/O. "
            "Use an image that has it, or remove iscsi.sessions."
        )
    wanted = len(portals) * sessions
    _log_in(mount, portals, sessions)
    if not wait_until(lambda: len(paths(mount)) >= wanted):
        raise RunnerError(
            f"Only {len(paths(mount))} of {wanted} iSCSI sessions to {mount['target']} showed a LUN. "
            "Check that the LUN is online and mapped, and that the server allows that many sessions."
        )
    for path in paths(mount):
        require_id(path.disk, mount["device_id"])
    if not has_multipath:
        return paths(mount)[0].disk
    if len(portals) > 1:
        _ask_for_path_states(mount)
    return multipath.join(_interface(mount), paths(mount))


def _ask_for_path_states(mount: Json) -> None:
    """Has the kernel ask the server which paths are optimized, and waits briefly for the answers.

    Linux 6.18 may never ask about the newest path by itself, which then passes for an optimized one.
    """
    for path in paths(mount):
        with contextlib.suppress(OSError):
            (path.disk / "device/rescan").write_text("1")

    def answered() -> bool:
        found = paths(mount)
        longer = {path.address for path in found if not path.optimized}
        return bool(longer) and not any(path.optimized for path in found if path.address in longer)

    wait_until(answered, _PATH_STATE_SECONDS)


def detach(mount: Json) -> None:
    """Logs out, and deletes the records that `attach` made. Raises ProgramFailed if a session stays."""
    multipath.remove(_interface(mount), [disk for session in _sessions(mount) for disk in _disks(session)])
    for session in _sessions(mount):
        programs.run("iscsiadm", "-m", "session", "-r", session.name.removeprefix("session"), "--logout")
    if not wait_until(lambda: not _sessions(mount), 30):
        raise programs.ProgramFailed("a session is still open")
    # Either record is missing if the login never got that far.
    with contextlib.suppress(programs.ProgramFailed):
        programs.run("iscsiadm", "-m", "node", "-T", mount["target"], "-I", _interface(mount), "-o", "delete")
    with contextlib.suppress(programs.ProgramFailed):
        programs.run("iscsiadm", "-m", "iface", "-I", _interface(mount), "-o", "delete")


def detach_command(mount: Json) -> str:
    """Returns what to type in order to do as `detach` does."""
    name = _interface(mount)
    return f"dmsetup remove {name}; iscsiadm -m node -T {mount['target']} -I {name} --logout"


def paths(mount: Json) -> list[DiskPath]:
    """Returns a path for each disk of each of the study's sessions that is logged in."""
    found = []
    for session in _sessions(mount):
        if attribute(session / "state") != "LOGGED_IN":
            continue
        number = session.name.removeprefix("session")
        address = attribute(_SESSIONS.parent / f"iscsi_connection/connection{number}:0/persistent_address")
        for disk in _disks(session):
            if Path("/dev", disk.name).exists():
                state = attribute(disk / "device/access_state")
                found.append(DiskPath(address, disk, optimized=state in ("", "active/optimized")))
    return found


def facts(mount: Json, live: list[DiskPath]) -> Json:
    """Returns the sessions to each address in use, and the queue of each session. Where they differ, the least."""
    multipath.require_no_failed_path(_interface(mount))
    addresses = [path.address for path in live]
    depths = [int(attribute(path.disk / "device/queue_depth") or 0) for path in live]
    return {
        "iscsi.sessions": min(map(addresses.count, addresses), default=0),
        "iscsi_queue_depth": min(depths, default=0),
    }


def _log_in(mount: Json, portals: list[str], sessions: int) -> None:
    """Records are made by hand: discovery would add some for every portal, which iscsid may then join unasked."""
    interface = ["iscsiadm", "-m", "iface", "-I", _interface(mount)]
    values = {"node.startup": "manual", "node.session.nr_sessions": sessions, **_QUEUE}
    if len(portals) > 1:
        values["node.session.timeo.replacement_timeout"] = _REPLACEMENT_SECONDS
    try:
        programs.run(*interface, "-o", "new")
        programs.run(*interface, "-o", "update", "-n", "iface.initiatorname", "-v", mount["initiator"])
        for portal in portals:
            node = ["iscsiadm", "-m", "node", "-T", mount["target"], "-p", f"{portal}:{_PORT}", "-I", _interface(mount)]
            programs.run(*node, "-o", "new")
            for name, value in values.items():
                programs.run(*node, "-o", "update", "-n", name, "-v", str(value))
            programs.run(*node, "--login")
    except programs.ProgramFailed as error:
        raise RunnerError(
            f"Could not log in to {mount['target']} at {', '.join(portals)} ({error}). "
            f"Check that port {_PORT} is open to the client, and that the server asks it for no CHAP secret."
        ) from None


def _interface(mount: Json) -> str:
    return f"flipbench-{zlib.crc32(mount['initiator'].encode()):08x}"


def _sessions(mount: Json) -> list[Path]:
    return [path for path in sorted(_SESSIONS.glob("*")) if attribute(path / "initiatorname") == mount["initiator"]]


def _disks(session: Path) -> list[Path]:
    return [DISKS / disk.name for disk in session.glob("device/target*/*/block/*")]
