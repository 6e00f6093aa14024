"""What a run has stored, a page at a time however large it is. Only masked copies are read."""

from contextlib import suppress
from typing import NamedTuple

import msgspec.json

from flowtool.runtime.artifacts import Artifacts
from flowtool.runtime.records import Blob, Output
from flowtool.values import decode

PAGE_BYTES = 64 * 1024


class Excerpt(NamedTuple):
    text: str | None
    """None for bytes that are not text."""
    offset: int
    end: int
    size: int


def shown_blob(output: Output) -> Blob:
    blob = output.body or output.data or Blob()
    return blob.masked or blob


def excerpt(artifacts: Artifacts, output: Output, offset: int = 0) -> Excerpt:
    blob = shown_blob(output)
    offset = min(offset, blob.size)
    with artifacts.open(blob) as file:
        file.seek(offset)
        raw = file.read(PAGE_BYTES + 3)
    # A character that a page's edge cuts belongs to the page where it starts.
    raw = raw[_whole_from(raw, 0) if offset else 0 : _whole_from(raw, PAGE_BYTES)]
    text = raw.decode(output.encoding, errors="replace")
    if blob.size <= PAGE_BYTES and (output.body is None or output.format == "json"):
        with suppress(ValueError, RecursionError):  # a mask in place of a number breaks the syntax
            text = decode(raw) if raw.startswith(b'"') else msgspec.json.format(text, indent=2)
    return Excerpt(None if "\0" in text else text, offset, min(offset + PAGE_BYTES, blob.size), blob.size)


def _whole_from(raw: bytes, position: int) -> int:
    """The first start of a UTF-8 character at or after a position."""
    return next((at for at in range(position, position + 3) if at >= len(raw) or raw[at] >> 6 != 2), position + 3)
