"""The SDK holds data as protobuf values, whose only number is a double. Integers get through it this way."""

import re
from uuid import uuid4

import msgspec.json

from flowtool.step import Json

_LARGEST_EXACT = 2**53
_MARK = uuid4().hex
_MANY_DIGITS = re.compile(rb"\d{16}")


def shield(value: Json) -> Json:
    """With marked text in place of each integer that a double can't hold."""
    if isinstance(value, dict):
        return {key: shield(each) for key, each in value.items()}
    if isinstance(value, list):
        return [shield(each) for each in value]
    return f"{_MARK}{value}" if isinstance(value, int) and abs(value) > _LARGEST_EXACT else value


def restore(value: Json) -> Json:
    """Undoes `shield`, and makes whole numbers integers. Keys are sorted, as protobuf gives them in any order."""
    if isinstance(value, dict):
        return {key: restore(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [restore(each) for each in value]
    if isinstance(value, str) and value.startswith(_MARK):
        return int(value.removeprefix(_MARK))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= _LARGEST_EXACT else value


def from_wire(body: bytes) -> bytes:
    return msgspec.json.encode(shield(msgspec.json.decode(body))) if _MANY_DIGITS.search(body) else body


def to_wire(body: bytes) -> bytes:
    return msgspec.json.encode(restore(msgspec.json.decode(body)))
