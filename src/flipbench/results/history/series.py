"""A series in the table: one partition, and one row a study, so its latest studies are one query.

An entry is compressed, and what does not fit its row goes in further rows that are written with it.
"""

import base64
import contextlib
import hashlib
import hmac
import secrets
import zlib
from collections.abc import Iterator

from pydantic import ValidationError

from flipbench.core.state.index import Index
from flipbench.core.state.listings import note_series
from flipbench.core.state.table import Conflict, Table, Write
from flipbench.results.history.conditions import conditions_of_document
from flipbench.results.history.entries import Entry

_ROW_CHARACTERS = 300_000
_BATCH = 25
_SALT_ROW = ("history", "salt")


class SeriesStore:
    def __init__(self, table: Table, name: str) -> None:
        self._table, self._name = table, name
        # One message for each damaged entry that `latest` has passed over.
        self.problems: list[str] = []
        self._partition = f"history/{hashlib.sha256(name.encode()).hexdigest()[:32]}"

    def put(self, entry: Entry) -> None:
        """Replaces what the same study added before. The entry of a study that does not count only removes that."""
        if not (entry.levels or entry.missing):
            self.remove(entry.study)
            return
        note_series(self._table, self._name)
        text = base64.b64encode(zlib.compress(entry.model_dump_json().encode())).decode()
        first, *rest = (text[start : start + _ROW_CHARACTERS] for start in range(0, len(text), _ROW_CHARACTERS))
        self._table.write(
            Write(self._partition, entry.study, f"{len(rest)}:{first}"),
            *(Write(f"{self._partition}/{entry.study}", str(number), part) for number, part in enumerate(rest)),
        )

    def remove(self, study: str) -> None:
        """Takes a study's points out of the series."""
        overflow = f"{self._partition}/{study}"
        parts = [Write(overflow, number, None) for number, _ in self._table.query(overflow)]
        self._table.write(Write(self._partition, study, None), *parts)

    def latest(self, most: int, before: str | None = None) -> Iterator[Entry]:
        """Yields entries, newest first, reading only as far as the caller goes. Damaged ones go to `problems`."""
        while most > 0:
            rows = self._table.query(self._partition, after=before, limit=min(most, _BATCH), descending=True)
            for study, stored in rows:
                try:
                    entry = self._entry(study, stored)
                except (ValueError, zlib.error) as error:
                    self.problems.append(_damaged(study, error))
                else:
                    yield entry
            if len(rows) < _BATCH:
                return
            most, before = most - len(rows), rows[-1][0]

    def with_conditions(self, entry: Entry) -> Entry:
        """Returns the entry with its conditions. Earlier releases stored none, so theirs come from the stored study."""
        if entry.conditions is None and (document := Index(self._table).document(entry.study, "study")):
            entry.conditions = conditions_of_document(document)
        return entry

    def salted(self, digest: str) -> str:
        """Returns a digest that may be shown, since no guess can be checked against it without this table's salt."""
        if self._table.get(*_SALT_ROW) is None:
            with contextlib.suppress(Conflict):
                self._table.write(Write(*_SALT_ROW, secrets.token_hex(), expect=None))
        salt = self._table.get(*_SALT_ROW)
        assert salt
        return hmac.new(salt.encode(), digest.encode(), "sha256").hexdigest()[: len(digest)]

    def _entry(self, study: str, stored: str) -> Entry:
        more, _, text = stored.partition(":")
        for number in range(int(more)):
            text += self._table.get(f"{self._partition}/{study}", str(number)) or ""
        return Entry.model_validate_json(zlib.decompress(base64.b64decode(text)))


def _damaged(study: str, error: Exception) -> str:
    reason = "its fields are wrong" if isinstance(error, ValidationError) else "it cannot be unpacked"
    return (
        f"The history entry of study {study} is damaged ({reason}), and is left out. "
        f"Rebuild it from its bundle with `flipbench reindex {study}`."
    )
