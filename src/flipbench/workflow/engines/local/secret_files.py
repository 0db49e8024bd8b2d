"""Secrets on this machine: `flipbench/NAME` is the private file `secrets/NAME.json` in the home."""

import os
from pathlib import Path
from typing import NamedTuple

from flipbench.core.errors import FlipbenchError
from flipbench.workflow.engines.local.home import home_folder
from flipbench_runner.secret import how_to_store


class SecretFile(NamedTuple):
    path: Path
    version: str
    content: bytes


def read_secret_file(name: str) -> SecretFile:
    """Reads a secret. Raises FlipbenchError if its file is missing, or open to other users."""
    path = home_folder() / "secrets" / f"{name.removeprefix('flipbench/')}.json"
    try:
        with path.open("rb") as file:
            status, content = os.fstat(file.fileno()), file.read()
    except OSError as error:
        message = f"{path}: {error.strerror}. Local studies read the secret {name} there. {how_to_store()}"
        raise FlipbenchError(message) from None
    if os.name == "posix" and status.st_mode & 0o077:
        raise FlipbenchError(f"Others can read {path}. Run chmod 600 on it.")
    # Not a hash of the content, which would put a guessable trace of the password in the table.
    return SecretFile(path, f"{status.st_mtime_ns}-{status.st_size}", content)
