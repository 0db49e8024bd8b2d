"""The mounts of a server that this Linux machine has apart from any study's."""

from __future__ import annotations

import socket

from flipbench_runner.mounts import mount_table, nfs, points, smb
from flipbench_runner.mounts.mount_table import Mounted

_FILESYSTEMS = {"nfs": nfs.FILESYSTEMS, "smb": smb.FILESYSTEMS}


def mounts_over(protocol: str) -> list[Mounted]:
    """Returns those of any server, over `nfs` or `smb`."""
    entries = (entry for entry in mount_table.mounted() if entry.filesystem in _FILESYSTEMS[protocol])
    return [entry for entry in entries if not points.belongs_to_a_study(entry.point)]


def mounts_of(server: str, protocol: str) -> list[Mounted]:
    """Returns those that reach one of the addresses that the server's name has."""
    others = mounts_over(protocol)
    addresses = addresses_of(server) if others else set()
    return [entry for entry in others if entry.options.get("addr") in addresses]


def addresses_of(server: str) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(server, None)}
    except (OSError, UnicodeError):
        # Mounting it will fail, and say why.
        return set()
