"""Removes ended runs once they are too old, or take too much room."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from flowtool.language.settings.limits import Limits
from flowtool.runtime.storage.database import Database

_AT_A_TIME = 200

# Going back from the newest, those past the age or the room, but none that is still young.
_OUTDATED = """
    SELECT id FROM (
        SELECT id, ended, sum(size) OVER (ORDER BY ended DESC) AS room FROM runs WHERE ended IS NOT NULL
    ) WHERE ended < ? AND (ended < ? OR room > ?)
"""


def sweep(state: Path, limits: Limits, now: float) -> None:
    """Made for a thread: it has a connection of its own, and holds the write lock only briefly."""
    database = Database(state)
    try:
        young_from = now - min(limits.keep_at_least_seconds, limits.keep_seconds)
        outdated = [
            row[0] for row in database.rows(_OUTDATED, young_from, now - limits.keep_seconds, limits.keep_bytes)
        ]
        for start in range(0, len(outdated), _AT_A_TIME):
            with database.transaction():
                gone = [each for each in outdated[start : start + _AT_A_TIME] if _forget(database, each, young_from)]
            for run_id in gone:
                shutil.rmtree(state / "runs" / run_id, ignore_errors=True)
        if outdated:
            database.rows("DELETE FROM definitions WHERE digest NOT IN (SELECT definition FROM runs)")
            database.rows("PRAGMA incremental_vacuum")
        database.rows("DELETE FROM drafts WHERE kept < ?", now - max(limits.keep_seconds, limits.keep_at_least_seconds))
        _remove_strays(database, state / "runs", now)
    finally:
        database.close()


def _forget(database: Database, run_id: str, ended_before: float) -> bool:
    """Unless it has been retried meanwhile."""
    if not database.rows("DELETE FROM runs WHERE id = ? AND ended < ? RETURNING 1", run_id, ended_before):
        return False
    for table in ("journal", "waits", "inbox", "signals"):
        database.rows(f"DELETE FROM {table} WHERE run = ?", run_id)
    return True


def _remove_strays(database: Database, folders: Path, now: float) -> None:
    """Folders whose run a crash kept from being stored, or from being removed whole."""
    with suppress(OSError):
        for entry in os.scandir(folders):
            if not database.rows("SELECT 1 FROM runs WHERE id = ?", entry.name) and entry.stat().st_mtime < now - 3600:
                shutil.rmtree(entry.path, ignore_errors=True)


def folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
