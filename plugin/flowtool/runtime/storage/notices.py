"""The runs that nobody attends, and the news of them that is still to be told."""

from collections.abc import Sequence
from typing import NamedTuple

from flowtool.runtime.storage.database import Database

_NEW_WAITS = """
    SELECT waits.rowid, waits.run, waits.id, waits.asked FROM unattended CROSS JOIN waits INDEXED BY open_waits
    WHERE waits.run = unattended.run AND waits.state = 'open' AND waits.rowid > unattended.told_through
"""
# A schedule first has its say on its run and its judge. A run that retention has removed counts as ended.
_NEW_ENDS = """
    SELECT run, remark FROM unattended
    WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = unattended.run AND ended IS NULL)
      AND NOT EXISTS (SELECT 1 FROM schedules WHERE run IS NOT NULL AND unattended.run IN (run, judge))
"""


class Notice(NamedTuple):
    run: str
    workflow: str
    status: str
    message: str


class Notices:
    """Each method that writes is called inside a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def follow(self, run_id: str) -> None:
        self._db.rows("INSERT OR IGNORE INTO unattended (run) VALUES (?)", run_id)

    def unfollow(self, run_id: str) -> None:
        self._db.rows("DELETE FROM unattended WHERE run = ?", run_id)

    def remark(self, run_id: str, text: str) -> None:
        self._db.rows("UPDATE unattended SET remark = ? WHERE run = ?", text, run_id)

    def has_news(self) -> bool:
        return bool(self._db.value(f"SELECT EXISTS ({_NEW_WAITS}) OR EXISTS ({_NEW_ENDS})"))

    def take_waits(self, count: int) -> list[tuple[str, str, bytes]]:
        """The run, the id and the question of open waits that have not been taken before."""
        rows = self._db.rows(f"{_NEW_WAITS} ORDER BY waits.rowid LIMIT ?", count)
        for number, run_id, *_ in rows:
            self._db.rows("UPDATE unattended SET told_through = ? WHERE run = ?", number, run_id)
        return [row[1:] for row in rows]

    def take_ends(self, count: int) -> Sequence[tuple[str, str]]:
        """Ended runs, each with its remark."""
        rows = self._db.rows(f"{_NEW_ENDS} LIMIT ?", count)
        for run_id, _ in rows:
            self.unfollow(run_id)
        return rows

    def add(self, notice: Notice, now: float) -> None:
        self._db.rows("INSERT INTO notices VALUES (NULL, ?, ?, ?, ?, ?)", now, *notice)

    def oldest(self, count: int) -> list[tuple[int, Notice]]:
        sql = "SELECT number, run, workflow, status, message FROM notices ORDER BY number LIMIT ?"
        return [(number, Notice(*rest)) for number, *rest in self._db.rows(sql, count)]

    def take(self, number: int) -> bool:
        """False if another process has."""
        return bool(self._db.rows("DELETE FROM notices WHERE number = ? RETURNING 1", number))

    def drop(self, before: float) -> None:
        self._db.rows("DELETE FROM notices WHERE at < ?", before)
