"""JSON with a long list of maps, read in pieces: the text is never all in memory, and other threads get turns."""

import os
import re
from contextlib import suppress
from typing import BinaryIO

from flowtool.values import Json, decode, encode

_PIECE_BYTES = 256 * 1024
_FIRST_ROW = re.compile(rb'\[\s*\{\s*("[^"]{0,100}")')


def read_in_pieces(file: BinaryIO) -> Json:
    """None for a text with no such list, or with a mistake, which a parse of the whole explains."""
    start = file.read(_PIECE_BYTES)
    if not (first := _FIRST_ROW.search(start)):
        return None
    opening, mark = start[: first.start() + 1], os.urandom(16).hex()
    rows, unparsed = _leading_rows(file, start[len(opening) :], first[1])
    # The rest is parsed as it stands, with a mark in the place of those rows.
    rest = bytearray(opening + encode(mark) + b"," + unparsed)
    while more := file.read(_PIECE_BYTES):
        rest += more
    with suppress(ValueError, RecursionError):
        if marked := _list_starting(mark, value := decode(rest)):
            marked[:1] = rows
            return value
    return None


def _leading_rows(file: BinaryIO, held: bytes, first_key: bytes) -> tuple[list[Json], bytes]:
    """Each cut is a guess, which the parser proves: one that is not between two rows leaves a piece that is no list."""
    between_rows = re.compile(rb"\}\s*,(?=\s*\{\s*" + re.escape(first_key) + rb")")
    rows: list[Json] = []
    with suppress(ValueError, RecursionError):
        while cut := between_rows.search(more := file.read(_PIECE_BYTES)):
            rows += decode(b"[" + held + more[: cut.start()] + b"}]")
            held = more[cut.end() :]
    return rows, held + more


def _list_starting(mark: str, value: Json) -> list[Json] | None:
    if isinstance(value, list) and value[:1] == [mark]:
        return value
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, (_list_starting(mark, each) for each in inner)), None)
