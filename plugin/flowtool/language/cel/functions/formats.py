"""JSON, CSV, base64 and printf-style text."""

import base64
import csv
import math
import re
from types import SimpleNamespace
from typing import Any

import msgspec

from flowtool.language.cel.budget import Meter
from flowtool.language.cel.errors import Failure
from flowtool.language.cel.functions.conversions import bytes_, double
from flowtool.language.cel.functions.table import List, function
from flowtool.language.cel.kinds import NUMBERS, describe, kind, whole
from flowtool.language.cel.output import as_json, check_size, double_text, text_of
from flowtool.values import as_text, decode, encode

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_NUMBER = r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?"


@function("parseJson", "The value that JSON text holds.")
def parse_json(meter: Meter, text: str | bytes) -> Any:
    meter.reserve(len(text))
    try:
        return decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Failure(f"parseJson() was not given JSON ({error})") from None


@function("toJson", "A value as compact JSON text.")
def to_json(meter: Meter, value: Any) -> str:
    return encode(as_json(meter, value)).decode()


@function("toCsv", "CSV from maps (with a header) or lists. Text that would be a formula gets a leading '.")
def to_csv(meter: Meter, rows: List, columns: List | None = None) -> str:
    rows, columns = as_json(meter, [rows, columns])
    types = set(map(type, rows))
    if not (types <= {dict} or types == {list}):
        raise Failure("toCsv() takes a list of maps, or a list of lists")
    if columns is None:
        columns = list({key: None for row in meter.paced(rows) for key in row}) if dict in types else []
    if not set(map(type, columns)) <= {str}:
        raise Failure("toCsv() takes columns as a list of strings")

    lines: list[str] = []
    size = meter.built
    # A writer quotes only the line breaks that its terminator holds, so it keeps its default, CR LF.
    writer = csv.writer(SimpleNamespace(write=lambda line: lines.append(line[:-2] + "\n")))
    for row in [columns, *rows] if columns else rows:
        writer.writerow(map(_cell, map(row.get, columns) if type(row) is dict else row))
        size += len(lines[-1])
        meter.allow(size)
    return "".join(lines)


def _cell(value: Any) -> str:
    if type(value) is not str:
        return "" if value is None else as_text(value)
    formula = value.lstrip(" ").startswith(_FORMULA_STARTS) and not re.fullmatch(_NUMBER, value)
    return f"'{value}" if formula else value


@function("base64.encode", "Bytes, or text as UTF-8, in base64.")
def base64_encode(meter: Meter, value: str | bytes) -> str:
    meter.allow(meter.built + len(value) * 4 // 3)
    return base64.b64encode(bytes_(value)).decode()


@function("base64.decode", "The bytes that base64 holds; string() makes them text.")
def base64_decode(text: str) -> bytes:
    compact = "".join(text.split())
    try:
        return base64.b64decode(compact + "=" * (-len(compact) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise Failure("base64.decode() was not given base64") from None


@function("format", "Text with values in place of %s, %d, %f, %.2f, %e, %x, %X, %o and %b; %% is %.")
def format_(meter: Meter, template: str, values: List) -> str:
    check_size(meter, values)
    waiting = values[::-1]

    def fill(clause: re.Match[str]) -> str:
        meter.tick()
        if clause[0] == "%%":
            return "%"
        if not waiting:
            raise Failure("format() has more clauses than values")
        return _formatted(meter, clause[2], int(clause[1] or 6), waiting.pop())

    return re.sub(r"(?s)%(?:\.([0-9]{1,2}))?(.?)", fill, template)


def _formatted(meter: Meter, verb: str, precision: int, value: Any) -> str:
    if verb == "s":
        return _spelled(meter, value)
    if verb in ("d", "f", "e") and type(value) in NUMBERS:
        if verb == "d" or not math.isfinite(double(value)):
            return double_text(value)
        return f"{value:.{precision}{verb}}"
    if verb in ("x", "X", "o", "b") and (type(whole(value)) is int or (verb, type(value)) == ("b", bool)):
        return f"{int(value):{verb}}"
    if verb in ("x", "X") and type(value) in (str, bytes):
        digits = bytes_(value).hex()
        return digits.upper() if verb == "X" else digits
    raise Failure(f"format() has no %{verb} for {describe(value)}")


def _spelled(meter: Meter, value: Any) -> str:
    if type(value) is list:
        return f"[{', '.join(_spelled(meter, item) for item in meter.paced(value))}]"
    if kind(value) == "map":
        entries = (f"{key}: {_spelled(meter, value[key])}" for key in meter.paced(sorted(value, key=str)))
        return f"{{{', '.join(entries)}}}"
    return text_of(meter, value)
