"""JSON values, and the one way that each becomes text."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any, TypeAlias

import msgspec.json

Json: TypeAlias = Any
Location: TypeAlias = tuple[str | int, ...]

REPLY_BYTES = 10_000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

encode = msgspec.json.encode
decode = msgspec.json.decode


def as_text(value: Json) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else encode(value).decode()


def readable(value: Json) -> str:
    """Text as it is, and anything else as indented JSON."""
    return value if isinstance(value, str) else msgspec.json.format(encode(value), indent=2).decode()


def visible(text: str) -> str:
    """With the characters spelled out that could steer a terminal, or hide or reorder what a person reads."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def cut(text: str, size: int) -> str:
    """Clip text so that it takes at most `size` bytes in a reply, escapes and all."""
    text = clip(text, size)
    while (over := len(encode(text)) - 2 - size) > 0:
        text = clip(text, len(text) - max(1, over // 6))
    return text


def is_shallow(value: Json, levels: int = 64) -> bool:
    """Whether it can go in a reply. Hosts and the SDK refuse JSON that is nested much deeper."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return all(levels and is_shallow(each, levels - 1) for each in inner)


def listing(names: Iterable[object], most: int = 20) -> str:
    """Names for an error message, cut short where there are many."""
    shown = [clip(str(name), 60) for name in islice(names, most + 1)]
    return ", ".join([*shown[:most], "…"] if len(shown) > most else shown) or "none"
