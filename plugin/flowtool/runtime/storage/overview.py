"""Read-only questions about all of a project's runs at once."""

from collections.abc import Sequence
from typing import NamedTuple

from flowtool.runtime.storage.database import Database
from flowtool.runtime.storage.waits import COLUMNS, WaitRow, wait_rows

_OPEN = """FROM waits INDEXED BY open_waits JOIN runs ON runs.id = waits.run
           WHERE waits.state = 'open' AND coalesce(waits.expires, 1e18) > ? AND runs.ended IS NULL
           AND NOT EXISTS (SELECT 1 FROM inbox INDEXED BY cancels WHERE run = runs.id AND wait IS NULL)"""


class OpenWait(NamedTuple):
    run: str
    key: str


class Overview:
    def __init__(self, database: Database) -> None:
        self._db = database

    def open_waits(self, now: float, offset: int = 0, count: int = -1) -> list[OpenWait]:
        """Oldest first."""
        sql = f"SELECT waits.run, waits.key {_OPEN} ORDER BY waits.rowid LIMIT ? OFFSET ?"
        return [OpenWait(*row) for row in self._db.rows(sql, now, count, offset)]

    def count_open_waits(self, now: float) -> int:
        count: int = self._db.value(f"SELECT count(*) {_OPEN}", now)
        return count

    def wait(self, run_id: str, key: str) -> WaitRow | None:
        rows = self._db.rows(f"SELECT {COLUMNS} FROM waits WHERE run = ? AND key = ?", run_id, key)
        return next(iter(wait_rows(rows)), None)

    def status_counts(self, workflow: str | None) -> dict[str, int]:
        sql = "SELECT status, count(*) FROM runs WHERE workflow = coalesce(?, workflow) GROUP BY status"
        return dict(self._db.rows(sql, workflow))

    def latest_runs(self) -> dict[str, tuple[str, int]]:
        """For each workflow, its latest run and how many it has."""
        sql = "SELECT workflow, id, count(*), max(rowid) FROM runs GROUP BY workflow"
        return {name: (run_id, count) for name, run_id, count, _ in self._db.rows(sql)}

    def failures_since(self, moment: float) -> Sequence[tuple[str, float]]:
        return self._db.rows("SELECT id, ended FROM runs WHERE status = 'failed' AND ended > ? ORDER BY ended", moment)

    def owned_runs(self) -> list[str]:
        return [run_id for (run_id,) in self._db.rows("SELECT id FROM runs WHERE owner IS NOT NULL")]

    def names_with_versions(self) -> list[str]:
        return [name for (name,) in self._db.rows("SELECT DISTINCT name FROM versions ORDER BY name")]

    def stamp(self) -> tuple[int, int]:
        """Changes with any commit: the first number with another process's, the second with this one's."""
        return self._db.value("PRAGMA data_version"), self._db.value("SELECT total_changes()")
