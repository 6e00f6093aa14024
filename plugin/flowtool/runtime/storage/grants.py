"""The powers that a person has granted for good, and the project's servers that they trust."""

from collections.abc import Sequence

from flowtool.runtime.storage.database import Database


class Grants:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, power: str, now: float, definition: str = "") -> None:
        """With `definition`, for that exact workflow alone."""
        self._db.rows("INSERT OR IGNORE INTO grants VALUES (?, ?, ?)", power, definition, now)

    def for_definition(self, definition: str = "") -> list[str]:
        return [power for (power,) in self._db.rows("SELECT power FROM grants WHERE definition IN ('', ?)", definition)]

    def all(self) -> Sequence[tuple[str, str, float]]:
        return self._db.rows("SELECT power, definition, granted FROM grants ORDER BY granted")

    def remove(self, power: str) -> None:
        self._db.rows("DELETE FROM grants WHERE power = ?", power)
