"""A series in the table: one partition, and one row a study, so its latest studies are one query.

An entry is compressed, and what does not fit its row goes in further rows that are written with it.
"""

import base64
import hashlib
import zlib
from collections.abc import Iterator

from flipbench.core.state.table import Table, Write
from flipbench.results.history.entries import Entry

_ROW_CHARACTERS = 300_000
_BATCH = 25


class SeriesStore:
    def __init__(self, table: Table, name: str) -> None:
        self._table = table
        self._partition = f"history/{hashlib.sha256(name.encode()).hexdigest()[:32]}"

    def put(self, entry: Entry) -> None:
        """Replaces what the same study added before. An entry without levels only removes that."""
        if not entry.levels:
            self._table.write(Write(self._partition, entry.study, None))
            return
        text = base64.b64encode(zlib.compress(entry.model_dump_json().encode())).decode()
        first, *rest = (text[start : start + _ROW_CHARACTERS] for start in range(0, len(text), _ROW_CHARACTERS))
        self._table.write(
            Write(self._partition, entry.study, f"{len(rest)}:{first}"),
            *(Write(f"{self._partition}/{entry.study}", str(number), part) for number, part in enumerate(rest)),
        )

    def latest(self, most: int, before: str | None = None) -> Iterator[Entry]:
        """Newest first, read only as far as the caller goes."""
        while most > 0:
            rows = self._table.query(self._partition, after=before, limit=min(most, _BATCH), descending=True)
            yield from (self._entry(study, stored) for study, stored in rows)
            if len(rows) < _BATCH:
                return
            most, before = most - len(rows), rows[-1][0]

    def _entry(self, study: str, stored: str) -> Entry:
        more, _, text = stored.partition(":")
        for number in range(int(more)):
            text += self._table.get(f"{self._partition}/{study}", str(number)) or ""
        return Entry.model_validate_json(zlib.decompress(base64.b64decode(text)))
