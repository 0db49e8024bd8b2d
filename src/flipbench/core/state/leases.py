"""Leases: one study at a time on each file system, directory, hook and existing node.

All of them live in one row, so a study takes all that it needs or none, however many that is. They never
expire: only a study that has been put back lets go. Studies that want the same thing go in order of
arrival.
"""

from collections.abc import Callable
from typing import TypeVar

from flipbench.core.models import StoredModel
from flipbench.core.state.table import Table, Write, until_written

T = TypeVar("T")
_ROW = ("leases", "all")


class _Ledger(StoredModel):
    # Study id to what it holds, and to what it waits for, in order of arrival.
    held: dict[str, list[str]] = {}
    queue: dict[str, list[str]] = {}

    def blocker(self, study: str) -> str | None:
        wanted = set(self.queue[study])
        for other, keys in (*self.held.items(), *self.queue.items()):
            if other == study:
                return None
            if wanted.intersection(keys):
                return other
        return None


class Leases:
    def __init__(self, table: Table) -> None:
        self._table = table

    def take(self, study: str, keys: list[str]) -> str | None:
        """Takes them all, or joins the queue and returns the study that is in the way."""

        def change(ledger: _Ledger) -> str | None:
            if study in ledger.held:
                return None
            ledger.queue.setdefault(study, sorted(set(keys)))
            if (blocker := ledger.blocker(study)) is None:
                ledger.held[study] = ledger.queue.pop(study)
            return blocker

        return self._change(change)

    def release(self, study: str) -> None:
        """Lets go, or leaves the queue."""
        self._change(lambda ledger: (ledger.held.pop(study, None), ledger.queue.pop(study, None)))

    def holds(self, study: str) -> bool:
        return study in self._read()[0].held

    def in_use(self, keys: list[str]) -> bool:
        return any(set(held).intersection(keys) for held in self._read()[0].held.values())

    def involves(self, study: str) -> bool:
        """Whether it holds or waits for anything."""
        ledger = self._read()[0]
        return study in ledger.held or study in ledger.queue

    def unblocked(self) -> list[str]:
        """The queued studies that could take their leases now."""
        ledger = self._read()[0]
        return [study for study in ledger.queue if ledger.blocker(study) is None]

    def _read(self) -> tuple[_Ledger, str | None]:
        stored = self._table.get(*_ROW)
        return _Ledger.model_validate_json(stored or "{}"), stored

    def _change(self, change: Callable[[_Ledger], T]) -> T:
        def attempt() -> T:
            ledger, stored = self._read()
            answer = change(ledger)
            if (changed := ledger.model_dump_json()) != stored:
                self._table.write(Write(*_ROW, changed, expect=stored))
            return answer

        return until_written(self._table, attempt)
