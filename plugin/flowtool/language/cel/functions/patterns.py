"""Regular expressions, by RE2, whose time is linear in the text."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from flowtool.language.cel.budget import Meter
from flowtool.language.cel.errors import Failure
from flowtool.language.cel.functions.table import List, function
from flowtool.language.cel.functions.text import PIECE_BYTES
from flowtool.values import clip


@lru_cache(maxsize=128)
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0]
        reason = reason.decode(errors="replace") if isinstance(reason, bytes) else str(reason)
        raise Failure(f"Not an RE2 pattern, which has no lookaround or \\1 ({clip(reason, 80)})") from None


def _extracts(text: str, pattern: str) -> Iterator[str]:
    compiled = _compiled(pattern)
    if compiled.groups > 1:
        raise Failure("The pattern may have one group at most: write the others as (?:…)")
    return (match[compiled.groups] or "" for match in compiled.finditer(text))


@function("matches", "Whether a pattern matches anywhere in text.")
def matches(text: str, pattern: str) -> bool:
    return _compiled(pattern).search(text) is not None


@function("regex.extract", "The first match, or its group if the pattern has one; else null.")
def extract(text: str, pattern: str) -> Any:
    return next(_extracts(text, pattern), None)


@function("regex.extractAll", "Every match, or its group if the pattern has one.")
def extract_all(meter: Meter, text: str, pattern: str) -> List:
    found = []
    for piece in _extracts(text, pattern):
        meter.reserve(len(piece) + PIECE_BYTES)
        found.append(piece)
    return found


@function("regex.replace", "Text with each match, or so many, replaced; \\1 stands for a group.")
def replace(meter: Meter, text: str, pattern: str, replacement: str, count: int = -1) -> str:
    compiled = _compiled(pattern)
    parts: list[str | int] = []
    for position, part in enumerate(re.split(r"(?s)\\(.?)", replacement)):
        if position % 2 == 0 or part == "\\":
            parts.append(part)
        elif re.fullmatch("[0-9]", part) and int(part) <= compiled.groups:
            parts.append(int(part))
        else:
            raise Failure(f"\\{part} in the replacement is not a group of the pattern")

    pieces, end, size = [], 0, meter.built + len(text)
    for number, match in enumerate(compiled.finditer(text)):
        if number == count:
            break
        pieces.append(text[end : match.start()])
        end = match.end()
        for each in parts:
            pieces.append(each if isinstance(each, str) else match[each] or "")
            size += len(pieces[-1])
            meter.allow(size)
    return "".join([*pieces, text[end:]])
