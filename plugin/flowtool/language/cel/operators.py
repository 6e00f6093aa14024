"""The operators. Python's own would take true for 1, and never overflow."""

import math
import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

from flowtool.language.cel.budget import SLOT, Meter
from flowtool.language.cel.errors import Failure, Missing
from flowtool.language.cel.fields import as_key, stored_key
from flowtool.language.cel.kinds import (
    INT_MAX,
    INT_MIN,
    NUMBERS,
    SECOND,
    Duration,
    Timestamp,
    describe,
    kind,
    whole,
)
from flowtool.values import clip

Operator: TypeAlias = Callable[[Meter, Any, Any], Any]

ORDERED = frozenset({int, float, str, bool, bytes, Timestamp, Duration})
_YEARS_1_TO_9999 = range(-62135596800 * SECOND, 253402300800 * SECOND)


def int64(value: int) -> int:
    if INT_MIN <= value <= INT_MAX:
        return value
    raise Failure("Integer overflow: arithmetic is limited to 64 bits")


def timestamp_at(nanos: int) -> Timestamp:
    if nanos not in _YEARS_1_TO_9999:
        raise Failure("A timestamp must lie in the years 1 to 9999")
    return Timestamp(nanos)


def duration_of(nanos: int) -> Duration:
    if not INT_MIN <= nanos <= INT_MAX:
        raise Failure("A duration is limited to 292 years")
    return Duration(nanos)


def _mismatch(symbol: str, left: Any, right: Any) -> Failure:
    types, hint = {type(left), type(right)}, ""
    if type(None) in types:
        hint = ": give null a value with default(x, …)"
    elif str in types and len(types) > 1:
        hint = f": convert one with {'timestamp()' if Timestamp in types else 'string(), int() or double()'}"
    elif types == {dict} and symbol == "+":
        hint = ": write merge(a, b)"
    return Failure(f"{symbol} does not apply to {describe(left)} and {describe(right)}{hint}")


def _arithmetic(symbol: str, compute: Callable[[Any, Any], Any], other: Operator | None = None) -> Operator:
    def apply(meter: Meter, left: Any, right: Any) -> Any:
        if type(left) not in NUMBERS or type(right) not in NUMBERS:
            if other and (result := other(meter, left, right)) is not None:
                return result
            raise _mismatch(symbol, left, right)
        if type(left) is int and not INT_MIN <= left <= INT_MAX:
            int64(left)
        if type(right) is int and not INT_MIN <= right <= INT_MAX:
            int64(right)
        result = compute(left, right)
        if type(result) is int:
            return int64(result)
        if not math.isfinite(result):
            meter.beyond_json = True
        return result

    return apply


def _join(meter: Meter, left: Any, right: Any) -> Any:
    cls = type(left)
    if cls is type(right) and cls in (str, list, bytes):
        meter.reserve((len(left) + len(right)) * (SLOT if cls is list else 1))
        return left + right
    if {cls, type(right)} == {Timestamp, Duration}:
        return timestamp_at(left.nanos + right.nanos)
    return duration_of(left.nanos + right.nanos) if cls is type(right) is Duration else None


def _time_between(_: Meter, left: Any, right: Any) -> Any:
    if type(left) is Timestamp and type(right) is Duration:
        return timestamp_at(left.nanos - right.nanos)
    if type(left) is type(right) and type(left) in (Timestamp, Duration):
        return duration_of(left.nanos - right.nanos)
    return None


def _divide(left: float, right: float) -> float:
    if type(left) is int and type(right) is int:
        if right == 0:
            raise Failure("Division by zero")
        return left / right if left % right else left // right
    return left / right if right else left * math.copysign(math.inf, right)


def _remainder(left: float, right: float) -> float:
    left, right = whole(left), whole(right)
    if type(left) is not int or type(right) is not int:
        raise Failure("% applies to whole numbers")
    if right == 0:
        raise Failure("Division by zero")
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def negate(value: Any) -> Any:
    if type(value) is Duration:
        return duration_of(-value.nanos)
    if type(value) not in NUMBERS:
        raise Failure(f"- does not apply to {describe(value)}")
    return int64(-value) if type(value) is int else -value


def equal(meter: Meter, left: Any, right: Any) -> bool:
    if type(left) in ORDERED or left is None:
        return left == right and (type(left) is bool) == (type(right) is bool)
    if kind(left) != kind(right) or len(left) != len(right):
        return False
    if type(left) is list:
        return all(map(partial(equal, meter), meter.paced(left), right))
    return all(key in right and equal(meter, left[key], right[key]) for key in meter.paced(list(left)))


def equals_plainly(value: Any) -> bool:
    """Whether Python's `==` is right for this value against any other."""
    return type(value) is str or value is None or (type(value) in NUMBERS and value not in (0, 1))


def is_in(meter: Meter, value: Any, container: Any) -> bool:
    if type(container) is list:
        meter.tick()
        if equals_plainly(value):
            return meter.budget.members.include(container, value)
        return any(equal(meter, value, item) for item in meter.paced(container))
    if kind(container) == "map":
        return (value if type(value) is str else stored_key(container, value)) in container
    hint = ": write text.contains(part)" if type(container) is str else ""
    raise Failure(f"in looks in a list or a map, not {describe(container)}{hint}")


def _ordering(symbol: str, compare: Callable[[Any, Any], bool]) -> Operator:
    def apply(_: Meter, left: Any, right: Any) -> bool:
        cls = type(left)
        if (cls is type(right) and cls in ORDERED) or (cls in NUMBERS and type(right) in NUMBERS):
            return compare(left, right)
        raise _mismatch(symbol, left, right)

    return apply


OPERATORS: dict[str, Operator] = {
    "+": _arithmetic("+", operator.add, _join),
    "-": _arithmetic("-", operator.sub, _time_between),
    "*": _arithmetic("*", operator.mul),
    "/": _arithmetic("/", _divide),
    "%": _arithmetic("%", _remainder),
    "<": _ordering("<", operator.lt),
    "<=": _ordering("<=", operator.le),
    ">": _ordering(">", operator.gt),
    ">=": _ordering(">=", operator.ge),
    "==": equal,
    "!=": lambda meter, left, right: not equal(meter, left, right),
    "in": is_in,
}


def fold(meter: Meter, symbols: tuple[str, ...], result: Any, *operands: Any) -> Any:
    built = meter.built
    for symbol, operand in zip(symbols, operands, strict=True):
        meter.built = built  # each partial result replaces the one before
        result = OPERATORS[symbol](meter, result, operand)
    return result


def truth(value: Any) -> bool:
    if value is True or value is False:
        return value
    raise Failure(f"A condition is a bool, not {describe(value)}: compare it, or write default(x, y) for a fallback")


def decide(decisive: bool, test: Callable[[Any], bool], cases: Iterable[Any]) -> bool:
    """CEL's `||` (true decides) and `&&` (false does): a deciding case wins over errors in the others."""
    failure = None
    for case in cases:
        try:
            if test(case) is decisive:
                return decisive
        except Failure as error:
            failure = failure or error
    if failure:
        raise failure
    return not decisive


def default(read: Callable[[], Any], fallback: Callable[[], Any]) -> Any:
    try:
        value = read()
    except Missing:
        value = None
    return fallback() if value is None else value


def map_of(meter: Meter, entries: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping: dict[Any, Any] = {}
    for key, value in entries:
        if type(key) is not str:
            key, meter.beyond_json = as_key(key), True
        if key in mapping:
            raise Failure(f"The key {clip(repr(key), 60)} is repeated")
        mapping[key] = value
    return mapping
