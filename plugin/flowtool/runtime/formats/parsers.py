"""One parser for each format. Each imports its library when first used."""

import codecs
import datetime
import math
import re
from collections.abc import Callable

from flowtool.errors import FlowError
from flowtool.runtime.formats.text import to_exact_text, to_text
from flowtool.values import Json, clip, decode, listing

# How much a YAML text may grow when its aliases expand.
_ALIASED_YAML_NODES = 200_000
_ALIASED_YAML_BYTES = 64 << 20


def parse(
    raw: bytes,
    format: str,
    *,
    encoding: str = "utf-8",
    separator: str | None = None,
    skip_lines: int | None = None,
    skip_footer: int | None = None,
) -> Json:
    """`raw` as plain JSON values. Raises `parse_error`, with the line and the cause."""
    try:
        if format == "csv":
            from flowtool.runtime.formats.table import parse_table

            return parse_table(to_exact_text(raw, encoding), separator, skip_lines, skip_footer)
        if format not in _PARSERS:
            raise ValueError(f"the formats are {listing(['csv', *_PARSERS])}")
        return _PARSERS[format](raw, encoding)
    except RecursionError:
        cause = "it is nested too deeply"
    except (ValueError, LookupError) as error:
        cause = str(error)
    raise FlowError("parse_error", f"Can't parse as {format}: {cause}")


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name == "utf-8"


def _json(raw: bytes, encoding: str) -> Json:
    source = raw.removeprefix(codecs.BOM_UTF8) if _is_utf8(encoding) else to_exact_text(raw, encoding).encode()
    try:
        return decode(source)
    except ValueError as error:
        to_exact_text(raw, encoding)  # Where the encoding is the cause, say that instead.
        raise _json_error(error, source, first_line=1) from None


def _jsonl(raw: bytes, encoding: str) -> Json:
    values = []
    # Split as bytes: as text, U+2028 and the like inside a JSON string would end the line.
    for number, line in enumerate(to_exact_text(raw, encoding).encode().splitlines(), 1):
        try:
            if line.strip():
                values.append(decode(line))
        except ValueError as error:
            hint = " (for one value over several lines, use `parse: json`)" if line.strip() in (b"[", b"{") else ""
            raise ValueError(f"{_json_error(error, line, first_line=number)}{hint}") from None
    return values


def _json_error(error: ValueError, source: bytes, first_line: int) -> ValueError:
    if not source.strip():
        return ValueError("the text is empty")
    cause = str(error).removeprefix("JSON is malformed: ")
    offset = len(source.rstrip())
    if place := re.search(r" \(byte (\d+)\)$", cause):
        cause, offset = cause[: place.start()], int(place[1])
    elif "truncated" not in cause:
        return ValueError(cause if first_line == 1 else f"line {first_line}: {cause}")
    if "trailing characters" in cause:
        cause += " (for one value a line, use `parse: jsonl`)"
    line = first_line + source.count(b"\n", 0, offset)
    line_start = source.rfind(b"\n", 0, offset) + 1
    shown = to_text(source[line_start : offset + 200].partition(b"\n")[0], "utf-8").strip()
    # Only the line's start is quoted: the middle of a long line could be half of a secret.
    return ValueError(f"line {line}, column {offset - line_start + 1}: {cause}. The line: {clip(shown, 200)}")


def _yaml(raw: bytes, encoding: str) -> Json:
    from flowtool.language.text.yaml import load_yaml

    text = to_exact_text(raw, encoding)
    try:
        return load_yaml(
            text,
            max_nodes=len(text) + _ALIASED_YAML_NODES,
            max_size=2 * len(text) + _ALIASED_YAML_BYTES,
            with_places=False,
        ).value
    except FlowError as error:
        raise ValueError(error.message) from None


def _toml(raw: bytes, encoding: str) -> Json:
    import tomllib

    return _plain(tomllib.loads(to_exact_text(raw, encoding)))


def _xml(raw: bytes, encoding: str) -> Json:
    from xml.parsers.expat import ExpatError

    import xmltodict

    # Given bytes, the parser goes by the document's own declaration.
    source = raw if _is_utf8(encoding) else to_exact_text(raw, encoding)
    try:
        return _plain(xmltodict.parse(source, disable_entities=True))
    except ExpatError as error:
        to_exact_text(raw, encoding)  # Where the encoding is the cause, say that instead.
        raise ValueError(str(error)) from None


def _plain(value: object) -> Json:
    """With text for what JSON lacks. Being recursive, it also refuses what is too deep to encode later."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().replace("+00:00", "Z")
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


_PARSERS: dict[str, Callable[[bytes, str], Json]] = {
    "json": _json,
    "jsonl": _jsonl,
    "yaml": _yaml,
    "toml": _toml,
    "xml": _xml,
    "text": to_text,
}
