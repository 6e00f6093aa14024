"""JSON values, and the one way that each becomes text."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, TypeAlias

import msgspec.json

Json: TypeAlias = Any
Location: TypeAlias = tuple[str | int, ...]

encode = msgspec.json.encode
decode = msgspec.json.decode


def as_text(value: Json) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else encode(value).decode()


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def listing(names: Iterable[object], most: int = 20) -> str:
    """Names for an error message, cut short where there are many."""
    shown = [clip(str(name), 60) for name in islice(names, most + 1)]
    return ", ".join([*shown[:most], "…"] if len(shown) > most else shown) or "none"
