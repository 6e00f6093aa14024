"""Lists and maps."""

import math
from collections.abc import Callable, Hashable
from typing import Any

from flowtool.language.cel.budget import SLOT, Meter
from flowtool.language.cel.errors import Failure, Missing
from flowtool.language.cel.functions.table import List, Map, Number, function
from flowtool.language.cel.kinds import KINDS, NUMBERS, BoolKey, keys_of, kind
from flowtool.language.cel.operators import ORDERED, int64, is_in
from flowtool.language.cel.output import check_size
from flowtool.values import listing

_INT_BYTES = 32
_ENTRY_BYTES = 32


def _kinds(types: set[type]) -> str:
    return listing(sorted({KINDS.get(cls, "map").removesuffix("_type") for cls in types}))


def check_ordered(values: List) -> None:
    types = set(map(type, values))
    if not (types <= NUMBERS or (len(types) == 1 and types <= ORDERED)):
        raise Failure(f"Only numbers, strings, bools or times of one kind have an order; got {_kinds(types)}")


@function("size", "The number of characters, bytes, items or keys.")
def size(value: str | bytes | List | Map) -> int:
    return len(value)


@function("contains", "Whether text holds a part, a list an item, or a map a key.")
def contains(meter: Meter, whole: str | List | Map, part: Any) -> bool:
    if not isinstance(whole, str):
        return is_in(meter, part, whole)
    if not isinstance(part, str):
        raise Failure("contains() looks for a string in a string")
    return part in whole


@function("keys", "A map's keys, in its order.")
def keys(meter: Meter, map: Map) -> List:
    meter.reserve(len(map) * SLOT)
    return keys_of(map)


@function("values", "A map's values, in its order.")
def values(meter: Meter, map: Map) -> List:
    meter.reserve(len(map) * SLOT)
    return list(map.values())


@function("merge", "One map from several, or from a list of them; a later key wins.")
def merge(meter: Meter, first: Map | List, *others: Map) -> Map:
    merged: Map = {}
    for each in meter.paced([*(first if isinstance(first, list) else [first]), *others]):
        if kind(each) != "map":
            raise Failure(f"merge() takes maps; got {_kinds({type(each)})}")
        before = len(merged)
        merged.update(each)
        meter.reserve((len(merged) - before) * _ENTRY_BYTES)
    return merged


@function("first", "The first item; missing if there is none.")
def first(items: List) -> Any:
    if not items:
        raise Missing("The list", items, 0)
    return items[0]


@function("last", "The last item; missing if there is none.")
def last(items: List) -> Any:
    return first(items[-1:])


@function("slice", "The items from start up to end, or as many as there are; below 0 counts from the end.")
def slice_(meter: Meter, items: List, start: int, end: int | None = None) -> List:
    meter.reserve(len(range(len(items))[start:end]) * SLOT)
    return items[start:end]


@function("reverse", "The characters or items, last first.")
def reverse(meter: Meter, value: str | List) -> str | List:
    if isinstance(value, list):
        meter.reserve(len(value) * SLOT)
    return value[::-1]


@function("sort", "The items in rising order.")
def sort(meter: Meter, items: List) -> List:
    check_ordered(items)
    meter.reserve(len(items) * SLOT)
    return sorted(items)


@function("distinct", "The items without repeats; the first of each stays.")
def distinct(meter: Meter, items: List) -> List:
    def identity(value: Any) -> Hashable:
        if type(value) is bool:
            return BoolKey(value)
        if type(value) in ORDERED or value is None:
            scalar: Hashable = value
            return scalar
        meter.tick()
        if type(value) is list:
            return tuple(map(identity, value))
        return frozenset(zip(value, map(identity, value.values()), strict=True))

    check_size(meter, items)
    firsts: dict[Hashable, Any] = {}
    for item in meter.paced(items):
        firsts.setdefault(identity(item), item)
    return values(meter, firsts)


@function("flatten", "The items of inner lists in their place, one level deep unless told.")
def flatten(meter: Meter, items: List, depth: int = 1) -> List:
    if depth < 0:
        raise Failure("flatten() takes a depth of 0 or more")
    for _ in range(depth):
        lengths = [len(item) for item in meter.paced(items) if type(item) is list]
        if not lengths:
            break
        meter.reserve((sum(lengths) + len(items) - len(lengths)) * SLOT)
        flat: List = []
        for item in meter.paced(items):
            flat += item if type(item) is list else (item,)
        items = flat
    return items


@function("lists.range", "The ints from 0 up to, but without, count.")
def range_(meter: Meter, count: int) -> List:
    meter.reserve(max(count, 0) * (SLOT + _INT_BYTES))
    return list(meter.paced(range(count)))


@function("sum", "The total of a list of numbers; 0 if it is empty.")
def sum_(numbers: List) -> Number:
    types = set(map(type, numbers))
    if not types <= NUMBERS:
        raise Failure(f"sum() takes numbers; got {_kinds(types - NUMBERS)}")
    if int in types:
        ints = [number for number in numbers if type(number) is int] if float in types else numbers
        int64(min(ints))
        int64(max(ints))
    if float not in types:
        return int64(sum(numbers))
    try:
        return math.fsum(numbers)
    except (OverflowError, ValueError):
        return float(sum(numbers))


def _extreme(name: str, pick: Callable[[List], Any], description: str) -> None:
    @function(name, description)
    def extreme(first: Any, *others: Any) -> Any:
        candidates = first if type(first) is list and not others else [first, *others]
        if not candidates:
            raise Missing("The list", candidates, 0)
        check_ordered(candidates)
        return pick(candidates)


_extreme("min", min, "The least of a list, or of several values.")
_extreme("max", max, "The greatest of a list, or of several values.")
_extreme("math.least", min, "The same as min.")
_extreme("math.greatest", max, "The same as max.")
