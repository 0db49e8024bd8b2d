"""The room that a study's files take up, as a target describes it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flipbench.core.models import Value


class StudyFiles(NamedTuple):
    """What a study puts on one target."""

    # The most at one time, over all clients; and the part of that which trials write again and again.
    total_bytes: int
    overwritten_bytes: int
    # How many clients there are, and the most that one of them takes.
    clients: int
    client_bytes: int
    # The longest that the study may last.
    seconds: float
    # Of each arm that uses the target.
    settings: Sequence[Mapping[str, Value]]


class Space(NamedTuple):
    """Something that can fill up, such as a volume or a file system's SSD tier. Targets may share one, by its name."""

    # In words that can stand in a sentence.
    name: str
    size_bytes: int
    # None where it is not known.
    used_bytes: int | None
    # What the study's files need of it, and what its snapshots could keep besides.
    file_bytes: int
    snapshot_bytes: int
    # What to do when they do not fit.
    remedy: str
    # Whether it holds other people's data. If not, the files only have to fit, and each target has its own.
    shared: bool = True
    # The target's `accept_full_ssd`.
    accepted: bool = False
    # Whether its size is only a guess, which gives a warning and no refusal.
    provisional: bool = False
    # The volume that the files are in, and how much of `used_bytes` it has gained since the study began.
    volume: str = ""
    written_bytes: int = 0
    # For an SSD tier: its server, and which of that server's aggregates it is, if that is known.
    server: str = ""
    aggregates: frozenset[str] = frozenset()
    # How to have fewer snapshots counted, as a clause.
    fewer_snapshots: str = "run it between daily backups"
