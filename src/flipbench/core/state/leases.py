"""Leases: one study at a time on each file system, directory, hook and existing node.

All of them live in one row, so a study takes all that it needs or none, however many that is. They never
expire: only a study that has been put back lets go. Studies that want the same thing go in order of
arrival.
"""

import os
from collections.abc import Callable, Iterable
from typing import TypeVar

from flipbench.core.errors import FlipbenchError
from flipbench.core.models import StoredModel
from flipbench.core.state.table import Table, Write, until_written

T = TypeVar("T")
_ROW = ("leases", "all")
_MAX_ROW_BYTES = 350_000
_DIRECTORY_PREFIX = "directory:"
# Every study that has a hook takes the first. The others go by its commands: as written, and without their quoting.
ANY_HOOK = "hooks"
HOOK_SET_PREFIX = "hook:"
HOOK_WORDS_PREFIX = "hook-words:"


class _Ledger(StoredModel):
    # Study id to what it holds, and to what it waits for, in order of arrival.
    held: dict[str, list[str]] = {}
    queue: dict[str, list[str]] = {}
    # The most studies that may hold leases at once, as the latest to ask was told.
    max_held: int | None = None

    def unblocked(self) -> list[str]:
        """Returns the queued studies that could take their leases now, in order of arrival."""
        ready = [study for study in self.queue if self.blocker(study) is None]
        return ready if self.max_held is None else ready[: max(self.max_held - len(self.held), 0)]

    def blocker(self, study: str) -> str | None:
        """Returns the first study that holds, or came earlier for, something that this one waits for."""
        for other, keys in (*self.held.items(), *self.queue.items()):
            if other == study:
                return None
            if _overlap(self.queue[study], keys):
                return other
        return None


def _overlap(ours: list[str], theirs: list[str]) -> bool:
    """Returns whether two studies' leases stand in each other's way. A directory covers all that is beneath it."""
    if _with_any_hook(ours) & _with_any_hook(theirs):
        return True
    return any(a.startswith(b) or b.startswith(a) for a in _directories(ours) for b in _directories(theirs))


def _directories(keys: list[str]) -> list[str]:
    return [key.rstrip(os.sep) + os.sep for key in keys if key.startswith(_DIRECTORY_PREFIX)]


def _with_any_hook(keys: list[str]) -> set[str]:
    """Returns the lease keys, adding `ANY_HOOK` if they name hooks only by their exact commands.

    Some stored leases name a hook only by its exact command, and so could be for any other too.
    """
    exact = any(key.startswith(HOOK_SET_PREFIX) for key in keys)
    if exact and not any(key.startswith(HOOK_WORDS_PREFIX) for key in keys):
        return {*keys, ANY_HOOK}
    return set(keys)


class Leases:
    def __init__(self, table: Table) -> None:
        self._table = table

    def take(self, study: str, keys: list[str], max_held: int | None = None) -> str | None:
        """Takes them all, or joins the queue and returns the study that is in the way.

        With `max_held`, a study also waits while that many others hold leases.
        """

        def change(ledger: _Ledger) -> str | None:
            if study in ledger.held:
                return None
            if study not in ledger.queue:
                ledger.queue[study] = sorted(set(keys))
                _refuse_if_full(ledger)
            ledger.max_held = max_held
            if study not in ledger.unblocked():
                return ledger.blocker(study) or next(iter(ledger.held or ledger.queue))
            ledger.held[study] = ledger.queue.pop(study)
            return None

        return self._change(change)

    def narrow(self, study: str, setting_keys: Iterable[str]) -> None:
        """Gives up the lease on all hooks and keeps the rest, with those of the study's own settings."""

        def change(ledger: _Ledger) -> None:
            if study in ledger.held:
                ledger.held[study] = sorted({*ledger.held[study], *setting_keys} - {ANY_HOOK})

        self._change(change)

    def release(self, study: str) -> None:
        """Lets go, or leaves the queue."""
        self._change(lambda ledger: (ledger.held.pop(study, None), ledger.queue.pop(study, None)))

    def holds(self, study: str) -> bool:
        return study in self._read()[0].held

    def in_use(self, keys: list[str]) -> bool:
        return any(_overlap(keys, held) for held in self._read()[0].held.values())

    def involves(self, study: str) -> bool:
        """Whether it holds or waits for anything."""
        ledger = self._read()[0]
        return study in ledger.held or study in ledger.queue

    def unblocked(self) -> list[str]:
        """Returns the queued studies that could take their leases now."""
        return self._read()[0].unblocked()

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


def _refuse_if_full(ledger: _Ledger) -> None:
    """Raises FlipbenchError if the list of leases would outgrow its row.

    Only joining the queue is refused, so the studies that are in it can always continue and release their leases.
    """
    if len(ledger.model_dump_json().encode()) > _MAX_ROW_BYTES:
        raise FlipbenchError(
            f"The list of leases is full: {len(ledger.held):,} studies hold targets and {len(ledger.queue) - 1:,} "
            f"are queued, and with this one's targets and nodes it would pass {_MAX_ROW_BYTES // 1000} KB. "
            "Nothing was changed. Cancel some, or submit this study again when they have ended."
        )
