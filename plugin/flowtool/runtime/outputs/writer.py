"""An output while its step is making it."""

from flowtool.errors import FlowError
from flowtool.language.syntax import Parse
from flowtool.runtime.effort import QUICK_BYTES, TooHeavy
from flowtool.runtime.outputs.artifacts import Sink
from flowtool.runtime.outputs.reader import Outputs
from flowtool.runtime.records import Blob, Output
from flowtool.values import Json, as_text, encode

_NO_DATA = object()


class OutputWriter:
    __slots__ = ("_data", "_outputs", "_sink", "encoding", "fields", "format", "trim")

    def __init__(self, outputs: Outputs) -> None:
        self.format: str | None = None
        self.encoding = "utf-8"
        self.trim = False
        self.fields: dict[str, Json] = {}
        self._outputs = outputs
        self._sink: Sink | None = None
        self._data: Json = _NO_DATA

    def write(self, chunk: bytes) -> None:
        self._sink = self._sink or Sink(self._outputs.artifacts)
        check_size(self._outputs, self._sink.size + len(chunk))
        try:
            self._sink.write(chunk)
        except FlowError:  # on a full disk, the journal needs the room to record the failure
            self.discard()
            self._sink = None
            raise

    def set_data(self, value: Json) -> None:
        self._data = value

    def attach(self, content: bytes, suffix: str) -> str:
        return str(self._outputs.artifacts.put_file(content, suffix))

    def discard(self) -> None:
        if self._sink:
            self._sink.discard()

    def close(self, key: str, parse: Parse | None, quick: bool) -> Output:
        sink, outputs = self._sink, self._outputs
        if quick and sink and sink.has_secret and sink.size > QUICK_BYTES:
            raise TooHeavy
        fields = put_value(outputs, key, self.fields, quick, "fields") if self.fields else None
        data = body = None
        if self._data is not _NO_DATA and parse is None:
            data = put_value(outputs, key, self._data, quick)
        if sink:
            body = sink.close()
        elif data is None:
            body = outputs.artifacts.put(b"" if self._data is _NO_DATA else as_text(self._data).encode())
        output = Output(data, body, fields, self.format, None, None, self.encoding, self.trim)
        if parse:
            output.format, output.separator = parse.format, parse.separator
            output.skip_lines, output.skip_footer = parse.skip_lines, parse.skip_footer
        return output


def put_value(outputs: Outputs, key: str, value: Json, quick: bool, part: str = "data") -> Blob:
    content = encode(value)
    if len(content) <= QUICK_BYTES:
        return outputs.artifacts.put(content)
    if quick and len(content) > 8 * QUICK_BYTES:
        raise TooHeavy
    check_size(outputs, len(content))
    outputs.cache.put((key, part, False), value, len(content))
    return outputs.artifacts.put(content)


def check_size(outputs: Outputs, size: int, what: str = "the output") -> None:
    if size > (most := outputs.limits.output_bytes):
        raise FlowError("too_large", f"{what} is larger than {most:,} bytes (limits.output_bytes)")
