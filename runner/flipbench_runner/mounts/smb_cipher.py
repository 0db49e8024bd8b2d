"""The cipher of an encrypted SMB connection, where the client does not show it.

The server picks one from the client's list before any login. So it is offered the same list again, on a connection
that goes no further than NEGOTIATE (MS-SMB2 2.2.3).
"""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Sequence

PORT = 445
_IDS = {"AES-128-CCM": 1, "AES-128-GCM": 2, "AES-256-CCM": 3, "AES-256-GCM": 4}
_INTEGRITY, _ENCRYPTION = 1, 2
_DIALECT = 0x311
_HEADER_BYTES = 64
_TIMEOUT_SECONDS = 3
_MAX_REPLY_BYTES = 65536


def negotiated(dialect: str | None, offered: Sequence[str], server: str | None, port: int = PORT) -> str | None:
    """Returns the cipher that the server picks from `offered`, in the client's order of preference; or None
    if unknown.
    """
    if dialect and not dialect.startswith("3.1"):
        return "AES-128-CCM"
    if len(offered) == 1:
        return offered[0]
    if not (dialect and server and offered and all(name in _IDS for name in offered)):
        return None
    try:
        return _chosen(_exchange(server, port, _request(offered)))
    except (OSError, struct.error):
        return None


def _request(offered: Sequence[str]) -> bytes:
    header = struct.pack("<4sH8xH48x", b"\xfeSMB", _HEADER_BYTES, 1)
    # One dialect, signing enabled, able to encrypt; then two contexts, at the next multiple of 8.
    body = struct.pack("<3H2xI16sIH2xH2x", 36, 1, 1, 0x40, os.urandom(16), _HEADER_BYTES + 40, 2, _DIALECT)
    sha512 = struct.pack("<2H4x3H32s2x", _INTEGRITY, 38, 1, 32, 1, os.urandom(32))
    ids = [len(offered), *(_IDS[name] for name in offered)]
    return header + body + sha512 + struct.pack(f"<2H4x{len(ids)}H", _ENCRYPTION, 2 * len(ids), *ids)


def _exchange(server: str, port: int, request: bytes) -> bytes:
    with socket.create_connection((server, port), _TIMEOUT_SECONDS) as connection, connection.makefile("rb") as replies:
        connection.sendall(struct.pack(">I", len(request)) + request)
        (length,) = struct.unpack(">I", replies.read(4))
        return replies.read(min(length, _MAX_REPLY_BYTES))


def _chosen(reply: bytes) -> str | None:
    protocol, status, dialect, contexts, at = struct.unpack_from("<4s4xI52x4x2H52xI", reply)
    if (protocol, status, dialect) != (b"\xfeSMB", 0, _DIALECT):
        return None
    for _ in range(contexts):
        kind, length = struct.unpack_from("<2H", reply, at)
        if kind == _ENCRYPTION:
            (chosen,) = struct.unpack_from("<H", reply, at + 10)
            return next((name for name, number in _IDS.items() if number == chosen), None)
        at += 8 + length + -length % 8
    return None
