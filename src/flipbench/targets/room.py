"""The room for a study's files on a file server that others use too: its SSD, and an existing volume."""

import math
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from flipbench.core.formats.inventory import SpaceFacts, TargetFacts
from flipbench.core.models import Switch
from flipbench.core.plugins.space import Space, StudyFiles

AcceptFullSsd = Annotated[Switch, Field(description="Let the files take the SSD or the volume past 80%, up to 90%.")]
LESS_DATA = "Lower size, working_set, numjobs or the number of clients"


def snapshot_bytes(facts: TargetFacts, files: StudyFiles, schedules: Sequence[tuple[int, int]] = ()) -> int:
    """Returns the most that snapshots could keep: for each one taken during the study, a copy of all it overwrites."""
    start = facts.space.first_seen_at if facts.space else 0
    backups = sum(window.overlaps(start, start + files.seconds) for window in facts.windows if window.takes_snapshot)
    scheduled = sum(min(math.ceil(files.seconds / seconds), kept) for seconds, kept in schedules)
    # FSx keeps the last backup's snapshot until the next backup is done.
    return (scheduled + min(backups, 2)) * files.overwritten_bytes


def ssd_space(facts: TargetFacts, volume: str, file_bytes: int, kept_bytes: int, accepted: bool) -> Space:
    """Returns the SSD tier that holds a volume."""
    known = facts.space or SpaceFacts()
    # A cluster has many addresses, and its first lease names it whichever is used.
    server = facts.resources.get("file_system") or facts.leases[0].partition(":")[2]
    part = f" ({', '.join(known.aggregates)})" if known.aggregates else ""
    written_bytes = _growth(known.first_volume_used_bytes, known.volume_used_bytes)
    if known.volume_used_bytes is None:
        # Whose the new data is cannot be told, so it is taken for the study's.
        volume, written_bytes = "", _growth(known.first_ssd_used_bytes, known.ssd_used_bytes)
    return Space(
        name=f"the SSD tier of {server}{part}",
        size_bytes=known.ssd_bytes,
        used_bytes=known.ssd_used_bytes,
        file_bytes=file_bytes,
        snapshot_bytes=kept_bytes,
        remedy=f"{LESS_DATA}, or add SSD first.",
        accepted=accepted,
        volume=volume,
        written_bytes=written_bytes,
        server=server,
        aggregates=frozenset(known.aggregates),
    )


def volume_space(known: SpaceFacts, volume: str, file_bytes: int, kept_bytes: int, accepted: bool) -> Space:
    """Returns an existing volume's own room."""
    return Space(
        name=f"the volume {volume}",
        size_bytes=known.existing_volume_bytes,
        used_bytes=known.volume_used_bytes,
        file_bytes=file_bytes,
        snapshot_bytes=kept_bytes,
        remedy=f"{LESS_DATA}, or enlarge the volume first.",
        accepted=accepted,
        written_bytes=_growth(known.first_volume_used_bytes, known.volume_used_bytes),
    )


def _growth(first: int | None, latest: int | None) -> int:
    return 0 if first is None or latest is None else max(latest - first, 0)
