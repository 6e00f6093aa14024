"""Reading what a run's operations have kept: as data, text, lines or a file."""

from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from threading import RLock
from typing import TypeAlias

from flowtool.errors import FlowError
from flowtool.language.settings.limits import Limits
from flowtool.runtime.effort import QUICK_BYTES, TooHeavy
from flowtool.runtime.formats import parse, to_text
from flowtool.runtime.formats.rows import read_in_pieces
from flowtool.runtime.outputs.artifacts import Artifacts
from flowtool.runtime.outputs.cache import Cache
from flowtool.runtime.records import Blob, Output, Record
from flowtool.runtime.secrecy.masking import MASK
from flowtool.values import Json, as_text, decode, encode

_CacheKey: TypeAlias = tuple[str, Hashable, bool]
_PLAIN_FORMATS = (None, "json", "jsonl", "text")


class Outputs:
    """Each reading takes `masked`, for the copy that hides secrets, and `quick`, for the event loop."""

    def __init__(self, artifacts: Artifacts, limits: Limits) -> None:
        self.artifacts = artifacts
        self.limits = limits
        self.records: dict[str, Record] = {}
        self.cache = Cache()
        self._digests: dict[str, bytes] = {}
        self._text_files: dict[tuple[str, bool], tuple[str, int]] = {}
        self._parsing = RLock()

    def of(self, key: str | None) -> Output | None:
        record = self.records.get(key) if key else None
        return record.output if record else None

    def value(self, key: str | None, masked: bool, quick: bool) -> Json:
        """The output: `data` where the step is structured, else `text`."""
        output = self.of(key)
        if key is None or output is None:
            return None
        return (self.data if output.is_structured else self.text)(key, output, masked, quick)

    def data(self, key: str, output: Output, masked: bool, quick: bool) -> Json:
        if output.data:
            return self._parsed(key, "data", output.data, masked, quick, self._json)
        body = output.body or Blob()
        value = self._parsed(key, "data", body, masked, quick, partial(self._body, output))
        is_plain = output.format in _PLAIN_FORMATS and output.encoding == "utf-8"
        return self._masked_anew(key, "data", body, value, quick) if masked and not is_plain else value

    def text(self, key: str, output: Output, masked: bool, quick: bool) -> Json:
        def read(blob: Blob) -> str:
            text = to_text(self.artifacts.read(blob), output.encoding)
            return text.rstrip("\r\n") if output.trim else text

        def write(_: Blob) -> str | None:
            value = self.data(key, output, masked, quick)
            return None if value is None else as_text(value)

        if output.body is None:
            return self._parsed(key, "text", output.data, masked, quick, write) if output.data else None
        text = self._parsed(key, "text", output.body, masked, quick, read)
        is_plain = output.encoding == "utf-8"
        return self._masked_anew(key, "text", output.body, text, quick) if masked and not is_plain else text

    def lines(self, key: str, output: Output, masked: bool, quick: bool) -> Json:
        def read(blob: Blob) -> list[str]:
            text = self.text(key, output, masked, quick) or ""
            return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []

        part = "masked lines" if masked and output.encoding != "utf-8" else "lines"
        return self._parsed(key, part, output.body or output.data or Blob(), masked, quick, read)

    def path(self, key: str, output: Output, masked: bool, quick: bool) -> str:
        blob = output.body or output.data or Blob()
        blob = (masked and blob.masked) or blob
        if quick and not self.artifacts.is_at_hand(blob):
            raise TooHeavy
        if output.body is None:
            with self.artifacts.open(blob) as file:
                is_text = file.read(1) == b'"'
            if is_text:  # kept as JSON, but its file holds the text itself
                return str(self._text_file(key, output, masked, quick))
        return str(self.artifacts.path(blob))

    def field(self, key: str, output: Output, name: str, masked: bool, quick: bool) -> Json:
        if output.fields is None:
            return None
        return self._parsed(key, "fields", output.fields, masked, quick, self._json).get(name)

    def digest(self, blob: Blob | None, quick: bool) -> bytes:
        if blob is None or blob.file is None:
            return blob.text.encode() if blob else b""
        if blob.file not in self._digests:
            if quick and (blob.size > QUICK_BYTES or not self.artifacts.is_at_hand(blob)):
                raise TooHeavy
            self._digests[blob.file] = self.artifacts.digest(blob)
        return self._digests[blob.file]

    def is_intact(self, record: Record) -> bool:
        output = record.output
        blobs = (output.data, output.body, output.fields) if output else ()
        return all(self.artifacts.has(blob) for blob in blobs if blob)

    def _text_file(self, key: str, output: Output, masked: bool, quick: bool) -> Path:
        known = self._text_files.get((key, masked))
        if not (known and self.artifacts.is_whole(*known)):
            content = self.data(key, output, masked, quick).encode()
            known = self._text_files[key, masked] = self.artifacts.put_file(content).name, len(content)
        return self.artifacts.files / known[0]

    def _body(self, output: Output, blob: Blob) -> Json:
        if output.format in (None, "json") and output.encoding == "utf-8":
            return self._json(blob, partial(_parse, output=output))
        return _parse(self.artifacts.read(blob), output)

    def _json(self, blob: Blob, parse_whole: Callable[[bytes], Json] = decode) -> Json:
        if blob.size > QUICK_BYTES:
            with self.artifacts.open(blob) as file:
                if value := read_in_pieces(file):
                    return value
        return parse_whole(self.artifacts.read(blob))

    def _masked_anew(self, key: str, part: str, blob: Blob, value: Json, quick: bool) -> Json:
        """Decoding or unescaping can bring out a secret that the bytes did not show."""
        masker = self.artifacts.masker

        def mask(_: Blob) -> Json:
            return masker.value(value) if masker.finds(encode(value)) else value

        # Cached under the masker, as a new one knows more secrets.
        return self._parsed(key, (part, masker), blob, True, quick, mask) if masker.secrets else value

    def _parsed(
        self, key: str, part: Hashable, blob: Blob, masked: bool, quick: bool, read: Callable[[Blob], Json]
    ) -> Json:
        shown = (masked and blob.masked) or blob
        cache_key = (key, part, shown is not blob)
        if cached := self.cache.get(cache_key):
            return cached[0]
        if blob.size > self.limits.read_bytes:
            raise FlowError(
                "too_large",
                f"the output is {blob.size:,} bytes, and an expression reads {self.limits.read_bytes:,} at most"
                " (limits.read_bytes). Hand its `path` to a script",
            )
        if blob.size <= QUICK_BYTES and (not quick or self.artifacts.is_at_hand(shown)):
            return self._load(cache_key, blob, shown, read)
        if quick:
            raise TooHeavy
        with self._parsing:  # items that need the same large output parse it once
            cached = self.cache.get(cache_key)
            return cached[0] if cached else self._load(cache_key, blob, shown, read)

    def _load(self, key: _CacheKey, blob: Blob, shown: Blob, read: Callable[[Blob], Json]) -> Json:
        try:
            value = read(shown)
        except (FlowError, ValueError):
            if shown is blob:
                raise
            # The mask broke the syntax, as it does in place of a number.
            self.artifacts.recall_secrets()
            value = self.artifacts.masker.value(read(blob)) if self._masks_whole_secrets(blob, shown) else MASK
        self.cache.put(key, value, blob.size)
        return value

    def _masks_whole_secrets(self, blob: Blob, shown: Blob) -> bool:
        """If not, it hides one that an expression cut or changed, which the masker would not find again."""
        mask, read = self.artifacts.masker.mask, self.artifacts.read
        return mask(read(blob)) == mask(read(shown))


def _parse(raw: bytes, output: Output) -> Json:
    if output.format == "text" and output.trim:
        raw = raw.rstrip(b"\r\n")
    try:
        return parse(
            raw,
            output.format or "json",
            encoding=output.encoding,
            separator=output.separator,
            skip_lines=output.skip_lines,
            skip_footer=output.skip_footer,
        )
    except FlowError as error:
        if output.format:
            raise
        hint = "For the plain text read `text` or `lines`; for another format set `parse` on that step"
        raise FlowError(error.code, f"{error.message.rstrip('.')}. {hint}") from None
