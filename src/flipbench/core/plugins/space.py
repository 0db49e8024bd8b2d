"""The room that a study's files take up, as a target describes it."""

from typing import NamedTuple


class Space(NamedTuple):
    """Something that can fill up, such as a volume or a file system's SSD tier."""

    # In words that can stand in a sentence.
    name: str
    size_bytes: int
    # None where it is not known.
    used_bytes: int | None
    # What to do when the files do not fit.
    remedy: str
    # Whether targets that give the same name mean the same space.
    shared: bool = False
    # How full it may get without a warning.
    advised_share: float = 1
    # Whether the files only pass through it, on their way to another tier.
    drains: bool = False
