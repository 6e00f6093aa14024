"""The project's SQLite file: opening it, its format version, and transactions."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from flowtool.errors import FlowError

_MIGRATIONS = Path(__file__).with_name("migrations")
FORMAT = len(list(_MIGRATIONS.glob("*.sql")))
_BUSY_SECONDS = 60
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Database:
    def __init__(self, state: Path) -> None:
        self.path = state / "journal.db"
        self._syncs = False
        try:
            self._connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None)
            if self._version() != FORMAT:
                self._migrate()
            self._connection.execute("PRAGMA synchronous = NORMAL")
            self._opened = os.stat(self.path)
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from None

    def rows(self, sql: str, *values: object) -> Sequence[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, *, sync: bool = False) -> Iterator[None]:
        """Any commit survives the death of the process; one with `sync`, that of the machine."""
        self._require_in_place()
        if sync != self._syncs:
            self.rows(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            self._syncs = sync
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        finally:
            if self._connection.in_transaction:
                self._connection.rollback()

    def close(self) -> None:
        self._connection.close()

    def _require_in_place(self) -> None:
        """SQLite would go on writing to a deleted file, which nobody can ever open."""
        with suppress(OSError):
            if os.path.samestat(self._opened, os.stat(self.path)):
                return
        raise FlowError("storage", f"the journal {self.path} was deleted or replaced while in use: restart flowtool")

    def _version(self) -> int:
        version: int = self.value("PRAGMA user_version")
        if version > FORMAT:
            raise FlowError("storage", f"{self.path} was written by a newer flowtool (format {version}): upgrade")
        return version

    def _migrate(self) -> None:
        # SQLite refuses a second process that switches to WAL at the same moment, rather than make it wait.
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.rows("PRAGMA auto_vacuum = INCREMENTAL")
            self.rows("PRAGMA journal_mode = WAL")
            for version in range(self._version() + 1, FORMAT + 1):
                script = (_MIGRATIONS / f"{version}.sql").read_text()
                self._connection.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {version}; COMMIT")

    def _failure(self, error: Exception) -> FlowError:
        if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
            return FlowError(
                "damaged_journal",
                f"the journal {self.path} is damaged: {error}. Stop flowtool in this project, then restore the file"
                " or move it away. A new one starts with no runs, schedules, grants or state",
            )
        is_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        return FlowError("disk_full" if is_full else "storage", f"the journal {self.path} can't be used: {error}")
