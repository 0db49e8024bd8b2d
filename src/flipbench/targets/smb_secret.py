"""Whether the SMB login is stored as clients expect it."""

from collections.abc import Sequence

from flipbench.aws import sdk
from flipbench.targets.secrets import read_secret, runner_errors_for_user
from flipbench.workflow.engines.local.secret_files import read_secret_file
from flipbench_runner.secret import check_server, parse_secret


def check_smb_secret(name: str, servers: Sequence[str]) -> str:
    """Returns what `doctor` found in Secrets Manager. Raises FlipbenchError for a secret that a client would refuse."""
    _check(name, read_secret(sdk.client, name).content, servers)
    return f"{name} names this server. Only a client can try its password."


def check_smb_secret_file(name: str | None, server: str) -> None:
    """Raises FlipbenchError if a local study names a login that this machine would not send."""
    if name:
        file = read_secret_file(name)
        _check(str(file.path), file.content, [server])


def _check(place: str, content: str | bytes, servers: Sequence[str]) -> None:
    with runner_errors_for_user():
        check_server(place, parse_secret(place, content, optional=["domain"]), servers)
