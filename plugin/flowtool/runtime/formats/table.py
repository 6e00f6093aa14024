"""CSV as people and spreadsheets save it. What can be read in two ways is refused, never guessed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from flowtool.runtime.formats.footer import footer_length
from flowtool.runtime.formats.table_row import Row

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t| ]*\n?', re.IGNORECASE)
_SAMPLE_ROWS = 100

csv.field_size_limit(2**31 - 1)


def parse_table(
    text: str, separator: str | None, skip_lines: int | None, skip_footer: int | None
) -> list[dict[str, str]]:
    """One map for each row below the header. Raises ValueError, naming the line."""
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError('`separator` must be one character, such as ";" or "\\t"')
    if "\0" in text:
        raise ValueError("the text holds NUL characters. If it is UTF-16, set `encoding` to utf-16-le")
    lines = io.StringIO(text, newline=None).readlines()
    start = skip_lines or 0
    if start < len(lines) and (declared := _SEPARATOR_LINE.fullmatch(lines[start])):
        separator, start = separator or declared[1], start + 1
    separator = separator or _find_separator(lines, start)
    rows = list(_rows(lines, start, separator, spaced=_is_spaced(lines, start, separator)))
    header_is_given = skip_lines is not None
    if not header_is_given:
        rows = rows[_title_length(rows) :]
    if not rows:
        return []
    header, *body = rows
    del body[max(len(body) - (skip_footer or 0), 0) :]
    records = _records(header, body, header_is_given)  # first, as a misread header is the worse mistake
    return records[: len(body) - footer_length(body)] if skip_footer is None else records


def _rows(lines: list[str], start: int, separator: str, *, spaced: bool = False) -> Iterator[Row]:
    """The rows that hold anything."""
    reader = csv.reader(islice(lines, start, None), delimiter=separator, skipinitialspace=spaced, strict=True)
    line, after_gap = start + 1, False
    try:
        for cells in reader:
            empty = not "".join(cells).strip()
            if not empty:
                yield Row(line, cells, after_gap)
            line, after_gap = start + reader.line_num + 1, empty
    except csv.Error as error:
        raise ValueError(
            f"line {line} has a quote that is not closed where its value ends ({error}). Double a quote "
            "inside a quoted value, or set `separator` or `skip_lines` if the table is being misread"
        ) from None


def _is_spaced(lines: list[str], start: int, separator: str) -> bool:
    """Whether the header is typed as `a, b, c`. Otherwise a leading space is part of its value."""
    sample = islice(_rows(lines, start, separator), _SAMPLE_ROWS)
    header = next((row for row in sample if len(row.values) > 1), None)
    return header is not None and all(cell.startswith(" ") for cell in header.cells[1:])


def _find_separator(lines: list[str], start: int) -> str:
    fits = {separator: _fit(lines, start, separator) for separator in _SEPARATORS}
    best = max(fits.values())
    if not any(best):
        return ","
    first, *rivals = (separator for separator, fit in fits.items() if fit == best)
    if rivals:
        raise ValueError(
            f"from line {start + 1} on, both {first!r} and {rivals[0]!r} could separate the values. Set `separator`"
        )
    return first


def _fit(lines: list[str], start: int, separator: str) -> tuple[int, int]:
    """How many of the first rows the separator splits, and how many of those into equal widths."""
    widths: list[int] = []
    with suppress(ValueError):
        widths.extend(len(row.cells) for row in islice(_rows(lines, start, separator), _SAMPLE_ROWS))
    split = Counter(width for width in widths if width > 1)
    if not split or (widths[0] == 1 and split.total() * 2 < len(widths)):
        return 0, 0  # One column, where a few values happen to hold the character.
    return split.total(), max(split.values())


def _title_length(rows: list[Row]) -> int:
    """A title is a few lone cells, with an empty row between them and a wider table."""
    length = next((index for index, row in enumerate(rows) if len(row.values) > 1), 0)
    return length if length and rows[length].after_gap and len(rows) - length > length else 0


def _records(header: Row, rows: list[Row], header_is_given: bool) -> list[dict[str, str]]:
    headings = [cell.strip() for cell in header.cells]
    width = len(headings)
    unnamed = [index for index, heading in enumerate(headings) if not heading]
    # Row labels often have no heading. Elsewhere, a missing one suggests that this is not the header.
    suspect = [] if header_is_given else [index for index in unnamed if index > 0]
    for row in rows:
        row.cells.extend([""] * (width - len(row.cells)))
        for index in (*suspect, *range(width, len(row.cells))):
            if row.cells[index].strip():
                raise _no_heading(header, row, index)
    for index in unnamed:
        if any(row.cells[index].strip() for row in rows):
            headings[index] = f"column_{index + 1}"
    columns = _columns(headings).items()
    return [{name: row.cells[index] for name, index in columns} for row in rows]


def _columns(headings: list[str]) -> dict[str, int]:
    """Each column's place by its name. A repeated heading is numbered: `name`, `name_2`."""
    columns: dict[str, int] = {}
    written = set(headings)
    repeats: Counter[str] = Counter()
    for index, heading in enumerate(headings):
        name = heading
        while name in columns or (name != heading and name in written):
            repeats[heading] += 1
            name = f"{heading}_{repeats[heading] + 1}"
        if name:
            columns[name] = index
    return columns


def _no_heading(header: Row, row: Row, index: int) -> ValueError:
    otherwise = (
        f"If line {header.line} is the header, set `skip_lines: {header.line - 1}`"
        if index < len(header.cells)
        else "Otherwise set `separator`, or quote the value that holds one"
    )
    return ValueError(
        f"line {row.line} has a value in column {index + 1}, which has no heading on line {header.line}. "
        f"If the header is line {row.line}, set `skip_lines: {row.line - 1}`. {otherwise}"
    )
