"""Reads the settings of a live SMB connection on Windows. A value that Windows does not show is None."""

from __future__ import annotations

import contextlib
import ipaddress
import os
import re
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from flipbench_runner import Json, RunnerError, files
from flipbench_runner.mounts import smb_cipher
from flipbench_runner.mounts.connection import Workspace
from flipbench_runner.windows import powershell
from flipbench_runner.windows.powershell import ScriptFailed


def describe(mount: Json, settings: Json, workspace: Workspace, server: str, root: Path) -> Json:
    # Left out, it is most likely on, and worth a short wait.
    multichannel = settings.get("smb.multichannel")
    channels = 0 if multichannel is False else settings.get("smb.connections", 2)
    request = {
        "server": server,
        "share": mount["share"],
        "channels": channels,
        "polls": 40 if multichannel else 4,
        "tickets": mount["secret"] is None,
    }
    try:
        with _trickle(files.study_folder(root, workspace.study)):
            live = powershell.call(workspace.work, "smb", "Read-Connection", request)
    except ScriptFailed as error:
        raise RunnerError(f"Windows did not describe its connection to {root} ({error}). Check the node.") from None
    if not live["connections"]:
        raise RunnerError(f"Windows has no connection to {root}. Check that it is up, and is not a DFS link.")
    # Each of the node's users has a row. Where they differ, nothing says which is the study's.
    agreed = {key: value for key, value in live["connections"][0].items() if _all_have(live["connections"], key, value)}
    offered = live["ciphers"].replace(",", " ").replace("_", "-").split()
    return {
        "filesystem": "cifs",
        "smb.signing": agreed.get("signed"),
        "smb.encryption": agreed.get("encrypted"),
        "smb.multichannel": live["channels"] > 1 or live["channels"] == channels == 1,
        "smb.connections": max(live["channels"], 1),
        "rss": _rss(live["rss"]),
        "dialect": agreed.get("dialect"),
        "authentication": _authentication(mount, live["tickets"] or ""),
        "cipher": smb_cipher.negotiated(agreed.get("dialect"), offered, mount["server"])
        if agreed.get("encrypted")
        else None,
    }


def _rss(cards: list[Json]) -> str:
    """Returns each network card's receive-side scaling, in words."""
    states = [f"on (queues: {card['queues']})" if card["enabled"] else "off" for card in cards]
    return ", ".join(sorted(states)) or "not offered"


def _all_have(rows: list[Json], key: str, value: object) -> bool:
    return all(row[key] == value for row in rows)


@contextlib.contextmanager
def _trickle(folder: Path) -> Iterator[None]:
    """Keeps a little I/O going while the block of code runs.

    Windows adds channels only once there is I/O, and lists a connection only while it is in use.
    """
    folder.mkdir(exist_ok=True)
    done = threading.Event()
    with tempfile.TemporaryFile(dir=folder, prefix="probe-", buffering=0) as probe:

        def write() -> None:
            # A connection that has gone shows in the reading.
            with contextlib.suppress(OSError):
                while not done.wait(0.05):
                    probe.seek(0)
                    probe.write(bytes(4096))
                    os.fsync(probe.fileno())

        writer = threading.Thread(target=write, daemon=True)
        writer.start()
        try:
            yield
        finally:
            done.set()
            writer.join()


def _authentication(mount: Json, tickets: str) -> str | None:
    """Returns `kerberos` or `ntlm`, or None if it cannot be told.

    A global mapping keeps its tickets in a logon session of its own, where they cannot be seen.
    """
    if re.search(rf"\bcifs/{re.escape(mount['server'])}[\s@]", tickets, re.IGNORECASE):
        return "kerberos"
    return "ntlm" if mount["secret"] is None or _is_address(mount["server"]) else None


def _is_address(server: str) -> bool:
    """Whether the server is named by IP address, for which Windows asks for no Kerberos ticket."""
    try:
        ipaddress.ip_address(server)
    except ValueError:
        return False
    return True
