"""SMB on Linux."""

from __future__ import annotations

import re
import socket
import time
from collections.abc import Collection
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts import kerberos, points, smb_cipher
from flipbench_runner.mounts.connection import Connection, Workspace
from flipbench_runner.mounts.login import Login, login_for, refuse
from flipbench_runner.mounts.mount_table import Mounted
from flipbench_runner.mounts.programs import ProgramFailed
from flipbench_runner.mounts.smb_sessions import Session, sessions_on

FILESYSTEMS = ("cifs", "smb3")
_PARAMETERS = Path("/sys/module/cifs/parameters")
_DEFAULT_CHANNELS = 2
_CHANNEL_WAIT_SECONDS = 3
# Access denied; an expired password; an account that is locked out.
_REFUSED = re.compile(r"mount error\((13|127|128)\)")


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    source = f"//{kerberos.server_name(mount, workspace)}/{mount['share']}"
    login = login_for(mount, workspace)
    if mount.get("kerberos_secret"):
        kerberos.log_in(mount, workspace)
    # mount.cifs hands these to the kernel in a list that commas divide.
    if "," in source or (login and "," in f"{login.username}{login.domain}"):
        raise RunnerError("Linux cannot mount with a comma in the share, user or domain name. Use another name.")
    channels: int = settings.get("smb.connections") or (_DEFAULT_CHANNELS if settings.get("smb.multichannel") else 1)
    options = {
        # Without it, a mount joins any session to the server that is already open, and keeps that one's signing.
        "nosharesock": True,
        # A referral would take the login, and the load, to another server.
        "nodfs": True,
        # Otherwise every user of the machine could read the share with the study's login.
        "dir_mode": "0700",
        **({"sec": "ntlmssp", "credentials": "/dev/stdin"} if login else _kerberos()),
        "sign": settings.get("smb.signing", False),
        "seal": settings.get("smb.encryption", False),
        **({"multichannel": True, "max_channels": channels} if channels > 1 else {}),
        **points.further_options(settings),
    }
    others = {session.connection_id for session in sessions_on(source)} - {None}
    try:
        points.mount(workspace, "cifs", source, options, stdin=_credentials(login) if login else "")
    except ProgramFailed as error:
        if login and _REFUSED.search(str(error)):
            raise refuse(mount, workspace) from None
        if login:
            remedy = (
                "Check the share's name, that the server offers what the smb.* settings ask, and that port 445 is open."
            )
        elif mount.get("kerberos_secret"):
            remedy = "Check that the server's name is the one in its SPN, and that the user may use the share."
        else:
            remedy = (
                "Check that the client is joined to the domain, and that the server's name is the one in its SPN. "
                "To log in with a password, give target.smb_secret."
            )
        raise RunnerError(f"Could not mount {source} ({error}). {remedy}") from None
    lone_channel = bool(settings.get("smb.multichannel")) and channels == 1
    connection = points.connection(workspace, FILESYSTEMS, lambda entry: facts(entry, others, lone_channel))
    # Newer kernels add channels after mount has returned.
    until = time.monotonic() + _CHANNEL_WAIT_SECONDS
    while connection.describe().get("smb.connections", channels) < channels and time.monotonic() < until:
        time.sleep(0.1)
    return connection


def facts(entry: Mounted, others: Collection[str | None] = (), lone_channel: bool = False) -> Json:
    """Returns what the mount's SMB session negotiated, or nothing if it cannot be told from the node's `others`.

    The mount's options cannot be used: they still say `multichannel` when the server gave no second channel.
    """
    sessions = [session for session in sessions_on(entry.source) if session.connection_id not in others]
    if len(sessions) != 1:
        return {}
    session = sessions[0]
    return {
        "smb.signing": session.signed,
        "smb.encryption": session.encrypted,
        "smb.multichannel": session.channels > 1 or (lone_channel and session.channels == 1),
        "smb.connections": session.channels,
        "dialect": session.dialect,
        "authentication": session.authentication,
        "cipher": _cipher(session, entry) if session.encrypted else None,
    }


def _cipher(session: Session, entry: Mounted) -> str | None:
    port = int(entry.options.get("port") or 0) or smb_cipher.PORT
    return session.cipher or smb_cipher.negotiated(session.dialect, _offered(), entry.options.get("addr"), port)


def _offered() -> list[str]:
    """Returns the ciphers that the kernel offers, in its order of preference."""

    def is_on(name: str) -> bool:
        return (_PARAMETERS / name).exists() and (_PARAMETERS / name).read_text().strip() == "Y"

    if is_on("require_gcm_256"):
        return ["AES-256-GCM"]
    if is_on("enable_gcm_256"):
        return ["AES-128-GCM", "AES-256-GCM", "AES-128-CCM"]
    return ["AES-128-GCM", "AES-128-CCM"]


def _kerberos() -> Json:
    """Returns the mount options for logging in with the node's own Kerberos identity.

    cifs.upcall takes root's ticket if there is one, and else this name's key from the node's keytab.
    """
    return {"sec": "krb5", "cruid": 0, "username": f"{socket.gethostname().partition('.')[0][:15].upper()}$"}


def _credentials(login: Login) -> str:
    domain = f"domain={login.domain}\n" if login.domain else ""
    return f"username={login.username}\npassword={login.password}\n{domain}"
