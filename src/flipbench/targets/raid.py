"""The mdadm levels that a target of several disks can have."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from flipbench.core import units

# Each level, with the fewest disks that it can be made of.
MIN_DISKS = {0: 1, 1: 2, 5: 3, 6: 4, 10: 4}


def _parse_level(value: object) -> int:
    level = units.normalize(value).removeprefix("raid").strip()
    return int(units.parse_word(level, tuple(map(str, MIN_DISKS))))


RaidLevel = Annotated[Literal[0, 1, 5, 6, 10], BeforeValidator(_parse_level)]


def data_disks(level: int | None, disks: int) -> float:
    """Returns how many disks' worth of room an array has."""
    return {0: disks, 1: 1, 5: disks - 1, 6: disks - 2, 10: disks / 2}[level or 0]


def copies_written(level: int | None, disks: int) -> int | None:
    """Returns how many disks each write goes to, or None where parity makes that depend on the writes."""
    return {0: 1, 1: disks, 5: None, 6: None, 10: 2}[level or 0]
