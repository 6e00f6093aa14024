"""The kinds of value that an expression sees: JSON's, and bytes, timestamps and durations."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from enum import Enum
from typing import Any

from msgspec import Struct

SECOND = 10**9
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
INT_MIN, INT_MAX = -(2**63), 2**63 - 1


class Timestamp(Struct, frozen=True, order=True):
    nanos: int

    @property
    def moment(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.nanos // 1000)

    def __str__(self) -> str:
        return f"{self.moment.isoformat()[:19]}{_fraction(self.nanos)}Z"


class Duration(Struct, frozen=True, order=True):
    nanos: int

    def __str__(self) -> str:
        length = abs(self.nanos)
        return f"{'-' if self.nanos < 0 else ''}{length // SECOND}{_fraction(length)}s"


def _fraction(nanos: int) -> str:
    return f".{nanos % SECOND:09}".rstrip("0").rstrip(".")


class BoolKey(Enum):
    """A bool as a map's key, where Python would take True for 1."""

    FALSE = False
    TRUE = True

    def __repr__(self) -> str:
        return self.name.lower()

    __str__ = __repr__


NUMBERS = frozenset({int, float})
KINDS: dict[type, str] = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    Timestamp: "timestamp",
    Duration: "duration",
}
# `timestamp` and `duration` stay free for variables.
TYPE_NAMES = frozenset(KINDS.values()) - {"timestamp", "duration"}


def kind(value: object) -> str:
    return KINDS.get(type(value), "map")


def describe(value: object) -> str:
    """The kind of a value for a message, which never shows the value itself."""
    name = kind(value)
    return {"null_type": "null", "int": "an int", "bytes": "bytes"}.get(name, f"a {name}")


def whole(value: Any) -> Any:
    """A double such as 2.0 as an int, since JSON does not tell them apart; anything else as it is."""
    return int(value) if type(value) is float and value.is_integer() and abs(value) <= 2**53 else value


def keys_of(mapping: Mapping[Any, Any]) -> list[Any]:
    return [key.value if type(key) is BoolKey else key for key in mapping]
