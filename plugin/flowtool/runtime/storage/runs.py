"""The stored runs: their state, their owner, and their journals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import DecodeError
from msgspec.json import Decoder

from flowtool.errors import FlowError
from flowtool.runtime.records import Entry, Mandate
from flowtool.runtime.storage.database import Database
from flowtool.values import clip, decode, encode

_ENTRIES = Decoder(list[Entry])
_HAS_MAIL = "EXISTS (SELECT 1 FROM inbox WHERE run = runs.id)"


class RunRow(NamedTuple):
    id: str
    workflow: str
    definition: str
    stop_after: str | None
    idempotency_key: str | None
    request: str
    started: float
    mandate: bytes | None = None
    trace: str | None = None
    options: bytes | None = None
    status: str = "running"
    owner: str | None = None
    due: float | None = None
    wake_at: float | None = None
    ended: float | None = None
    ending: bytes | None = None
    size: int = 0

    @property
    def is_composed(self) -> bool:
        return self.mandate is not None and not decode(self.mandate, type=Mandate).is_trusted

    @property
    def errand(self) -> str | None:
        """What it does in place of its steps, such as `save`. On Temporal, such a run never leaves its machine."""
        return None if self.mandate is None else decode(self.mandate, type=Mandate).errand


_ADD = f"INSERT INTO runs VALUES ({', '.join('?' * len(RunRow._fields))})"


class Runs:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, run: RunRow, sources: bytes) -> None:
        if not self._db.rows("SELECT 1 FROM definitions WHERE digest = ?", run.definition):
            self._db.rows("INSERT INTO definitions VALUES (?, ?)", run.definition, sources)
        self._db.rows(_ADD, *run)

    def get(self, run_id: str) -> RunRow:
        if rows := self._db.rows("SELECT * FROM runs WHERE id = ?", run_id):
            return RunRow(*rows[0])
        raise FlowError("unknown_run", f"this project has no run `{clip(run_id, 40)}`")

    def with_key(self, idempotency_key: str) -> RunRow | None:
        rows = self._db.rows("SELECT * FROM runs WHERE idempotency_key = ?", idempotency_key)
        return RunRow(*rows[0]) if rows else None

    def newest(self, workflow: str | None, status: str | None, offset: int, count: int) -> list[RunRow]:
        sql = """SELECT * FROM runs WHERE workflow = coalesce(?, workflow) AND status = coalesce(?, status)
                 ORDER BY rowid DESC LIMIT ? OFFSET ?"""
        return [RunRow(*row) for row in self._db.rows(sql, workflow, status, count, offset)]

    def sources(self, definition: str) -> bytes:
        sources: bytes = self._db.value("SELECT sources FROM definitions WHERE digest = ?", definition)
        try:
            decode(sources, type=list)
        except (ValueError, TypeError) as error:
            raise FlowError("damaged_journal", f"the run's stored workflow is damaged: {error}") from None
        return sources

    def append(self, run_id: str, number: int, entries: Sequence[Entry]) -> int:
        """Gives the bytes written. The key refuses a second writer, should there ever be one."""
        content = encode(entries)
        self._db.rows("INSERT INTO journal VALUES (?, ?, ?)", run_id, number, content)
        return len(content)

    def read(self, run_id: str, after: int) -> Iterator[tuple[int, list[Entry], int]]:
        """Each later commit's number, entries and size."""
        sql = "SELECT number, entries FROM journal WHERE run = ? AND number > ? ORDER BY number LIMIT 64"
        while rows := self._db.rows(sql, run_id, after):
            for after, content in rows:
                try:
                    yield after, _ENTRIES.decode(content), len(content)
                except (DecodeError, TypeError) as error:
                    raise FlowError("damaged_journal", f"the journal of run {run_id} is damaged: {error}") from None

    def last_number(self, run_id: str) -> int:
        return self._db.value("SELECT max(number) FROM journal WHERE run = ?", run_id) or 0

    def set_status(self, run_id: str, status: str, wake_at: float | None) -> None:
        """With an answer still to be read, a run is not waiting, whatever its owner thinks."""
        sql = f"UPDATE runs SET status = iif({_HAS_MAIL}, 'running', ?), wake_at = ? WHERE id = ?"
        self._db.rows(sql, status, wake_at, run_id)

    def end(self, run_id: str, status: str, at: float, ending: bytes, size: int) -> None:
        sql = """UPDATE runs SET status = ?, ended = ?, ending = ?, size = ?, owner = NULL, due = NULL, wake_at = NULL
                 WHERE id = ?"""
        self._db.rows(sql, status, at, ending, size, run_id)

    def reopen(self, run_id: str) -> None:
        self._db.rows("UPDATE runs SET status = 'running', ended = NULL, ending = NULL, due = 0 WHERE id = ?", run_id)

    def claim(self, run_id: str, owner: str, now: float) -> RunRow | None:
        sql = """UPDATE runs SET owner = ?, due = NULL, status = 'running', wake_at = NULL
                 WHERE id = ? AND owner IS NULL AND due <= ? RETURNING *"""
        rows = self._db.rows(sql, owner, run_id, now)
        return RunRow(*rows[0]) if rows else None

    def release(self, run_id: str, owner: str, due: float | None) -> None:
        """Mail that came while the owner was letting go makes the run due at once."""
        sql = f"UPDATE runs SET owner = NULL, due = iif({_HAS_MAIL}, 0, ?) WHERE id = ? AND owner = ?"
        self._db.rows(sql, due, run_id, owner)

    def release_all_of(self, owner: str) -> None:
        self._db.rows("UPDATE runs SET owner = NULL, due = 0 WHERE owner = ?", owner)

    def owners(self) -> list[str]:
        return [owner for (owner,) in self._db.rows("SELECT DISTINCT owner FROM runs WHERE owner IS NOT NULL")]

    def soonest_due(self, count: int) -> Sequence[tuple[str, float]]:
        return self._db.rows("SELECT id, due FROM runs WHERE due IS NOT NULL ORDER BY due LIMIT ?", count)
