"""One row of a CSV text."""

from typing import NamedTuple


class Row(NamedTuple):
    line: int
    cells: list[str]
    after_gap: bool
    """An empty row stands above it."""

    @property
    def values(self) -> list[str]:
        return [value for cell in self.cells if (value := cell.strip())]

    def value(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""
