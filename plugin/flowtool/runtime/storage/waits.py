"""Open waits, and the inbox through which any process answers or cancels a run."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.json import Decoder

from flowtool.runtime.records import Asked, Blob
from flowtool.runtime.storage.database import Database
from flowtool.values import encode

_ASKED = Decoder(Asked)
_BLOB = Decoder(Blob)
COLUMNS = "key, id, asked, expires, state, answered_by"


class WaitRow(NamedTuple):
    key: str
    id: str
    asked: Asked
    expires: float | None
    state: str
    answered_by: str | None


class Mail(NamedTuple):
    number: int
    wait: str | None
    """None for a cancel."""
    answer: Blob | None
    answered_by: str | None


class Waits:
    """Each method that writes is called inside a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def open(self, run_id: str, key: str, wait_id: str, asked: Asked, expires: float | None) -> None:
        sql = "INSERT OR IGNORE INTO waits (run, key, id, asked, expires) VALUES (?, ?, ?, ?, ?) RETURNING 1"
        if self._db.rows(sql, run_id, key, wait_id, encode(asked), expires) and asked.name:
            sql = """DELETE FROM signals WHERE number = (SELECT min(number) FROM signals WHERE run = ? AND name = ?)
                     RETURNING answer, answered_by"""
            for answer, answered_by in self._db.rows(sql, run_id, asked.name):
                self.answer(run_id, key, _BLOB.decode(answer), answered_by)

    def close(self, run_id: str, key: str, state: str) -> bool:
        """False if an answer came first."""
        sql = "UPDATE waits SET state = ? WHERE run = ? AND key = ? AND state != 'answered' RETURNING 1"
        return bool(self._db.rows(sql, state, run_id, key))

    def answer(self, run_id: str, key: str, answer: Blob, answered_by: str) -> None:
        sql = "UPDATE waits SET state = 'answered', answered_by = ? WHERE run = ? AND key = ?"
        self._db.rows(sql, answered_by, run_id, key)
        self._post(run_id, key, encode(answer), answered_by)

    def queue_signal(self, run_id: str, name: str, answer: Blob, answered_by: str) -> None:
        sql = "INSERT INTO signals (run, name, answer, answered_by) VALUES (?, ?, ?, ?)"
        self._db.rows(sql, run_id, name, encode(answer), answered_by)

    def cancel(self, run_id: str) -> None:
        self._post(run_id, None, None, None)

    def is_cancelling(self, run_id: str) -> bool:
        return bool(self._db.rows("SELECT 1 FROM inbox INDEXED BY cancels WHERE run = ? AND wait IS NULL", run_id))

    def listed(self, run_id: str, now: float, count: int) -> list[WaitRow]:
        sql = f"""SELECT {COLUMNS} FROM waits INDEXED BY open_waits WHERE run = ? AND state = 'open'
                  AND coalesce(expires, 1e18) > ? ORDER BY rowid LIMIT ?"""
        return wait_rows(self._db.rows(sql, run_id, now, count))

    def count_open(self, run_id: str) -> int:
        sql = "SELECT count(*) FROM waits INDEXED BY open_waits WHERE run = ? AND state = 'open'"
        count: int = self._db.value(sql, run_id)
        return count

    def find(self, run_id: str, wait_id: str, now: float) -> WaitRow | None:
        """The oldest open wait of that id, or failing that the latest."""
        sql = f"""SELECT {COLUMNS} FROM waits INDEXED BY waits_by_id WHERE run = ? AND id = ?
                  ORDER BY iif(state = 'open' AND coalesce(expires, 1e18) > ?, rowid - 1e12, -rowid) LIMIT 1"""
        return next(iter(wait_rows(self._db.rows(sql, run_id, wait_id, now))), None)

    def mail(self, run_id: str, after: int) -> list[Mail]:
        sql = "SELECT number, wait, answer, answered_by FROM inbox WHERE run = ? AND number > ? ORDER BY number"
        return [
            Mail(number, wait, answer and _BLOB.decode(answer), answered_by)
            for number, wait, answer, answered_by in self._db.rows(sql, run_id, after)
        ]

    def runs_with_mail(self) -> list[str]:
        return [run_id for (run_id,) in self._db.rows("SELECT DISTINCT run FROM inbox")]

    def drop_mail(self, run_id: str, through: float = float("inf")) -> None:
        self._db.rows("DELETE FROM inbox WHERE run = ? AND number <= ?", run_id, through)

    def forget(self, run_id: str) -> None:
        """Before a retry, whose waits have the same keys."""
        self._db.rows("DELETE FROM waits WHERE run = ?", run_id)
        self.drop_mail(run_id)

    def _post(self, run_id: str, wait: str | None, answer: bytes | None, answered_by: str | None) -> None:
        sql = "INSERT INTO inbox (run, wait, answer, answered_by) VALUES (?, ?, ?, ?)"
        self._db.rows(sql, run_id, wait, answer, answered_by)
        sql = "UPDATE runs SET status = 'running', wake_at = NULL, due = iif(owner IS NULL, 0, NULL) WHERE id = ?"
        self._db.rows(sql, run_id)


def wait_rows(rows: Sequence[tuple[str, str, bytes, float | None, str, str | None]]) -> list[WaitRow]:
    return [WaitRow(key, wait_id, _ASKED.decode(asked), *rest) for key, wait_id, asked, *rest in rows]  # type: ignore[arg-type]
