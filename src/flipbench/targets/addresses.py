"""The guard on a server that a study names by address, which may be one of the account's EFS or FSx file systems."""

import re
from collections.abc import Callable, Iterable

from flipbench.aws.file_servers import AwsFileSystem
from flipbench.core.errors import FlipbenchError


def allowed_at(known: Iterable[AwsFileSystem], host: str) -> list[AwsFileSystem]:
    """Returns the file systems that answer at `host`. Raises FlipbenchError if one may not be put under load.

    Several VPCs may use one address, and any of them may be the one that the clients reach.
    """
    found = [each for each in known if each.answers_at(host)]
    for each in found:
        if not each.allowed:
            raise FlipbenchError(
                f"{host} is {each.id}, which is not tagged flipbench=allowed. "
                f"If it may be put under load, run: {each.tagging_command}"
            )
        if each.storage_type == "INTELLIGENT_TIERING":
            raise FlipbenchError(intelligent_tiering_refusal(each.id))
    return found


def intelligent_tiering_refusal(file_system_id: str) -> str:
    return (
        f"{file_system_id} uses Intelligent-Tiering, whose charges for requests flipbench cannot hold to "
        "stop.max_cost_usd. To measure it anyway, mount it on a machine of your own and use kind: directory."
    )


def refused_addresses(
    known: Iterable[AwsFileSystem], host: str, is_refused: Callable[[AwsFileSystem], bool]
) -> dict[str, str]:
    """Returns the IPv4 addresses that `host` must not lead to, each with its file system's id.

    A name that AWS did not give can be resolved only in the clients' network, so they make this check.
    """
    return {
        address: each.id
        for each in known
        if not each.answers_at(host) and (not each.allowed or is_refused(each))
        for address in each.subnets
        if re.fullmatch(r"[\d.]+", address)
    }
