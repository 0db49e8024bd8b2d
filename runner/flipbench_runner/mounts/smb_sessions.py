"""The kernel's live SMB sessions, from /proc/fs/cifs/DebugData."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

DEBUG_DATA = Path("/proc/fs/cifs/DebugData")
_DIALECTS = {"0x202": "2.0.2", "0x210": "2.1", "0x300": "3.0", "0x302": "3.0.2", "0x311": "3.1.1"}
_AUTHENTICATIONS = {"RawNTLMSSP": "ntlm", "NTLMv2": "ntlm", "Kerberos": "kerberos", "IAKerb": "kerberos"}


@dataclass
class Session:
    """One session's use of one share."""

    # The kernel never gives two TCP connections the same id. Old kernels do not show it.
    connection_id: str | None
    dialect: str | None
    authentication: str | None
    signed: bool
    encrypted: bool
    # Kernel 6.1 does not show it.
    cipher: str | None
    channels: int


def sessions_on(source: str) -> list[Session]:
    """Returns the kernel's SMB sessions that use a share. `source` is a mount's //server/share."""
    text = DEBUG_DATA.read_text(errors="replace") if DEBUG_DATA.exists() else ""
    unc = re.escape("\\\\" + "\\".join(re.split(r"[/\\]", source)[2:4]))
    found = []
    for server in re.split(r"\n(?=\d+\) )", text)[1:]:
        connection, *sessions = re.split(r"\n\t\d+\) (?=Address: |Name: )", server)
        for session in sessions:
            login, _, shares = session.partition("\n\tShares:")
            if share := re.search(rf"\) {unc} Mounts: .*\n(.*)", shares, re.IGNORECASE):
                found.append(_session(connection, login, share[1]))
    return found


def _session(connection: str, login: str, share: str) -> Session:
    primary, *extra = re.split(r"\n\t+Channel: ", login)
    encrypted = bool(re.search(r" [Ee]ncrypted", share))
    guest = re.search(r"Session Status: \d+ (Guest|Anonymous)", primary)
    return Session(
        connection_id=_first(r"ConnectionId: (\w+)", connection),
        dialect=_DIALECTS.get(_first(r"Dialect (\w+)", connection) or ""),
        authentication="guest" if guest else _AUTHENTICATIONS.get(_first(r"Security type: (\w+)", primary) or ""),
        signed=bool(re.search(r"(Dialect|SessionId:) .* signed", connection + "\n" + primary)),
        encrypted=encrypted,
        cipher=_cipher(connection + primary) if encrypted else None,
        channels=sum(not re.search("DISCONNECTED|DISABLED|RECONNECTING", channel) for channel in (primary, *extra)),
    )


def _cipher(text: str) -> str | None:
    named = re.search(r"Negotiated cipher \(AES(\d+)-(\w+)\)", text)
    return f"AES-{named[1]}-{named[2]}" if named else None


def _first(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text)
    return match[1] if match else None
