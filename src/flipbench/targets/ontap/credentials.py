"""The admin secret: from Secrets Manager on AWS, and from a private file in local mode.

No message here quotes a secret's content, which is why pydantic does not read it.
"""

import base64
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from flipbench.aws.sdk import error_code
from flipbench.core.errors import FlipbenchError
from flipbench.core.world import World
from flipbench.workflow.engines.local.home import home_folder

_FORM = 'Store JSON like {"username": "…", "password": "…", "server": "…"}.'


@dataclass(frozen=True)
class Credentials:
    name: str
    version: str
    # Where it is kept, in words.
    place: str
    server: str
    port: int
    ca: str | None = field(repr=False)
    authorization: str = field(repr=False)


def fetch(world: World, name: str) -> Credentials:
    if world.stack:
        return _parse(name, f"the secret {name}", *_from_secrets_manager(world, name))
    return fetch_local(name)


def fetch_local(name: str) -> Credentials:
    path = home_folder() / "secrets" / f"{name.removeprefix('flipbench/')}.json"
    return _parse(name, str(path), *_from_file(path))


def _from_secrets_manager(world: World, name: str) -> tuple[str, str | bytes]:
    try:
        secret = world.aws("secretsmanager").get_secret_value(SecretId=name)
    except Exception as error:
        code = error_code(error)
        if code in ("ResourceNotFoundException", "InvalidRequestException"):
            raise FlipbenchError(f"There is no secret {name} in this region. Create it. {_FORM}") from None
        if code in ("AccessDeniedException", "DecryptionFailure"):
            message = f"The secret {name} may not be read ({code}). Let the stack's roles use it and its KMS key."
            raise FlipbenchError(message) from None
        raise
    return secret["VersionId"], secret.get("SecretString", "")


def _from_file(path: Path) -> tuple[str, str | bytes]:
    try:
        with path.open("rb") as file:
            status, content = os.fstat(file.fileno()), file.read()
    except OSError as error:
        raise FlipbenchError(f"{path}: {error.strerror}. Local studies read admin_secret there. {_FORM}") from None
    if os.name == "posix" and status.st_mode & 0o077:
        raise FlipbenchError(f"Others can read {path}. Run chmod 600 on it.")
    # Not a hash of the content, which would put a guessable trace of the password in the table.
    return f"{status.st_mtime_ns}-{status.st_size}", content


def _parse(name: str, place: str, version: str, content: str | bytes) -> Credentials:
    try:
        keys = json.loads(content)
    except ValueError:
        keys = None
    if not isinstance(keys, dict):
        raise FlipbenchError(f"The content of {place} is not a JSON object. {_FORM}")
    for key in ("username", "password", "server"):
        if not isinstance(keys.get(key), str) or not keys[key]:
            raise FlipbenchError(f"There is no text under `{key}` in {place}. {_FORM}")
    port, ca = str(keys.get("port", 443)), keys.get("ca") or None
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise FlipbenchError(f"`port` in {place} is not a port. Write a number up to 65535, or remove it.")
    if not isinstance(ca, str | None):
        raise FlipbenchError(f"`ca` in {place} is not text. Store the certificate in PEM form.")
    login = f"{keys['username']}:{keys['password']}".encode(errors="replace")
    authorization = f"Basic {base64.b64encode(login).decode()}"
    return Credentials(name, version, place, keys["server"].strip().lower(), int(port), ca, authorization)
