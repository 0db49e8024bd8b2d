"""The admin secret: from Secrets Manager on AWS, and from a private file in local mode.

No message here quotes a secret's content, which is why pydantic does not read it.
"""

import base64
from dataclasses import dataclass, field

from flipbench.aws.sdk import error_code
from flipbench.core.errors import FlipbenchError
from flipbench.core.world import World
from flipbench.targets.secrets import SecretVersion, read_secret, runner_errors_for_user, unreadable
from flipbench.workflow.engines.local.secret_files import read_secret_file
from flipbench_runner.secret import normalize_host, parse_secret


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
        return _parse(name, f"the secret {name}", _from_secrets_manager(world, name))
    return fetch_local(name)


def fetch_local(name: str) -> Credentials:
    file = read_secret_file(name)
    return _parse(name, str(file.path), SecretVersion(file.version, file.content))


def _from_secrets_manager(world: World, name: str) -> SecretVersion:
    try:
        return read_secret(world.aws, name)
    except Exception as error:
        if error_code(error) == "AccessDeniedException":
            raise unreadable(name, error_code(error)) from None
        raise


def _parse(name: str, place: str, version: SecretVersion) -> Credentials:
    with runner_errors_for_user():
        keys = parse_secret(place.removeprefix("the secret "), version.content)
    port, ca = str(keys.get("port", 443)), keys.get("ca") or None
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise FlipbenchError(f"`port` in {place} is not a port. Write a number up to 65535, or remove it.")
    if not isinstance(ca, str | None):
        raise FlipbenchError(f"`ca` in {place} is not text. Store the certificate in PEM form.")
    login = f"{keys['username']}:{keys['password']}".encode(errors="replace")
    authorization = f"Basic {base64.b64encode(login).decode()}"
    return Credentials(name, version.id, place, normalize_host(keys["server"]), int(port), ca, authorization)
