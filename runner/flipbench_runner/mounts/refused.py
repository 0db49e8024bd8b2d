"""Keeps a server's name from leading to a file system that the study was not allowed to use."""

from __future__ import annotations

import socket

from flipbench_runner import Json, RunnerError


def check_address(mount: Json) -> None:
    """Raises RunnerError if the mount's server resolves to one of its `refused_addresses`."""
    refused = mount.get("refused_addresses")
    if not refused:
        return
    server = mount["server"]
    try:
        addresses = socket.gethostbyname_ex(server)[2]
    except OSError as error:
        raise RunnerError(f"The client cannot resolve {server} ({error}). Correct target.server.") from None
    for address in addresses:
        if address in refused:
            raise RunnerError(
                f"{server} leads to {refused[address]}, so it was not mounted. It must be tagged flipbench=allowed. "
                f"Name it by its own kind, by its name at AWS, or as {address}."
            )
