"""Rounding, and CEL's math extension."""

import math
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal

from flowtool.language.cel.errors import Failure
from flowtool.language.cel.functions.conversions import double
from flowtool.language.cel.functions.table import Number, function
from flowtool.language.cel.kinds import whole
from flowtool.language.cel.operators import int64

_MOST_DIGITS = 330  # beyond any double
_BITS = 64
_SPAN = 1 << _BITS


@function("round", "To the nearest, with halves away from zero, at so many digits after the point.")
def round_(x: Number, digits: int = 0) -> Number:
    if abs(digits) > _MOST_DIGITS:
        raise Failure(f"round() takes {_MOST_DIGITS} digits at most")
    if (digits >= 0) if isinstance(x, int) else not math.isfinite(x):
        return x
    # By the digits as written, so that 2.675 gives 2.68.
    written = Decimal(repr(int64(x) if isinstance(x, int) else x))
    rounded = written.quantize(Decimal(f"1e{-digits}"), context=Context(2 * _MOST_DIGITS, ROUND_HALF_UP))
    result: Number = int64(int(rounded)) if isinstance(x, int) else whole(float(rounded))
    return result


def _to_whole(name: str, convert: Callable[[float], Number], description: str) -> None:
    @function(name, description)
    def to_whole(x: Number) -> Number:
        return convert(x) if abs(x) <= 2**53 else x


_to_whole("math.ceil", math.ceil, "Up to a whole number.")
_to_whole("math.floor", math.floor, "Down to a whole number.")
_to_whole("math.trunc", math.trunc, "Towards zero, to a whole number.")
_to_whole("math.round", round_, "To the nearest whole number, with halves away from zero.")


@function("math.abs", "The number without its sign.")
def abs_(x: Number) -> Number:
    return int64(abs(x)) if isinstance(x, int) else abs(x)


@function("math.sign", "-1, 0 or 1.")
def sign(x: Number) -> Number:
    return x if x != x else type(x)((x > 0) - (x < 0))


@function("math.sqrt", "The square root.")
def sqrt(x: Number) -> float:
    return math.sqrt(double(x)) if x >= 0 else math.nan


@function("math.pow", "x to the power y.")
def pow_(x: Number, y: Number) -> Number:
    if isinstance(x, int) and isinstance(y, int) and y >= 0:
        # Past 64, the exponent changes nothing but the sign or the size of the overflow.
        return int64(int64(x) ** min(y, _BITS + y % 2))
    try:
        return math.pow(x, y)
    except (OverflowError, ValueError):
        raise Failure("math.pow() has no finite result for these numbers") from None


def _test(name: str, holds: Callable[[float], bool], description: str) -> None:
    @function(name, description)
    def test(x: Number) -> bool:
        return holds(double(x))


_test("math.isNaN", math.isnan, "Whether a double is not a number.")
_test("math.isInf", math.isinf, "Whether a double is infinite.")
_test("math.isFinite", math.isfinite, "Whether a number is neither infinite nor NaN.")


def _bitwise(name: str, combine: Callable[[int, int], int], description: str) -> None:
    @function(name, description)
    def bitwise(x: int, y: int) -> int:
        bits = combine(int64(x), int64(y)) % _SPAN
        return bits - _SPAN if bits >> (_BITS - 1) else bits


def _places(count: int) -> int:
    if count < 0:
        raise Failure("A shift is by 0 places or more")
    return min(count, _BITS)


_bitwise("math.bitAnd", operator.and_, "The bits set in both.")
_bitwise("math.bitOr", operator.or_, "The bits set in either.")
_bitwise("math.bitXor", operator.xor, "The bits set in just one.")
_bitwise("math.bitShiftLeft", lambda x, y: x << _places(y), "The 64 bits of x, y places to the left.")
_bitwise(
    "math.bitShiftRight",
    lambda x, y: x % _SPAN >> _places(y),
    "The 64 bits of x, y places to the right, filled with zeros.",
)


@function("math.bitNot", "Each of the 64 bits flipped.")
def bit_not(x: int) -> int:
    return ~int64(x)
