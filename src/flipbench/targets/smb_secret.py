"""For `doctor`: whether the SMB login is stored as clients expect it."""

from collections.abc import Sequence

from flipbench.aws import sdk
from flipbench.targets.secrets import read_secret, runner_errors_for_user
from flipbench_runner.secret import check_server, parse_secret


def check_smb_secret(name: str, servers: Sequence[str]) -> str:
    """Returns what was found. Raises FlipbenchError for a secret that a client would refuse."""
    content = read_secret(sdk.client, name).content
    with runner_errors_for_user():
        check_server(name, parse_secret(name, content, optional=["domain"]), servers)
    return f"{name} names this server. Only a client can try its password."
