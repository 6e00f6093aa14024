"""What a spreadsheet puts under a table: a row of totals, and notes. A row is left out only on proof."""

import math
import re
from collections.abc import Sequence

from flowtool.runtime.formats.table_row import Row
from flowtool.values import clip

_WORD = (
    r"(?:(?:sub)?total(?:s|e|es|i|en|t)?|totaal|sum|summe|summa|suma|somme|gesamt(?:summe|ergebnis)?|insgesamt"
    r"|razem|celkem|toplam|yhteensä|итого|всего|合計|合计|总计|總計|総計|합계)"
)
_LABEL = re.compile(rf"(?i)\W*(?:grand )?{_WORD}(?: g[eé]n[eé]ral| geral| \([^)]*\))?\W*")
_SUBTOTAL = re.compile(rf"(?i)\b{_WORD}\W*$")
_MENTION = re.compile(rf"(?i)\b(?:{_WORD}|overall)\b")
_ALL = re.compile(r"(?i)\ball\b")
_AMOUNT = re.compile(
    r"(?P<before>\W{0,4}?(?:[A-Z]{1,3}\W{0,4}?)?)"
    r"(?P<digits>[.,]?\d[\d.,'\s]{0,40}(?:[eE][-+]?\d{1,2})?)"
    r"(?P<after>\W{0,4}(?:[^\W\d]{1,3}\.?)?)"
)


def footer_length(rows: Sequence[Row]) -> int:
    """How many of the last rows are surely not data. Raises ValueError where one may be either."""
    end = len(rows)
    while end and _is_note(rows[end - 1]):
        end -= 1
    if not end:
        return 0
    last, above, notes = rows[end - 1], rows[: end - 1], rows[end:]
    if above and _may_be_totals(last, above):
        if not notes and _is_totals(last, above):
            return 1
        raise _unsure(last, "a row of totals", len(notes) + 1, above)
    if notes and len(last.values) > 1 and _follows_the_only_gap(notes[0], rows[:end]):
        raise _unsure(notes[0], "a note under the table", len(notes), above)
    return 0


def _is_note(row: Row) -> bool:
    return len(row.values) == 1 and not _AMOUNT.fullmatch(row.values[0])


def _may_be_totals(row: Row, above: Sequence[Row]) -> bool:
    if not _number_columns(row):
        return False
    first, *others = row.values  # a label leads its row; after an id or a name, such words are mostly data
    if _LABEL.fullmatch(first):
        return True
    if _MENTION.search(first) or any(map(_LABEL.fullmatch, others)):
        return _stands_apart(row, above) or _addends(row, above) > 1
    if _ALL.search(first):
        return _follows_the_only_gap(row, above) or _addends(row, above) > 1
    # With no word to go by, the ids 1, 2 and 3 must not pass for a sum.
    has_only_numbers = all(map(_AMOUNT.fullmatch, row.values))
    return has_only_numbers and _stands_apart(row, above) and _addends(row, above) > (2 if row.cells[0].strip() else 1)


def _is_totals(row: Row, above: Sequence[Row]) -> bool:
    """It holds only a label and sums, and that is no accident."""
    words = [value for value in row.values if not _AMOUNT.fullmatch(value)]
    is_labelled = len(words) == 1 and _LABEL.fullmatch(words[0]) is not None
    if is_labelled and _stands_apart(row, above):
        return _addends(row, above) > 1
    could_be_chance = all(re.fullmatch(r"1?\d", value) for value in row.values if value not in words)
    return is_labelled and not could_be_chance and _addends(row, above) > 2


def _stands_apart(row: Row, above: Sequence[Row]) -> bool:
    empty_columns = (index for index, cell in enumerate(row.cells) if not cell.strip())
    lacks_what_all_have = any(all(each.value(index) for each in above) for index in empty_columns)
    return lacks_what_all_have or _follows_the_only_gap(row, above)


def _follows_the_only_gap(row: Row, above: Sequence[Row]) -> bool:
    return row.after_gap and not any(each.after_gap for each in above)


def _addends(row: Row, above: Sequence[Row]) -> int:
    """How many numbers at most go into one of its sums; 0 unless each of its numbers is its column's sum."""
    most = 0
    for index in _number_columns(row):
        for decimal_mark in ".,":
            numbers = [number for each in above if (number := _number(each.value(index), decimal_mark))]
            if math.isclose(sum(numbers), _number(row.value(index), decimal_mark), abs_tol=1e-6):
                most = max(most, len(numbers))
                break
        else:
            return 0
    return most


def _number_columns(row: Row) -> list[int]:
    return [index for index, cell in enumerate(row.cells) if _AMOUNT.fullmatch(cell.strip())]


def _number(text: str, decimal_mark: str) -> float:
    """An amount such as `$1,200.50`, `(15)` or `1.200,5 €`. Other text counts as 0, as in a spreadsheet's sum."""
    if not (amount := _AMOUNT.fullmatch(text)):
        return 0
    digits = re.sub(rf"[^\deE+\-{decimal_mark}]", "", amount["digits"]).replace(",", ".")
    sign = -1 if set(amount["before"] + amount["after"]) & set("-\u2212(") else 1
    return sign * float(digits) if re.fullmatch(r"\d*\.?\d+(?:[eE][-+]?\d+)?", digits) else 0


def _unsure(row: Row, what: str, length: int, above: Sequence[Row]) -> ValueError:
    inner = next((each for each in above if any(map(_SUBTOTAL.search, each.values))), None)
    return ValueError(
        f"line {row.line} may be {what}: {clip(', '.join(row.values), 200)}. "
        f"To leave it out, set `skip_footer: {length}`; if it is data, set `skip_footer: 0`"
        + (f". Line {inner.line} may be a subtotal, which stays in the data" if inner else "")
    )
