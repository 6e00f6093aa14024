"""Text. Positions count characters, from 0."""

import string
from typing import Any
from urllib.parse import quote

from flowtool.language.cel.budget import SLOT, Meter
from flowtool.language.cel.errors import Failure
from flowtool.language.cel.functions.table import List, function
from flowtool.language.cel.kinds import describe
from flowtool.language.cel.operators import equal
from flowtool.language.cel.output import check_size, text_of
from flowtool.values import clip

PIECE_BYTES = SLOT + 50  # one more string in a list, before its characters
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
_QUOTED = {ord(raw): f"\\{letter}" for raw, letter in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)}


def _position(within: str | List, position: int) -> int:
    if not 0 <= position <= len(within):
        raise Failure(f"Position {clip(str(position), 30)} is outside 0 to {len(within)}")
    return position


@function("startsWith", "Whether text begins with a prefix.")
def starts_with(text: str, prefix: str) -> bool:
    return text.startswith(prefix)


@function("endsWith", "Whether text ends with a suffix.")
def ends_with(text: str, suffix: str) -> bool:
    return text.endswith(suffix)


@function("charAt", "The character at a position.")
def char_at(text: str, position: int) -> str:
    return text[_position(text, position) : position + 1]


def _find(meter: Meter, whole: str | List, part: Any, start: int, backwards: bool) -> int:
    if isinstance(whole, list):
        positions = range(min(start, len(whole) - 1), -1, -1) if backwards else range(start, len(whole))
        return next((at for at in meter.paced(positions) if equal(meter, part, whole[at])), -1)
    if not isinstance(part, str):
        raise Failure(f"A string holds strings, not {describe(part)}")
    return whole.rfind(part, 0, start + len(part)) if backwards else whole.find(part, start)


@function("indexOf", "Where a part or an item first is, from start on; else -1.")
def index_of(meter: Meter, whole: str | List, part: Any, start: int = 0) -> int:
    return _find(meter, whole, part, _position(whole, start), backwards=False)


@function("lastIndexOf", "Where a part or an item last is, from start back; else -1.")
def last_index_of(meter: Meter, whole: str | List, part: Any, start: int | None = None) -> int:
    return _find(meter, whole, part, len(whole) if start is None else _position(whole, start), backwards=True)


@function("substring", "The characters from start up to end; both must lie within the text.")
def substring(text: str, start: int, end: int | None = None) -> str:
    if end is not None and _position(text, end) < start:
        raise Failure("substring() ends before it starts")
    return text[_position(text, start) : end]


@function("lowerAscii", "Text with A to Z in lower case.")
def lower_ascii(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_LOWER)


@function("upperAscii", "Text with a to z in upper case.")
def upper_ascii(text: str) -> str:
    return text.upper() if text.isascii() else text.translate(_UPPER)


@function("trim", "Text without white space at its ends.")
def trim(text: str) -> str:
    return text.strip()


@function("replace", "Text with new in place of old, everywhere or so many times.")
def replace(meter: Meter, text: str, old: str, new: str, count: int = -1) -> str:
    times = text.count(old) if count < 0 else min(count, text.count(old))
    meter.allow(meter.built + len(text) + times * (len(new) - len(old)))
    return text.replace(old, new, times)


@function("split", "The pieces between separators, at most limit of them; '' splits into characters.")
def split(meter: Meter, text: str, separator: str, limit: int = -1) -> List:
    pieces = text.count(separator) + 1 if separator else len(text)
    pieces = pieces if limit < 0 else min(limit, pieces)
    meter.reserve(len(text) + pieces * PIECE_BYTES)
    if not pieces:
        return []
    return text.split(separator, pieces - 1) if separator else [*text[: pieces - 1], text[pieces - 1 :]]


@function("join", "The items as one text, each as string() gives it; null is an error.")
def join(meter: Meter, items: List, separator: str = "") -> str:
    if not set(map(type, items)) <= {str}:
        if None in items:
            raise Failure("join() was given a null item: filter it out, or write default(x, '')")
        check_size(meter, items)
        items = [text_of(meter, item) for item in meter.paced(items)]
    meter.allow(meter.built + sum(map(len, items)) + len(separator) * (len(items) - 1))
    return separator.join(items)


def _length(length: int) -> int:
    if length < 0:
        raise Failure("A length is 0 or more")
    return length


@function("truncate", "The first characters of text, or items of a list, at most length of them.")
def truncate(meter: Meter, value: str | List, length: int) -> str | List:
    if isinstance(value, list):
        meter.reserve(min(_length(length), len(value)) * SLOT)
    return value[: _length(length)]


@function("tail", "The last characters of text, or items of a list, at most length of them.")
def tail(meter: Meter, value: str | List, length: int) -> str | List:
    if isinstance(value, list):
        meter.reserve(min(_length(length), len(value)) * SLOT)
    return value[max(len(value) - _length(length), 0) :]


@function("basename", "The last part of a path.")
def basename(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


@function("urlPath", "A path for a URL: each segment percent-encoded, / kept, and . and .. refused.")
def url_path(meter: Meter, path: str | int) -> str:
    text = str(path)
    if "/./" in f"/{text}/" or "/../" in f"/{text}/":
        raise Failure("urlPath() refuses a segment that is . or ..")
    meter.allow(meter.built + 3 * len(text.encode()))
    return quote(text)


@function("strings.quote", "Text as a CEL string literal.")
def quote_(text: str) -> str:
    return f'"{text.translate(_QUOTED)}"'
