"""The makings of a repair: JSON Patch operations, and edits inside one text."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from flowtool.language.text.issues import pointer
from flowtool.values import Json, Location

Patch: TypeAlias = list[dict[str, Json]]


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def move(source: Location, target: Location) -> dict[str, Json]:
    return {"op": "move", "from": pointer(source), "path": pointer(target)}


def rename(at: Location, key: str) -> dict[str, Json]:
    return move(at, (*at[:-1], key))


def add(at: Location, value: Json) -> dict[str, Json]:
    return {"op": "add", "path": pointer(at), "value": value}


def put(at: Location, value: Json) -> dict[str, Json]:
    return {"op": "replace", "path": pointer(at), "value": value}


def remove(at: Location) -> dict[str, Json]:
    return {"op": "remove", "path": pointer(at)}


def rebased(patch: Patch, at: Location) -> Patch:
    return [
        {key: pointer(at) + value if key in ("path", "from") else value for key, value in operation.items()}
        for operation in patch
    ]


def innermost(edits: Iterable[Edit]) -> list[Edit]:
    """The edits that can be made together, in order. Of two that overlap, the one that ends first stays."""
    kept: list[Edit] = []
    for edit in sorted(set(edits), key=lambda edit: (edit.end, -edit.start)):
        if not kept or edit.start >= kept[-1].end:
            kept.append(edit)
    return kept


def edited(text: str, edits: Iterable[Edit]) -> str:
    parts, position = list[str](), 0
    for edit in edits:
        parts += (text[position : edit.start], edit.text)
        position = edit.end
    return "".join([*parts, text[position:]])


def texts(value: Json, at: Location = ()) -> Iterator[tuple[Location, str]]:
    """Every text in a value, with its location."""
    if isinstance(value, str):
        yield at, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts(inner, (*at, key))
