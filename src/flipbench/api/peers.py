"""Whose program is at the other end of a loopback connection."""

import os
import socket
import subprocess
import sys
from pathlib import Path

_Address = tuple[str, int]
_MAPPED_TO_IPV6 = bytes(10) + b"\xff\xff"
# The kernel hands out its table in pieces, and can skip a row while other sockets come and go.
_READINGS = 3


def is_own(peer: _Address, server: _Address) -> bool:
    """Whether the peer runs as this user. On Linux root passes too. Windows is not asked, and all pass."""
    if sys.platform == "win32":
        return True
    return _in_proc(peer, server) if sys.platform == "linux" else _in_lsof(peer, server)


def _in_proc(peer: _Address, server: _Address) -> bool:
    for _ in range(_READINGS):
        # Some programs reach an IPv4 address from an IPv6 socket.
        for table, prefix in ((Path("/proc/net/tcp"), b""), (Path("/proc/net/tcp6"), _MAPPED_TO_IPV6)):
            ends = [_as_in_proc(prefix, end) for end in (peer, server)]
            for row in map(str.split, table.read_text().splitlines() if table.exists() else []):
                # A socket that has been closed has no inode, and may be shown as root's whoever opened it.
                if row[1:3] == ends and row[9] != "0":
                    return int(row[7]) in (os.geteuid(), 0)
    return False


def _as_in_proc(prefix: bytes, end: _Address) -> str:
    """Returns an address as /proc/net writes it: each four bytes as a number in the machine's own order."""
    packed = prefix + socket.inet_aton(end[0])
    words = (int.from_bytes(packed[start : start + 4], sys.byteorder) for start in range(0, len(packed), 4))
    return f"{''.join(f'{word:08X}' for word in words)}:{end[1]:04X}"


def _in_lsof(peer: _Address, server: _Address) -> bool:
    command = ["lsof", "-nP", "-Fn", "-a", "-u", str(os.geteuid()), f"-iTCP:{peer[1]}"]
    listed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return f"n{peer[0]}:{peer[1]}->{server[0]}:{server[1]}" in listed.splitlines()
