"""The index of studies: each one's record, and the documents that are kept beside it."""

import json
from collections.abc import Callable

from pydantic import ValidationError

from flipbench.core.errors import FlipbenchError, NotFound
from flipbench.core.state.listings import ALL, FILES_LEFT, OPEN, StudyFilter, listings_of
from flipbench.core.state.migrations import note_old_rows
from flipbench.core.state.records import Record, id_after, new_id, time_of
from flipbench.core.state.search import find_page
from flipbench.core.state.table import DamagedRow, Table, Write, until_written
from flipbench.core.study.model import Study

FORMAT = 1
_LATEST_ID = ("ids", "latest")
# An id that is further ahead than this came from a wrong clock, and is not followed.
_MAX_CLOCK_SKEW_SECONDS = 60


class NewerRecord(FlipbenchError):
    """A study is stored in a format that is newer than this version's."""


class Index:
    def __init__(self, table: Table) -> None:
        self._table = table

    def next_id(self, now: float) -> str:
        """Returns an id that sorts after the one given out before, even if the clock has not moved on."""

        def attempt() -> str:
            latest, study_id = self._table.get(*_LATEST_ID), new_id(now)
            if latest and study_id <= latest < new_id(now + _MAX_CLOCK_SKEW_SECONDS):
                study_id = id_after(latest) or study_id
            self._table.write(Write(*_LATEST_ID, study_id, expect=latest))
            return study_id

        return until_written(self._table, attempt)

    def add(self, record: Record, study: Study | None, *also: Write) -> None:
        """Stores a new study. Raises Conflict if the id is taken or one of `also` fails."""
        document = study.model_dump_json(exclude_unset=True) if study else None
        note_old_rows(self._table)
        self._table.write(
            Write(_partition(record.id), "record", record.model_dump_json(), expect=None),
            Write(_partition(record.id), "study", document),
            *(Write(listing, record.id, record.name) for listing in listings_of(record)),
            *also,
        )

    def put(self, record: Record) -> None:
        """Writes a record and all its list rows, over whatever is there. Only for rebuilding the index."""
        note_old_rows(self._table)
        listings = listings_of(record)
        stale = (self._listings(record.id) | {OPEN}) - listings
        writes = [
            Write(_partition(record.id), "record", record.model_dump_json()),
            *(Write(listing, record.id, None) for listing in stale),
            *(Write(listing, record.id, record.name) for listing in listings),
        ]
        until_written(self._table, lambda: self._table.write(*writes))

    def remove(self, study_id: str) -> None:
        """Removes a study's record, its documents and its list rows, all at once."""
        documents = [Write(_partition(study_id), name, None) for name, _ in self._table.query(_partition(study_id))]
        rows = [Write(listing, study_id, None) for listing in self._listings(study_id)]
        until_written(self._table, lambda: self._table.write(*documents, *rows))

    def get(self, study_id: str) -> Record:
        return self._read(study_id)[0]

    def get_or_stand_in(self, study_id: str) -> Record:
        """Returns the record or, if it cannot be read, a failed one whose cause says why."""
        try:
            return self.get(study_id)
        except (DamagedRow, NewerRecord) as error:
            return Record(
                id=study_id,
                name=self._table.get(ALL, study_id) or "(unreadable)",
                series="",
                bundle="",
                status="failed",
                cause=str(error),
                answer=str(error),
                created_at=time_of(study_id),
            )

    def study(self, study_id: str) -> Study | None:
        document = self.document(study_id, "study")
        if not document:
            return None
        try:
            keys = json.loads(document)
        except ValueError:
            raise _damaged(study_id, "study document", "it is not JSON") from None
        return Study.parse(keys)

    def update(self, study_id: str, change: Callable[[Record], object]) -> Record:
        """Changes a study's record and returns it. `change` edits it in place, and may be called more than once."""

        def attempt() -> Record:
            record, stored = self._read(study_id)
            before = listings_of(record)
            change(record)
            after, changed = listings_of(record), record.model_dump_json()
            if changed != stored:
                self._table.write(
                    Write(_partition(study_id), "record", changed, expect=stored),
                    *(Write(listing, study_id, None) for listing in before - after),
                    *(Write(listing, study_id, record.name) for listing in after - before),
                )
            return record

        return until_written(self._table, attempt)

    def document(self, study_id: str, name: str) -> str | None:
        """Returns a document stored beside the record (the study, its rig, inventory or originals), or None."""
        return self._table.get(_partition(study_id), name)

    def keep(self, study_id: str, name: str, document: str, once: bool = False) -> None:
        """Stores a document beside the record. With `once`, raises Conflict if it is already there."""
        write = self.document_row(study_id, name, document)
        self._table.write(write._replace(expect=None) if once else write)

    def document_row(self, study_id: str, name: str, document: str) -> Write:
        """Returns the write that keeps a document, for a transaction of the caller's."""
        return Write(_partition(study_id), name, document)

    def open_ids(self) -> list[str]:
        """Returns the studies that are running, queued or not yet cleaned up, oldest first."""
        return [study_id for study_id, _ in self._table.query(OPEN)]

    def is_open(self, study_id: str) -> bool:
        """Whether a study is among `open_ids`, which is known even if its record is damaged."""
        return self._table.get(OPEN, study_id) is not None

    def files_left_ids(self) -> list[str]:
        """Returns the local studies that ended without removing their files, oldest first."""
        return [study_id for study_id, _ in self._table.query(FILES_LEFT)]

    def note_files_left(self, study_id: str, left: bool) -> None:
        if left != (self._table.get(FILES_LEFT, study_id) is not None):
            self._table.write(Write(FILES_LEFT, study_id, "" if left else None))

    def page(
        self,
        limit: int,
        after: str | None = None,
        name: str | None = None,
        status: str | None = None,
        label: tuple[str, str] | None = None,
    ) -> tuple[list[Record], str | None]:
        """Returns a page of `find` for the commonest filters."""
        return self.find(StudyFilter(name=name, status=status, label=label), limit, after)

    def find(self, wanted: StudyFilter, limit: int, after: str | None = None) -> tuple[list[Record], str | None]:
        """Returns studies, newest first, and the `after` of the next page. A page may be short and have a next."""
        return find_page(self._table, self.get_or_stand_in, wanted, limit, after)

    def _listings(self, study_id: str) -> set[str]:
        try:
            return listings_of(self.get(study_id))
        except (NotFound, DamagedRow):
            # Its other rows cannot be found. A page passes over those that match no record.
            return {ALL}

    def _read(self, study_id: str) -> tuple[Record, str]:
        stored = self.document(study_id, "record")
        if stored is None:
            raise NotFound(f"There is no study with the id '{study_id}'. See `flipbench list`.")
        try:
            version = int(json.loads(stored)["format"])
        except (ValueError, KeyError, TypeError):
            raise _damaged(study_id, "record", "it is not a JSON object with a format") from None
        if version > FORMAT:
            raise NewerRecord(f"Study {study_id} is stored in format {version}. Upgrade flipbench to open it.")
        try:
            return Record.model_validate_json(stored), stored
        except ValidationError as error:
            detail = error.errors()[0]
            raise _damaged(study_id, "record", f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}") from None


def _partition(study_id: str) -> str:
    return f"study/{study_id}"


def _damaged(study_id: str, what: str, reason: str) -> DamagedRow:
    return DamagedRow(
        f"The {what} of study {study_id} in the index is damaged ({reason}). "
        f"Rebuild it from its bundle with `flipbench reindex {study_id}`."
    )
