"""The state table in SQLite, shared by every flipbench process of one user."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from flipbench.core.errors import FlipbenchError
from flipbench.core.state.table import Anything, Conflict, Write

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS rows (
        partition TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (partition, key)
    ) WITHOUT ROWID
"""
_SPARE_PAGES = 32


class SqliteTable:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        with self._explained():
            self._database = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            # A journal that is kept and overwritten needs no new space, so clean-up works on a full disk.
            self._database.execute("PRAGMA journal_mode=PERSIST")
            # An original must be on the disk before its setting changes. On macOS, only `fullfsync` sees to that.
            self._database.execute("PRAGMA synchronous=FULL")
            self._database.execute("PRAGMA fullfsync=ON")
            self._database.execute(_SCHEMA)

    def keep_room(self) -> None:
        """Leaves free pages in the file and room in its journal, for what clean-up writes once the disk is full."""
        with self._explained():
            free, size = (self._database.execute(f"PRAGMA {n}").fetchone()[0] for n in ("freelist_count", "page_size"))
        if free < _SPARE_PAGES / 2:
            self.write(Write("spare", "room", "0" * _SPARE_PAGES * size))
            with self._explained():
                # Changing its pages where they are is what makes the journal grow.
                self._database.execute("UPDATE rows SET value = replace(value, '0', '1') WHERE partition = 'spare'")
            self.write(Write("spare", "room", None))

    def get(self, partition: str, key: str) -> str | None:
        with self._explained():
            query = "SELECT value FROM rows WHERE partition = ? AND key = ?"
            rows = self._database.execute(query, (partition, key)).fetchall()
        return rows[0][0] if rows else None

    def query(
        self, partition: str, *, after: str | None = None, limit: int | None = None, descending: bool = False
    ) -> list[tuple[str, str]]:
        beyond = "" if after is None else f"AND key {'<' if descending else '>'} :after"
        order = "DESC" if descending else "ASC"
        query = f"SELECT key, value FROM rows WHERE partition = :partition {beyond} ORDER BY key {order} LIMIT :limit"
        with self._explained():
            values = {"partition": partition, "after": after, "limit": -1 if limit is None else limit}
            return self._database.execute(query, values).fetchall()

    def back_off(self, seconds: float) -> None:
        time.sleep(seconds)

    def write(self, *writes: Write) -> None:
        with self._explained(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            for partition, key, value, expect in writes:
                if not isinstance(expect, Anything) and self.get(partition, key) != expect:
                    raise Conflict
                if value is None:
                    self._database.execute("DELETE FROM rows WHERE partition = ? AND key = ?", (partition, key))
                else:
                    self._database.execute("REPLACE INTO rows VALUES (?, ?, ?)", (partition, key, value))

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise FlipbenchError(f"Could not use {self._path}: {error}. {self._fix(error)}") from None

    def _fix(self, error: sqlite3.Error) -> str:
        """Returns the cause in plain words, and what to do."""
        # Extended codes keep the primary one in their low byte.
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                return (
                    "The file is damaged; results are in their bundles, which are not. Move it aside, and run "
                    "`flipbench reindex` on them. Then `flipbench cleanup` names any setting left changed."
                )
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                return "Another program has kept it locked for a minute. End that, then run `flipbench cleanup`."
        if not all(os.access(path, os.W_OK) for path in (self._path.parent, self._path) if path.exists()):
            return "It or its folder is read-only. Make them writable, or set FLIPBENCH_HOME to a folder that is."
        return "Make room there or set FLIPBENCH_HOME, then run `flipbench cleanup`."
