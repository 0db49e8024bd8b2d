"""What a target needs in order to check itself for `flipbench doctor`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import NamedTuple

from flipbench.core.models import Value


class CannotCheck(Exception):
    """Raised when a check cannot be made from this machine. The message says what to look at instead."""


class NetworkLocation(NamedTuple):
    """One end of a connection. What is not in this account has only addresses."""

    addresses: IPv4Network
    groups: tuple[str, ...] = ()
    subnet: str = ""
    vpc: str = ""
    zone: str = ""
    has_public_address: bool = False


@dataclass(frozen=True)
class TargetCheckup:
    """The part of a checkup that one target takes."""

    # Records one check, and says whether it passed. The function returns what is right, or raises what is wrong.
    run: Callable[[str, Callable[[], str]], bool]
    # Raises FlipbenchError if the server lacks a setting of the study. Call it once logged in.
    check_settings: Callable[[], None]
    # Where the relay function sits.
    relay_subnets: list[str]
    relay_security_group: str
    # The settings of each arm that uses the target.
    arm_settings: Sequence[Mapping[str, Value]]
    # Given its name in words, its address and its TCP ports, has the clients' path to another server checked.
    clients_must_reach: Callable[[str, str, list[int]], None]
