"""For `doctor`: whether the SMB login is stored as clients expect it."""

import json
from collections.abc import Sequence

from flipbench.aws import sdk
from flipbench.core.errors import FlipbenchError


def check_smb_secret(name: str, servers: Sequence[str]) -> str:
    form = 'Store JSON like {"username": "…", "password": "…", "server": "…"}.'
    try:
        keys = json.loads(sdk.client("secretsmanager").get_secret_value(SecretId=name).get("SecretString", ""))
    except ValueError:
        keys = None
    except Exception as error:
        if sdk.error_code(error) not in ("ResourceNotFoundException", "InvalidRequestException"):
            raise
        raise FlipbenchError(f"There is no secret {name} in this region. Create it. {form}") from None
    for key in ("username", "password", "server"):
        if not (isinstance(keys, dict) and isinstance(keys.get(key), str) and keys[key]):
            raise FlipbenchError(f"There is no text under `{key}` in the secret {name}. {form}")
    if keys["server"].strip().lower().rstrip(".") not in servers:
        raise FlipbenchError(f"The secret {name} is for another server. Set its `server` to {servers[0]}.")
    return f"{name} names this server. Only a client can try its password."
