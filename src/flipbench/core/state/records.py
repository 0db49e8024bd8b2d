"""A study's entry in the index."""

import re
import secrets
from datetime import UTC, datetime

from pydantic import Field

from flipbench.core.formats.results import Status
from flipbench.core.models import StoredModel

ID_PATTERN = r"[0-9]{8}-[0-9]{6}-[0-9a-f]{8}"
# Sorts after every id.
LAST_ID = "99999999-999999-ffffffff"
_TIME_IN_ID = "%Y%m%d-%H%M%S"


class Progress(StoredModel):
    activity: str = "Waiting to start"
    trials_done: int = 0
    # Least and most, from `updated_at`.
    trials_left: tuple[int, int] = (0, 0)
    seconds_left: tuple[float, float] = (0, 0)
    # While long trials check them: the verdicts so far, a line each.
    provisional: list[str] = []
    updated_at: float = 0


class Record(StoredModel):
    format: int = 1
    id: str
    name: str
    series: str
    labels: dict[str, str] = {}
    description: str | None = None
    submitted_by: str | None = None
    bundle: str
    status: Status = "queued"
    cause: str | None = None
    gate: str | None = None
    # Whether it has an `expect`. Without one, lists do not show its gate unasked.
    has_expectations: bool = False
    # The result in a sentence, so that a list need not open bundles.
    answer: str | None = None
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
    """Returns an id that sorts by time, and is valid as an execution name, a folder name and a tag.

    Its last part is the millisecond in three hex digits, and then five from `suffix`, or else at random.
    """
    at = datetime.fromtimestamp(now, UTC)
    return f"{at:{_TIME_IN_ID}}-{at.microsecond // 1000:03x}{(suffix or secrets.token_hex(3))[:5]}"


def id_after(study_id: str) -> str | None:
    """Returns an id of the same second that sorts a little after this one, or None if that is not an id."""
    if not re.fullmatch(ID_PATTERN, study_id):
        return None
    second, _, suffix = study_id.rpartition("-")
    return f"{second}-{int(suffix, 16) + 1 + secrets.randbelow(0x1000):08x}"


def first_id_at(at: datetime) -> str:
    """Returns the lowest id of that second."""
    return f"{at.astimezone(UTC):{_TIME_IN_ID}}-00000000"


def time_of(study_id: str) -> float:
    """Returns the second in which an id was made."""
    return datetime.strptime(study_id.rpartition("-")[0], _TIME_IN_ID).replace(tzinfo=UTC).timestamp()
