"""SMB on Windows: a new connection for each block, proved from the connection itself.

Most client settings are the whole node's. Their originals, and each mapping, are written down before they change.
"""

from __future__ import annotations

from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts.connection import Connection, Workspace
from flipbench_runner.mounts.login import Login, login_for, refuse, refuse_kerberos
from flipbench_runner.windows import journal, kerberos, powershell, smb_proof
from flipbench_runner.windows.powershell import ScriptFailed

_SIGNING = "RequireSecuritySignature"
_CONFIGURATION = {
    "smb.signing": _SIGNING,
    "smb.multichannel": "EnableMultiChannel",
    "smb.connections": "ConnectionCountPerRssNetworkInterface",
}
# A wrong password (two codes), and an account that is restricted, expired, disabled or locked.
_REFUSED_LOGIN = {86, 1326, 1327, 1330, 1331, 1793, 1907, 1909}
_REMEDIES = {
    5: "Check that the user may use the share, and that the server offers what the smb.* settings ask.",
    53: "Check the server's name, and that port 445 is open to the client.",
    67: "Check the share's name.",
    1219: "The node already uses this server as another user. End that connection, or use another node.",
}
_KERBEROS_REMEDY = (
    "Check that the server's name is the one in its SPN, and that the `kdc` is a domain controller "
    "with ports 53, 88 and 389 open to the client."
)
_USUAL_REMEDY = "Check the share's name, that the server offers what the smb.* settings ask, and that port 445 is open."


def connect(mount: Json, settings: Json, workspace: Workspace) -> Connection:
    with_kerberos = bool(mount.get("kerberos_secret"))
    if with_kerberos:
        login: Login | None = kerberos.enter_realm(mount, workspace)
    else:
        kerberos.leave_realm(workspace)
        login = login_for(mount, workspace)
    server = _unc_host(mount.get("kerberos_name") or mount["server"])
    path = f"\\\\{server}\\{mount['share']}"
    changes = {name: settings[setting] for setting, name in _CONFIGURATION.items() if setting in settings}
    try:
        record = _record(workspace, path, changes, login)
        if mount.get("keep_signing") and settings.get("smb.signing") is False and record["originals"][_SIGNING]:
            raise RunnerError(
                "This node requires SMB signing, and smb.signing: false would turn that off for all its connections. "
                "Use launched clients, or set target.accept_weaker_security: true."
            )
        request = {
            "server": server,
            "path": path,
            "own_paths": record["paths"],
            # A setting that this arm leaves out has its original value.
            "configuration": {**record["originals"], **changes},
            "sign": settings.get("smb.signing", False),
            "encrypt": settings.get("smb.encryption", False),
            "username": login and _qualified(login),
            # Files that the study has left there can be removed over any connection.
            "may_join": path in record["used"],
        }
        reply = powershell.call(workspace.work, "smb", "Connect-Share", request, login.password if login else "")
    except ScriptFailed as error:
        if login and error.code in _REFUSED_LOGIN:
            raise (refuse_kerberos if with_kerberos else refuse)(mount, workspace) from None
        remedy = _REMEDIES.get(error.code, _KERBEROS_REMEDY if with_kerberos else _USUAL_REMEDY)
        raise RunnerError(f"Could not map {path} ({error}). {remedy}") from None
    in_use = RunnerError(
        f"Something else on this node keeps its connection to {server} open ({', '.join(reply['open_shares'])}), "
        "so no changed setting would take effect. Close it, or use another node."
    )
    if not reply["connected"]:
        raise in_use
    if path not in record["used"]:
        journal.write(workspace, "smb", {**record, "used": [*record["used"], path]})

    def describe() -> Json:
        if reply["open_shares"]:
            raise in_use
        facts = smb_proof.describe(mount, settings, workspace, server, Path(path))
        # NTLM is forbidden meanwhile, so the mapping has no other way in.
        return {**facts, "authentication": "kerberos"} if with_kerberos else facts

    return Connection(Path(path), describe)


def disconnect(workspace: Workspace) -> list[str]:
    record = journal.read(workspace, "smb")
    if not record:
        return []
    request = {"own_paths": record["paths"], "configuration": record["originals"]}
    try:
        node = powershell.call(workspace.work, "smb", "Restore-Node", request)
    except ScriptFailed as error:
        node = {"configuration": {}, "mapped": record["paths"], "problems": [str(error)]}
    left = [
        f"{name} is not back. On the node, run: Set-SmbClientConfiguration -{name} {_literal(value)} -Force."
        for name, value in record["originals"].items()
        if node["configuration"].get(name) != value
    ] + [
        f"{path} may still be mapped. Remove it with Remove-SmbGlobalMapping, or restart the node."
        for path in record["paths"]
        if path.lower() in map(str.lower, node["mapped"])
    ]
    return [*(f"Windows said: {said.strip().rstrip('.')}." for said in node["problems"]), *left] if left else []


def _record(workspace: Workspace, path: str, changes: Json, login: Login | None) -> Json:
    """Records the node's original SMB settings in the journal, and returns the record.

    An original is read only once, since a later reading could be of a value that this study set.
    """
    record = journal.read(workspace, "smb") or {"paths": [], "used": [], "originals": {}}
    if path in record["paths"] and changes.keys() <= record["originals"].keys():
        return record
    node = powershell.call(workspace.work, "smb", "Read-Node", {})
    if path not in record["paths"]:
        if login is None and not node["joined"]:
            raise RunnerError("This node is in no domain, so it has no Kerberos identity. Give the target a secret.")
        if path.lower() in {mapped.lower() for mapped in node["mapped"]} - {own.lower() for own in record["paths"]}:
            raise RunnerError(f"This node has its own mapping of {path}. Remove it, or use another node.")
        record["paths"].append(path)
    record["originals"] = {**{name: node["configuration"][name] for name in changes}, **record["originals"]}
    journal.write(workspace, "smb", record)
    return record


def _qualified(login: Login) -> str:
    """Returns the user name with its domain. Under SYSTEM, a bare user name fails with error 1312."""
    return login.username if "@" in login.username else f"{login.domain or 'WORKGROUP'}\\{login.username}"


def _unc_host(server: str) -> str:
    """Returns a server's name for a UNC path, which cannot hold the colons of an IPv6 address."""
    return f"{server.replace(':', '-')}.ipv6-literal.net" if ":" in server else server


def _literal(value: object) -> str:
    return f"${str(value).lower()}" if isinstance(value, bool) else str(value)
