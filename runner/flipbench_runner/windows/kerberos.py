"""Kerberos for a Windows client that is in no domain.

Given `user@domain`, Windows gets and renews tickets itself, and they end with the mapping's logon session.
"""

from __future__ import annotations

import socket

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts.connection import Workspace
from flipbench_runner.mounts.login import Login, kerberos_login_for
from flipbench_runner.windows import journal, powershell
from flipbench_runner.windows.powershell import ScriptFailed


def enter_realm(mount: Json, workspace: Workspace) -> Login:
    """Points the client at the domain's controller, forbids NTLM, and returns the login to map with."""
    login = kerberos_login_for(mount, workspace)
    domain = login.realm.lower()
    try:
        controller = socket.gethostbyname(login.kdc)
    except OSError:
        message = f"The client cannot resolve the `kdc` in {mount['kerberos_secret']}. Write its IP address there."
        raise RunnerError(message) from None
    try:
        if not journal.read(workspace, "kerberos"):
            original = powershell.call(workspace.work, "kerberos", "Read-NtlmPolicy", {}).get("value")
            # PowerShell 5.1 writes a missing value as an empty object.
            journal.write(workspace, "kerberos", {"ntlm_policy": original if isinstance(original, int) else None})
        request = {"comment": _comment(workspace), "namespaces": [domain, f".{domain}"], "controller": controller}
        powershell.call(workspace.work, "kerberos", "Enter-Realm", request)
    except ScriptFailed as error:
        raise RunnerError(f"Could not set the client up for Kerberos ({error}). Check the client's image.") from None
    return Login(f"{login.username}@{domain}", login.password)


def leave_realm(workspace: Workspace) -> None:
    """Undoes `enter_realm`, if that was called, so that an arm with another login may use NTLM."""
    record = journal.read(workspace, "kerberos")
    if not record:
        return
    try:
        powershell.call(workspace.work, "kerberos", "Exit-Realm", {**record, "comment": _comment(workspace)})
    except ScriptFailed as error:
        raise RunnerError(
            f"The DNS rule and the ban on NTLM could not be lifted ({error}). Use Remove-DnsClientNrptRule, and "
            "reset the policy 'Restrict NTLM: Outgoing NTLM traffic to remote servers'."
        ) from None
    journal.write(workspace, "kerberos", {})


def _comment(workspace: Workspace) -> str:
    return f"flipbench {workspace.study}"
