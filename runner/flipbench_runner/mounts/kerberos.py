"""A Kerberos ticket for a Linux client that is in no domain. Nothing is written to the directory.

The kernel's helpers read only the machine's own /etc/krb5.conf and /etc/hosts, so this is for clients that the study
launched. Both files are put back all the same.
"""

from __future__ import annotations

import contextlib
import re
import shutil
import socket
import threading
from datetime import datetime
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.kerberos_secret import KerberosLogin
from flipbench_runner.mounts import gssd, programs
from flipbench_runner.mounts.connection import Workspace
from flipbench_runner.mounts.login import kerberos_login_for, refuse_kerberos

_CONFIGURATION = Path("/etc/krb5.conf")
_HOSTS = Path("/etc/hosts")
# In memory, so that no ticket reaches a disk.
_TICKETS = Path("/run/flipbench-kerberos")
_CACHE_NAME = "krb5cc_0"
# What kinit says of a wrong password, and of an account that is unknown, locked, disabled or expired.
_REFUSED = re.compile("Password incorrect|Preauthentication failed|not found in Kerberos database|revoked|expired")
_RETRY_SECONDS = 30
# One event for each thread that is renewing a ticket. Setting it ends the thread.
_renewals: list[threading.Event] = []


def server_name(mount: Json, workspace: Workspace) -> str:
    """Returns the name to mount. The one in the server's SPN may be known only to the domain's DNS."""
    name, server = mount.get("kerberos_name"), str(mount["server"])
    if not name or name == server:
        return server
    try:
        address = socket.gethostbyname(server)
    except OSError:
        raise RunnerError(f"The client cannot resolve {server}. Check its DNS, or correct the target.") from None
    _replace(_HOSTS, f"{address} {name}\n{_original(_HOSTS, workspace)}", workspace)
    return str(name)


def log_in(mount: Json, workspace: Workspace) -> None:
    """Gets a new ticket, and keeps getting new ones for as long as this task runs."""
    _stop_renewing()
    login = kerberos_login_for(mount, workspace)
    _TICKETS.mkdir(mode=0o700, exist_ok=True)
    _replace(_CONFIGURATION, _configuration(login), workspace)
    lifetime_seconds = _get_ticket(login, mount, workspace)
    _renewals.append(threading.Event())
    arguments = (login, mount, workspace, lifetime_seconds, _renewals[-1])
    threading.Thread(target=_renew, args=arguments, daemon=True).start()


def serve_nfs(workspace: Workspace) -> None:
    """Lets NFS mounts use the ticket."""
    gssd.start(_TICKETS, workspace)


def log_out(workspace: Workspace) -> None:
    """Destroys the ticket, and puts the machine's files back. Unmounting may need the ticket, so that comes first."""
    _stop_renewing()
    gssd.stop(workspace)
    if _saved(_CONFIGURATION, workspace).exists():
        shutil.rmtree(_TICKETS, ignore_errors=True)
    for path in (_CONFIGURATION, _HOSTS):
        saved = _saved(path, workspace)
        if saved.exists():
            path.write_bytes(saved.read_bytes())
            saved.unlink()


def _get_ticket(login: KerberosLogin, mount: Json, workspace: Workspace) -> float:
    """Returns the seconds that the new ticket lasts."""
    cache = f"FILE:{_TICKETS / _CACHE_NAME}"
    try:
        programs.run("kinit", "-c", cache, "--", login.principal, stdin=f"{login.password}\n")
        listing = programs.run("klist", "-c", cache)
    except programs.ProgramFailed as error:
        if _REFUSED.search(str(error)):
            raise refuse_kerberos(mount, workspace) from None
        raise RunnerError(
            f"Could not get a Kerberos ticket with {mount['kerberos_secret']} ({error}). Check its `realm` and `kdc`, "
            f"that TCP port {login.kdc_port} of the KDC is open to the client, and that the KDC's clock is right."
        ) from None
    start, end = re.findall(r"\d\d/\d\d/\d\d \d\d:\d\d:\d\d", listing)[:2]
    return (datetime.strptime(end, "%x %X") - datetime.strptime(start, "%x %X")).total_seconds()


def _renew(
    login: KerberosLogin, mount: Json, workspace: Workspace, lifetime_seconds: float, stop: threading.Event
) -> None:
    """Logs in again at half of each ticket's life, which needs no renewable ticket and has no last renewal."""
    wait_seconds = lifetime_seconds / 2
    while not stop.wait(wait_seconds):
        wait_seconds = min(wait_seconds, _RETRY_SECONDS)
        # If it keeps failing, the ticket runs out, and fio's error fails the trial.
        with contextlib.suppress(RunnerError):
            # This raises once the KDC has refused the password.
            kerberos_login_for(mount, workspace)
            wait_seconds = _get_ticket(login, mount, workspace) / 2


def _stop_renewing() -> None:
    while _renewals:
        _renewals.pop().set()


def _configuration(login: KerberosLogin) -> str:
    """Returns the text of krb5.conf.

    Asks DNS nothing, since the client does not use the domain's, and uses only TCP, so that one port will do.
    """
    return f"""[libdefaults]
default_realm = {login.realm}
default_ccache_name = FILE:{_TICKETS / _CACHE_NAME}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
[realms]
{login.realm} = {{
  kdc = {login.kdc}:{login.kdc_port}
}}
"""


def _replace(path: Path, text: str, workspace: Workspace) -> None:
    _original(path, workspace)
    path.write_text(text, encoding="utf-8")


def _original(path: Path, workspace: Workspace) -> str:
    """Returns what the file held before the study, and saves that the first time."""
    saved = _saved(path, workspace)
    if not saved.exists():
        path.touch()
        shutil.copyfile(path, saved)
    return saved.read_text(encoding="utf-8")


def _saved(path: Path, workspace: Workspace) -> Path:
    return workspace.work / f"original-{path.name}"
