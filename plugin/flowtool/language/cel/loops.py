"""What the macros do at run time, around a body that has been lowered to a Python function."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from flowtool.language.cel.budget import SLOT, Meter
from flowtool.language.cel.errors import Failure, TooLarge
from flowtool.language.cel.functions.collections import check_ordered
from flowtool.language.cel.kinds import describe, keys_of, kind
from flowtool.language.cel.operators import decide, map_of
from flowtool.language.cel.output import text_of, weigh

Pairs: TypeAlias = list[tuple[Any, Any]]

_NEW_VALUE_BYTES = 64
_MEMORY_PER_JSON_BYTE = 16
_WORTH_WEIGHING = 1024  # bytes built per item


def items_of(meter: Meter, name: str, target: Any, paired: bool) -> Sequence[Any]:
    """A list's items or a map's keys; paired, (index, item) or (key, value)."""
    if type(target) is list:
        return list(enumerate(meter.paced(target))) if paired else target
    if kind(target) != "map":
        raise Failure(f"{name}() goes through a list or a map, not {describe(target)}")
    return list(zip(keys_of(target), target.values(), strict=True)) if paired else keys_of(target)


def search(meter: Meter, decisive: bool, items: Sequence[Any], test: Callable[[Any], bool]) -> bool:
    built = meter.built

    def trial(item: Any) -> bool:
        meter.built = built
        return test(item)

    return decide(decisive, trial, meter.paced(items))


def collect(meter: Meter, builds: bool, items: Sequence[Any], body: Callable[[Any], list[Any]]) -> list[Any]:
    """Run a comprehension a chunk at a time, and count only the bytes that its results keep."""
    results: list[Any] = []
    for chunk in meter.chunks(items):
        before = meter.built
        try:
            part = body(chunk)
        except TooLarge:
            if len(chunk) == 1:
                raise
            part = None
        if part is None:
            # What the chunk's earlier items built and dropped may be the cause.
            meter.built = before
            for item in chunk:
                results += collect(meter, builds, [item], body)
            continue
        kept = meter.built - before if builds else 0
        if kept > _WORTH_WEIGHING * len(chunk):
            kept = min(kept, _MEMORY_PER_JSON_BYTE * weigh(meter, part))
        meter.built = before
        meter.reserve(kept + len(part) * (_NEW_VALUE_BYTES if builds else SLOT))
        results += part
    return results


def _grouped(meter: Meter, pairs: Pairs) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for item, key in meter.paced(pairs):
        groups.setdefault(key if type(key) is str else text_of(meter, key), []).append(item)
    return groups


def _sorted(meter: Meter, pairs: Pairs) -> list[Any]:
    check_ordered([key for _, key in meter.paced(pairs)])
    return [item for item, _ in sorted(pairs, key=lambda pair: pair[1])]


def _merged(meter: Meter, maps: list[Any]) -> dict[Any, Any]:
    for entry in maps:
        if kind(entry) != "map":
            raise Failure(f"transformMapEntry() needs a map for each item, not {describe(entry)}")
    return map_of(
        meter,
        (pair for entry in meter.paced(maps) for pair in zip(keys_of(entry), entry.values(), strict=True)),
    )


# These get (first variable, value) for each item.
KEYED: dict[str, Callable[[Meter, Pairs], Any]] = {
    "groupBy": _grouped,
    "sortBy": _sorted,
    "transformMap": lambda meter, pairs: map_of(meter, meter.paced(pairs)),
}
FINISHERS: dict[str, Callable[[Meter, list[Any]], Any]] = KEYED | {
    "transformMapEntry": _merged,
    "existsOne": lambda _, found: len(found) == 1,
    "exists_one": lambda _, found: len(found) == 1,
}
SEARCHES = {"exists": True, "all": False}
# Their body is a condition, so nothing that it builds reaches the result.
TESTS = frozenset({*SEARCHES, "filter", "existsOne", "exists_one"})
