"""What a run has stored, a page at a time however large it is. Only masked copies are read."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec.json

from flowtool.runtime.effort import work
from flowtool.runtime.outputs.artifacts import Artifacts
from flowtool.runtime.outputs.reader import Outputs
from flowtool.runtime.records import Blob, Output
from flowtool.values import Json, decode

PAGE_BYTES = 64 * 1024


@dataclass(frozen=True)
class Stored:
    _artifacts: Artifacts
    _output: Output
    _shown: Blob

    @property
    def size(self) -> int:
        return self._shown.size

    @property
    def is_structured(self) -> bool:
        return self._output.is_structured

    @property
    def suffix(self) -> str:
        if self._output.body is None:
            return "json"
        if self._output.format not in (None, "text"):
            return str(self._output.format)
        return "bin" if self.page(0) is None else "txt"

    def whole(self) -> Path | str:
        return self._artifacts.path(self._shown) if self._shown.file else self._shown.text

    def page(self, offset: int) -> str | None:
        """None for bytes that are not text."""
        with self._artifacts.open(self._shown) as file:
            file.seek(offset)
            raw = file.read(PAGE_BYTES + 3)
        # A character that a page's edge cuts belongs to the page where it starts.
        raw = raw[_whole_from(raw, 0) if offset else 0 : _whole_from(raw, PAGE_BYTES)]
        text = raw.decode(errors="replace")
        if self.size <= PAGE_BYTES and (self._output.body is None or self._output.format == "json"):
            with suppress(ValueError, RecursionError):  # a mask in place of a number breaks the syntax
                text = decode(raw) if raw.startswith(b'"') else msgspec.json.format(text, indent=2)
        return None if "\0" in text else text

    def fields(self) -> dict[str, Json]:
        """What the step gave beside its output, less what is empty. Of a long text, such as `stderr`, the end."""
        if (blob := self._output.fields) is None:
            return {}
        raw = self._artifacts.read(blob.masked or blob)
        try:
            fields = decode(raw)
        except ValueError:  # as in `page`
            fields = {"fields": raw.decode(errors="replace")}
        return {name: _end_of(value) for name, value in fields.items() if value not in ("", None, [], {})}


async def stored(outputs: Outputs, key: str | None) -> Stored | None:
    if key is None or (output := outputs.of(key)) is None:
        return None
    blob = output.body or output.data or Blob()
    if output.encoding != "utf-8":  # a secret shows, and can be masked, only once it is decoded
        text = await work(partial(outputs.text, key, output, True))
        blob = Blob(text, size=len(text.encode()))
    return Stored(outputs.artifacts, output, blob.masked or blob)


def _whole_from(raw: bytes, position: int) -> int:
    """The first start of a UTF-8 character at or after a position."""
    return next((at for at in range(position, position + 3) if at >= len(raw) or raw[at] >> 6 != 2), position + 3)


def _end_of(value: Json) -> Json:
    return "…" + value[-PAGE_BYTES:] if isinstance(value, str) and len(value) > PAGE_BYTES else value
