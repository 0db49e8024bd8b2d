"""The logins in secrets. Each goes only to the server that its secret names, and a refused one goes only once."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.kerberos_secret import KerberosLogin, parse_kerberos_secret
from flipbench_runner.mounts.connection import Workspace
from flipbench_runner.secret import check_server, parse_secret


@dataclass
class Login:
    username: str
    password: str = field(repr=False)
    domain: str | None = None


def login_for(mount: Json, workspace: Workspace) -> Login | None:
    """Returns the mount's login, or None where it has no secret and so uses Kerberos."""
    name = mount["secret"]
    if name is None:
        return None
    if _refusal(mount, workspace).exists():
        raise _refused(mount)
    secret = parse_secret(name, secret_text(name, workspace), optional=["domain"])
    check_server(name, secret, mount["server_names"])
    domain, _, username = secret["username"].rpartition("\\")
    return Login(username, secret["password"], secret.get("domain") or domain or None)


def refuse(mount: Json, workspace: Workspace) -> RunnerError:
    """Remembers that the server refused the login, since a few more tries would lock the account."""
    _refusal(mount, workspace).touch()
    return _refused(mount)


def kerberos_login_for(mount: Json, workspace: Workspace) -> KerberosLogin:
    """Returns the login in the mount's `kerberos_secret`, unless the KDC has refused it before."""
    name = mount["kerberos_secret"]
    if _kerberos_refusal(name, workspace).exists():
        raise _kerberos_refused(name)
    return parse_kerberos_secret(name, secret_text(name, workspace))


def refuse_kerberos(mount: Json, workspace: Workspace) -> RunnerError:
    """Remembers that the KDC refused the login, as `refuse` does for a server."""
    _kerberos_refusal(mount["kerberos_secret"], workspace).touch()
    return _kerberos_refused(mount["kerberos_secret"])


def secret_text(name: str, workspace: Workspace) -> str:
    """Returns the content of a secret that was fetched for this task."""
    if name not in workspace.secrets:
        raise RunnerError(
            f"The secret {name} could not be read. Check that it exists in this region, that the stack's `step` role "
            "may read it, and that the client's subnet reaches Secrets Manager."
        )
    return workspace.secrets[name]


def _refusal(mount: Json, workspace: Workspace) -> Path:
    return (
        workspace.work
        / f"refused-{hashlib.sha256(json.dumps([mount['secret'], mount['server']]).encode()).hexdigest()}"
    )


def _refused(mount: Json) -> RunnerError:
    return RunnerError(
        f"{mount['server']} refused the login in {mount['secret']}, which this study will not try again. "
        "Correct the secret, and check that its user may use the share."
    )


def _kerberos_refusal(name: str, workspace: Workspace) -> Path:
    return workspace.work / f"refused-{hashlib.sha256(name.encode()).hexdigest()}"


def _kerberos_refused(name: str) -> RunnerError:
    return RunnerError(
        f"The KDC refused the login in {name}, which this study will not try again. "
        "Correct the secret, and check that the account is not locked, disabled or expired."
    )
