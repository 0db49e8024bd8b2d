"""The one validator of secrets that hold a login. The runner, `doctor` and the ONTAP client all use it.

No message here quotes any part of a secret.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from flipbench_runner import Json, RunnerError

LOGIN_KEYS = ("username", "password", "server")


def how_to_store(required: Sequence[str] = LOGIN_KEYS) -> str:
    """Returns the sentence that shows what such a secret looks like."""
    example = json.dumps(dict.fromkeys(required, "…"), ensure_ascii=False)
    return f"Store JSON like {example}."


def parse_secret(
    name: str, content: str | bytes | None, required: Sequence[str] = LOGIN_KEYS, optional: Sequence[str] = ()
) -> Json:
    """Returns a secret's JSON object, once each required key, and each optional one that is set, is a line of text."""
    if isinstance(content, str):
        # Only in bytes does the json module accept a byte order mark.
        content = content.encode(errors="replace")
    try:
        secret = json.loads(content or b"")
    except ValueError:
        secret = None
    if not isinstance(secret, dict):
        raise RunnerError(f"The secret {name} is not a JSON object. {how_to_store(required)}")
    for key in (*required, *(key for key in optional if secret.get(key))):
        value = secret.get(key)
        if not isinstance(value, str) or not value or any(character in value for character in "\r\n\0"):
            raise RunnerError(f"The secret {name} needs `{key}`, as text on one line. {how_to_store(required)}")
    return secret


def check_server(name: str, secret: Json, servers: Sequence[str]) -> None:
    """Raises RunnerError unless the secret's `server` is one of these names of the server."""
    if normalize_host(secret["server"]) not in map(normalize_host, servers):
        raise RunnerError(
            f"The secret {name} is for another server, so it was not sent. If it is meant for this one, "
            f"set its `server` to {' or '.join(servers) or 'the name that the study uses'}."
        )


def normalize_host(name: str) -> str:
    """Returns a host name in its one spelling."""
    return name.strip().lower().rstrip(".")
