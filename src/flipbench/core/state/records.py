"""A study's entry in the index."""

import secrets
from datetime import UTC, datetime

from pydantic import Field

from flipbench.core.formats.results import Status
from flipbench.core.models import StoredModel

ID_PATTERN = r"[0-9]{8}-[0-9]{6}-[0-9a-f]{8}"


class Progress(StoredModel):
    activity: str = "Waiting to start"
    trials_done: int = 0
    # Least and most, from `updated_at`.
    trials_left: tuple[int, int] = (0, 0)
    seconds_left: tuple[float, float] = (0, 0)
    updated_at: float = 0


class Record(StoredModel):
    format: int = 1
    id: str
    name: str
    series: str
    labels: dict[str, str] = {}
    bundle: str
    status: Status = "queued"
    cause: str | None = None
    gate: str | None = None
    progress: Progress = Field(default_factory=Progress)
    created_at: float
    started_at: float | None = None
    deadline_at: float | None = None
    finished_at: float | None = None
    cancel_requested: bool = False
    # Every block has run; the result is written; nothing is left to clean up.
    measured: bool = False
    reported: bool = False
    closed: bool = False
    # It holds its leases because something could not be put back.
    stuck: bool = False
    clean_ups: int = 0
    # On AWS: the one execution that may run its steps, until when a step may still be running, and
    # the token that ends its wait in the queue.
    owner: str | None = None
    owner_since: float = 0
    busy_until: float = 0
    wake_token: str | None = None

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running")


def new_id(now: float, suffix: str | None = None) -> str:
    """Ids sort by time, and are valid as execution names, folder names and tags."""
    return f"{datetime.fromtimestamp(now, UTC):%Y%m%d-%H%M%S}-{suffix or secrets.token_hex(4)}"
