"""Values on their way out: how large they are, and their form as JSON or text."""

import math
from base64 import b64encode
from typing import Any

from flowtool.language.cel.budget import Meter
from flowtool.language.cel.errors import Failure
from flowtool.language.cel.kinds import KINDS, Duration, Timestamp, kind, whole
from flowtool.values import Json, as_text

_SCALAR_BYTES = 4


def weigh(meter: Meter, value: Any) -> int:
    """About the length of a value as JSON. A part that occurs many times is walked once."""
    known: dict[int, int] = {}
    alive = []  # a lazy mapping's values could be freed, and their ids used again

    def container(outer: Any) -> int:
        size, parts = 2, outer if type(outer) is list else [*map(str, outer), *outer.values()]
        if len(known) % 256 == 0:
            meter.tick()
        for part in parts if len(parts) < 256 else meter.paced(parts):
            cls = type(part)
            if cls is str or cls is bytes:
                size += len(part) + 3
            elif cls is list or cls is dict or cls not in KINDS:
                size += known.get(id(part)) or container(part)
            else:
                size += _SCALAR_BYTES
        known[id(outer)] = size
        alive.append(outer)
        return size

    return container([value])


def check_size(meter: Meter, value: Any) -> None:
    """Refuse a value whose repeated parts would be too large once written out."""
    if meter.repeats:
        meter.allow(weigh(meter, value))


def as_json(meter: Meter, value: Any) -> Json:
    check_size(meter, value)
    return _plain(meter, value) if meter.beyond_json else value


def _plain(meter: Meter, value: Any) -> Json:
    cls = type(value)
    if cls is str or cls is int or cls is bool or value is None:
        return value
    if cls is float:
        if not math.isfinite(value):
            raise Failure(f"JSON has no {double_text(value)}: check for a division by zero")
        return value
    if cls is list:
        return [_plain(meter, item) for item in meter.paced(value)]
    if cls is bytes:
        return b64encode(value).decode()
    if cls is Timestamp or cls is Duration:
        return str(value)
    meter.tick()
    mapping = {str(key): _plain(meter, item) for key, item in value.items()}
    if len(mapping) < len(value):
        raise Failure("Two keys of a map are the same as text")
    return mapping


def double_text(value: float) -> str:
    text = str(whole(value))
    return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(text, text)


def text_of(meter: Meter, value: Any) -> str:
    """What `string(value)` gives."""
    match kind(value):
        case "string" | "int" | "timestamp" | "duration":
            return str(value)
        case "double":
            return double_text(value)
        case "bytes":
            try:
                return str(value, "utf-8")
            except UnicodeDecodeError:
                raise Failure("The bytes are not UTF-8 text") from None
    return as_text(as_json(meter, value))
