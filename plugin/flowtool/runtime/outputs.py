"""Reading what a run's operations have kept: as data, text, lines or a file."""

from collections.abc import Callable
from threading import Lock, RLock
from typing import TypeAlias

from flowtool.errors import FlowError
from flowtool.language.limits import Limits
from flowtool.runtime.artifacts import Artifacts
from flowtool.runtime.effort import QUICK_BYTES, TooHeavy
from flowtool.runtime.formats import parse, to_text
from flowtool.runtime.records import Blob, Output, Record
from flowtool.values import Json, as_text, decode

_CacheKey: TypeAlias = tuple[str, str, bool]
_CACHED_BYTES = 64 * 2**20
_CACHED_AT_LEAST = 4


class Outputs:
    """Each reading takes `masked`, for the copy that hides secrets, and `quick`, for the event loop."""

    def __init__(self, artifacts: Artifacts, limits: Limits) -> None:
        self.artifacts = artifacts
        self.limits = limits
        self.records: dict[str, Record] = {}
        self._cache: dict[_CacheKey, tuple[Json, int]] = {}
        self._cached_bytes = 0
        self._caching = Lock()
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
            return self._parsed(key, "data", output.data, masked, quick, decode)
        return self._parsed(key, "data", output.body or Blob(), masked, quick, lambda raw: _parse(raw, output))

    def text(self, key: str, output: Output, masked: bool, quick: bool) -> Json:
        def read(raw: bytes) -> str:
            text = to_text(raw, output.encoding)
            return text.rstrip("\r\n") if output.trim else text

        if output.body is None:
            value = self.data(key, output, masked, quick) if output.data else None
            return None if value is None else as_text(value)
        return self._parsed(key, "text", output.body, masked, quick, read)

    def lines(self, key: str, output: Output, masked: bool, quick: bool) -> Json:
        def read(raw: bytes) -> list[str]:
            text = self.text(key, output, masked, quick) or ""
            return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []

        return self._parsed(key, "lines", output.body or output.data or Blob(), masked, quick, read)

    def path(self, key: str, output: Output, masked: bool, quick: bool) -> str:
        blob = output.body or output.data or Blob()
        blob = (masked and blob.masked) or blob
        if output.body is None:
            with self.artifacts.open(blob) as file:
                is_text = file.read(1) == b'"'
            if is_text:  # kept as JSON, but its file holds the text itself
                return str(self.artifacts.put_file(self.data(key, output, masked, quick).encode()))
        return str(self.artifacts.path(blob))

    def field(self, key: str, output: Output, name: str, masked: bool, quick: bool) -> Json:
        if output.fields is None:
            return None
        return self._parsed(key, "fields", output.fields, masked, quick, decode).get(name)

    def digest(self, key: str, part: str, blob: Blob | None, quick: bool) -> bytes:
        if blob is None or blob.file is None:
            return blob.text.encode() if blob else b""
        if (cached := self._cache.get((key, "digest of " + part, False))) is None:
            if quick and blob.size > QUICK_BYTES:
                raise TooHeavy
            cached = self.remember((key, "digest of " + part, False), self.artifacts.digest(blob), 0)
        return cached[0]  # type: ignore[no-any-return]

    def forget(self) -> None:
        """Free the parsed outputs now, rather than when the collector next looks for cycles."""
        with self._caching:
            self._cache, self._cached_bytes = {}, 0

    def remember(self, key: _CacheKey, value: Json, size: int) -> tuple[Json, int]:
        entry = value, max(size, 512)
        with self._caching:
            self._cached_bytes += entry[1] - self._cache.pop(key, (None, 0))[1]
            self._cache[key] = entry
            if self._cached_bytes > _CACHED_BYTES:
                for oldest in list(self._cache)[:-_CACHED_AT_LEAST]:
                    self._cached_bytes -= self._cache.pop(oldest)[1]
                    if self._cached_bytes <= _CACHED_BYTES // 2:
                        break
        return entry

    def _parsed(
        self, key: str, part: str, blob: Blob, masked: bool, quick: bool, read: Callable[[bytes], Json]
    ) -> Json:
        shown = (masked and blob.masked) or blob
        cache_key = (key, part, shown is not blob)
        if cached := self._cache.get(cache_key):
            return cached[0]
        if blob.size > self.limits.read_bytes:
            raise FlowError(
                "too_large",
                f"the output is {blob.size:,} bytes, and an expression reads {self.limits.read_bytes:,} at most"
                " (limits.read_bytes). Hand its `path` to a script",
            )
        if blob.size <= QUICK_BYTES:
            return self._load(cache_key, blob, shown, read)
        if quick:
            raise TooHeavy
        with self._parsing:  # items that need the same large output parse it once
            cached = self._cache.get(cache_key)
            return cached[0] if cached else self._load(cache_key, blob, shown, read)

    def _load(self, key: _CacheKey, blob: Blob, shown: Blob, read: Callable[[bytes], Json]) -> Json:
        try:
            value = read(self.artifacts.read(shown))
        except (FlowError, ValueError):
            if shown is blob:
                raise
            # The mask broke the syntax, as it does in place of a number.
            self.artifacts.recall_secrets()
            value = self.artifacts.masker.value(read(self.artifacts.read(blob)))
        return self.remember(key, value, blob.size)[0]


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
        )
    except FlowError as error:
        if output.format:
            raise
        hint = "For the plain text read `text` or `lines`; for another format set `parse` on that step"
        raise FlowError(error.code, f"{error.message.rstrip('.')}. {hint}") from None
