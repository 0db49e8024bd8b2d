"""The one storage primitive under the index, leases and originals: SQLite locally, DynamoDB on AWS."""

import enum
import random
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

from flipbench.core.errors import FlipbenchError

T = TypeVar("T")
_MAX_ATTEMPTS = 60


class Anything(enum.Enum):
    ANYTHING = enum.auto()


class Write(NamedTuple):
    """One change to a row. A `value` of None deletes it.

    `expect` is the value that the row must have now; None means that the row must not exist.
    """

    partition: str
    key: str
    value: str | None
    expect: str | Anything | None = Anything.ANYTHING


class Conflict(Exception):
    """A row did not hold what was expected, so nothing was written."""


class DamagedRow(FlipbenchError):
    """A stored row cannot be read. The message says which, why, and how to rebuild it."""


class Table(Protocol):
    """Reads are strongly consistent. A value is at most 350 KB."""

    def get(self, partition: str, key: str) -> str | None: ...

    def query(
        self, partition: str, *, after: str | None = None, limit: int | None = None, descending: bool = False
    ) -> list[tuple[str, str]]:
        """Keys and values in key order, starting beyond `after`."""

    def write(self, *writes: Write) -> None:
        """Applies all the writes or none, to at most 100 different rows. Raises Conflict if an `expect` fails."""

    def back_off(self, seconds: float) -> None:
        """Waits after a Conflict, so that the other writer can finish."""


def until_written(table: Table, attempt: Callable[[], T]) -> T:
    """Repeats a read-change-write that lost a race."""
    for number in range(1, _MAX_ATTEMPTS):
        try:
            return attempt()
        except Conflict:
            table.back_off(random.uniform(0, min(0.01 * number, 0.25)))
    return attempt()
