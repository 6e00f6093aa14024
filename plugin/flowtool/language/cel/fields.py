"""Reading a field, key or item. `owner` is the source text of what is read, for messages."""

from collections.abc import Mapping
from typing import Any

from flowtool.language.cel.errors import Failure, Missing
from flowtool.language.cel.kinds import BoolKey, describe, kind, whole
from flowtool.values import clip


def select(value: Any, field: Any, owner: str) -> Any:
    if kind(value) == "map":
        try:
            return value[field]
        except KeyError:
            raise Missing(owner, value, field) from None
    if value is None:
        raise Missing(owner, value, field)
    hint = ""
    if field in ("length", "size", "count"):
        hint = ": write size(x)"
    elif type(value) is list:
        hint = ": pick an item with [0], or read each with map(x, …)"
    elif type(value) is str:
        hint = ": if it holds JSON, read it with parseJson(x)"
    raise Failure(f"{owner} is {describe(value)}, so it has no {clip(repr(field), 60)}{hint}")


def index(value: Any, key: Any, owner: str) -> Any:
    if type(key) is str or value is None:
        return select(value, key if type(key) in (str, int) else kind(key), owner)
    if kind(value) == "map":
        return select(value, stored_key(value, key), owner)
    if type(value) is not list:
        hint = ": write charAt(index)" if type(value) is str else ""
        raise Failure(f"{owner} is {describe(value)}, so it has no items{hint}")
    if type(position := whole(key)) is not int:
        raise Failure(f"A list's index is an int, not {describe(key)}")
    if 0 <= position < len(value):
        return value[position]
    raise Missing(owner, value, position)


def has(value: Any, field: str) -> bool:
    return kind(value) == "map" and field in value


def as_key(value: Any) -> str | int | BoolKey:
    if type(value) is bool:
        return BoolKey(value)
    if isinstance(key := whole(value), str | int):
        return key
    raise Failure(f"A map's key is a string, an int or a bool, not {describe(value)}")


def stored_key(mapping: Mapping[Any, Any], value: Any) -> Any:
    """The key to look up: a number also finds its own text, which is all that JSON can store."""
    if type(value) is float and not value.is_integer():
        return str(value)
    key = as_key("null" if value is None else value)
    return key if type(mapping) is dict and key in mapping else str(key)
