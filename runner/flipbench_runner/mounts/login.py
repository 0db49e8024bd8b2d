"""The SMB login in a secret. It goes only to the server that the secret names, and a refused one goes only once."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from flipbench_runner import Json, RunnerError
from flipbench_runner.mounts.connection import Workspace

_FORM = '{"username": …, "password": …, "server": …}, with "domain" if there is one'


@dataclass
class Login:
    username: str
    password: str = field(repr=False)
    domain: str | None = None


def login_for(mount: Json, workspace: Workspace) -> Login | None:
    """None where the mount has no secret, and so uses Kerberos. No message quotes any part of a secret."""
    name = mount["secret"]
    if name is None:
        return None
    if _refusal(mount, workspace).exists():
        raise _refused(mount)
    secret = _parse(name, workspace)
    if _host(secret["server"]) not in map(_host, mount["server_names"]):
        raise RunnerError(
            f"The secret {name} is for another server, so it was not sent. If it is meant for this one, "
            f"set its `server` to {' or '.join(mount['server_names']) or mount['server']}."
        )
    domain, _, username = secret["username"].rpartition("\\")
    return Login(username, secret["password"], secret.get("domain") or domain or None)


def refuse(mount: Json, workspace: Workspace) -> RunnerError:
    """Remembers that the server refused the login, since a few more tries would lock the account."""
    _refusal(mount, workspace).touch()
    return _refused(mount)


def _parse(name: str, workspace: Workspace) -> dict[str, str]:
    if name not in workspace.secrets:
        raise RunnerError(
            f"The secret {name} could not be read. Check that it exists in this region, that the client's role "
            "may read it, and that the client's subnet reaches Secrets Manager."
        )
    try:
        secret = json.loads(workspace.secrets[name])
    except (TypeError, ValueError):
        secret = None
    if not isinstance(secret, dict):
        raise RunnerError(f"The secret {name} is not a JSON object. Store it as {_FORM}.")
    fields = {}
    for key in ("username", "password", "server", *(["domain"] if secret.get("domain") else [])):
        value = secret.get(key)
        if not isinstance(value, str) or not value or any(character in value for character in "\r\n\0"):
            raise RunnerError(f"The secret {name} needs `{key}`, as text on one line. Store it as {_FORM}.")
        fields[key] = value
    return fields


def _host(name: str) -> str:
    return name.strip().lower().rstrip(".")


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
