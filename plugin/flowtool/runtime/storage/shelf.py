"""Drafts, and the versions of saved workflows."""

from collections.abc import Sequence

from flowtool.runtime.storage.database import Database


class Shelf:
    def __init__(self, database: Database) -> None:
        self._db = database

    def keep_draft(self, draft_id: str, text: str, now: float) -> None:
        self._db.rows("INSERT OR REPLACE INTO drafts VALUES (?, ?, ?)", draft_id, text, now)

    def draft(self, draft_id: str) -> str | None:
        text: str | None = self._db.value("SELECT text FROM drafts WHERE id = ?", draft_id)
        return text

    def keep_version(self, name: str, version: str, text: str, now: float) -> None:
        self._db.rows("INSERT OR IGNORE INTO versions VALUES (?, ?, ?, ?)", name, version, text, now)

    def versions(self, name: str) -> Sequence[tuple[str, float]]:
        """Newest first, each with when it was saved."""
        return self._db.rows("SELECT version, saved FROM versions WHERE name = ? ORDER BY rowid DESC", name)

    def version_text(self, name: str, version: str) -> str | None:
        text: str | None = self._db.value("SELECT text FROM versions WHERE name = ? AND version = ?", name, version)
        return text
