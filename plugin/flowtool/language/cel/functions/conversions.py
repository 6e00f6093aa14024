"""From one kind of value to another."""

import re
from typing import Any

from flowtool.language.cel.budget import Meter
from flowtool.language.cel.errors import Failure
from flowtool.language.cel.functions.table import Number, function
from flowtool.language.cel.kinds import INT_MAX, INT_MIN, SECOND, Timestamp, kind
from flowtool.language.cel.output import text_of

_BOOLS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True) | dict.fromkeys(
    ("0", "f", "F", "false", "False", "FALSE"), False
)


def unreadable(text: str, wanted: str) -> Failure:
    # Long text is not cut short: a part of a secret could no longer be masked.
    shown = repr(text) if len(text) <= 40 else f"A string of {len(text):,} characters"
    return Failure(f"{shown} is not {wanted}")


@function("int", "An int from digits, a double (cut towards zero) or a timestamp (Unix seconds).")
def int_(value: Number | str | Timestamp) -> int:
    if isinstance(value, Timestamp):
        return value.nanos // SECOND
    if isinstance(value, float) and not INT_MIN < value < INT_MAX:
        raise Failure("The double does not fit in 64 bits")
    if isinstance(value, str) and not re.fullmatch(r"[+-]?[0-9]{1,300}", value.strip()):
        raise unreadable(value, "an int")
    return int(value.strip() if isinstance(value, str) else value)


@function("uint", "The same as int, but never below 0.")
def uint(value: Number | str) -> int:
    if (number := int_(value)) < 0:
        raise Failure("A uint is never below 0")
    return number


@function("double", "A double from an int or from text.")
def double(value: Number | str) -> float:
    try:
        if not isinstance(value, str) or "_" not in value:
            return float(value)
    except OverflowError:
        raise Failure("The int is too large for a double") from None
    except ValueError:
        pass
    raise unreadable(str(value), "a number")


@function("string", "Any value as text; null, lists and maps as JSON.")
def string(meter: Meter, value: Any) -> str:
    return text_of(meter, value)


@function("bool", "A bool from text such as 'true', 'False' or '1'.")
def bool_(value: bool | str) -> bool:
    if isinstance(value, str) and value not in _BOOLS:
        raise unreadable(value, "a bool")
    return _BOOLS[value] if isinstance(value, str) else value


@function("bytes", "Text as UTF-8 bytes.")
def bytes_(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else value


@function("type", "The name of a value's type, to compare with int, string, list and so on.")
def type_(value: Any) -> str:
    return kind(value)


@function("dyn", "The value itself.")
def dyn(value: Any) -> Any:
    return value
