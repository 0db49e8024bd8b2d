"""The index of studies. Every way to list them is a partition of its own, so nothing ever scans."""

import hashlib
import json
from collections.abc import Callable

from flipbench.core.errors import FlipbenchError, NotFound
from flipbench.core.state.records import Record
from flipbench.core.state.table import Table, Write, until_written
from flipbench.core.study.model import Study

FORMAT = 1
_ALL, _OPEN, _FILES_LEFT = "list/all", "list/open", "list/files-left"


class Index:
    def __init__(self, table: Table) -> None:
        self._table = table

    def add(self, record: Record, study: Study | None, *also: Write) -> None:
        """Raises Conflict if the id is taken or one of `also` fails. A refused input has no study."""
        document = study.model_dump_json(exclude_unset=True) if study else None
        self._table.write(
            Write(_partition(record.id), "record", record.model_dump_json(), expect=None),
            Write(_partition(record.id), "study", document),
            *(Write(listing, record.id, "") for listing in _listings(record)),
            *also,
        )

    def get(self, study_id: str) -> Record:
        return self._read(study_id)[0]

    def study(self, study_id: str) -> Study | None:
        document = self.document(study_id, "study")
        return Study.parse(json.loads(document)) if document else None

    def update(self, study_id: str, change: Callable[[Record], object]) -> Record:
        """`change` edits the record in place, and may be called more than once."""

        def attempt() -> Record:
            record, stored = self._read(study_id)
            before = _listings(record)
            change(record)
            after, changed = _listings(record), record.model_dump_json()
            if changed != stored:
                self._table.write(
                    Write(_partition(study_id), "record", changed, expect=stored),
                    *(Write(listing, study_id, None) for listing in before - after),
                    *(Write(listing, study_id, "") for listing in after - before),
                )
            return record

        return until_written(self._table, attempt)

    def document(self, study_id: str, name: str) -> str | None:
        """Something kept beside the record: the study, its rig, its inventory or its originals."""
        return self._table.get(_partition(study_id), name)

    def keep(self, study_id: str, name: str, document: str, once: bool = False) -> None:
        """With `once`, raises Conflict if it was already kept."""
        write = Write(_partition(study_id), name, document)
        self._table.write(write._replace(expect=None) if once else write)

    def open_ids(self) -> list[str]:
        """The studies that are running, queued or not yet cleaned up, oldest first."""
        return [study_id for study_id, _ in self._table.query(_OPEN)]

    def files_left_ids(self) -> list[str]:
        """The local studies that ended without removing their files, oldest first."""
        return [study_id for study_id, _ in self._table.query(_FILES_LEFT)]

    def note_files_left(self, study_id: str, left: bool) -> None:
        if left != (self._table.get(_FILES_LEFT, study_id) is not None):
            self._table.write(Write(_FILES_LEFT, study_id, "" if left else None))

    def page(
        self,
        limit: int,
        after: str | None = None,
        name: str | None = None,
        status: str | None = None,
        label: tuple[str, str] | None = None,
    ) -> tuple[list[Record], str | None]:
        """Newest first, with the `after` of the next page. With several filters a page may be short."""
        filters = [_listing(*pair) for pair in (("name", name), ("label", label), ("status", status)) if pair[1]]
        rows = self._table.query(filters[0] if filters else _ALL, after=after, limit=limit + 1, descending=True)
        records = [self.get(study_id) for study_id, _ in rows[:limit]]
        matching = [record for record in records if _listings(record).issuperset(filters)]
        return matching, records[-1].id if len(rows) > limit else None

    def _read(self, study_id: str) -> tuple[Record, str]:
        stored = self.document(study_id, "record")
        if stored is None:
            raise NotFound(f"There is no study with the id '{study_id}'. See `flipbench list`.")
        if (version := json.loads(stored)["format"]) > FORMAT:
            raise FlipbenchError(f"Study {study_id} is stored in format {version}. Upgrade flipbench to open it.")
        return Record.model_validate_json(stored), stored


def _partition(study_id: str) -> str:
    return f"study/{study_id}"


def _listing(kind: str, value: object) -> str:
    return f"list/{kind}/{hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]}"


def _listings(record: Record) -> set[str]:
    labels = (_listing("label", label) for label in record.labels.items())
    listings = {_ALL, _listing("name", record.name), _listing("status", record.status), *labels}
    return listings if record.closed else listings | {_OPEN}
