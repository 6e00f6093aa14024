"""The table of functions. A function's signature and its checks both come from its Python annotations."""

import math
from collections.abc import Callable
from types import UnionType
from typing import Any, NamedTuple, TypeAlias, TypeVar, get_args, get_origin

from flowtool.language.cel.budget import Meter
from flowtool.language.cel.errors import Failure
from flowtool.language.cel.kinds import KINDS, Duration, Timestamp, describe, kind, whole

Number: TypeAlias = int | float
List: TypeAlias = list[Any]
Map: TypeAlias = dict[Any, Any]  # or a lazy Mapping
F = TypeVar("F", bound=Callable[..., Any])

_VARIADIC = 0x04  # the flag of a code object that takes *arguments
_MOST_ARGUMENTS = 255


class Function(NamedTuple):
    name: str
    signature: str
    description: str
    arity: range  # counts a receiver as the first argument
    returns: str  # a kind, several joined by `|`, or `any`
    variables: int = 0  # the most that a macro binds
    run: Callable[..., Any] | None = None
    accepts: tuple[frozenset[type], ...] = ()  # for each argument


FUNCTIONS: dict[str, Function] = {}


def function(name: str, description: str) -> Callable[[F], F]:
    """Enter a function. A first parameter called `meter` is given the evaluation's."""

    def enter(implementation: F) -> F:
        code, hints = implementation.__code__, implementation.__annotations__
        variadic = bool(code.co_flags & _VARIADIC)
        names = [each for each in code.co_varnames[: code.co_argcount + variadic] if each != "meter"]
        required = len(names) - variadic - len(implementation.__defaults__ or ())
        marks = [""] * required + ["?"] * (len(names) - required - variadic) + ["…"] * variadic
        shown = [f"{each}{mark}: {_shown(hints[each])}" for each, mark in zip(names, marks, strict=True)]
        returns = _shown(hints["return"])
        signature = f"{name}({', '.join(shown)}) -> {returns}"
        accepted = [_types(hints[each]) for each in names]
        accepted += accepted[-1:] * (_MOST_ARGUMENTS - len(names)) * variadic
        run = _checked(implementation, signature, accepted, "meter" in hints)
        arity = range(required, len(accepted) + 1)
        FUNCTIONS[name] = Function(name, signature, description, arity, returns, run=run, accepts=tuple(accepted))
        return implementation

    return enter


def _members(hint: Any) -> list[type]:
    members = get_args(hint) if isinstance(hint, UnionType) else (hint,)
    return [get_origin(member) or member for member in members if member is not type(None)]


def _types(hint: Any) -> frozenset[type]:
    return frozenset(KINDS if hint is Any else _members(hint))


def _shown(hint: Any) -> str:
    if hint is Any:
        return "any"
    return "|".join(KINDS[member] for member in _members(hint)).replace("int|double", "number")


def _checked(
    implementation: Callable[..., Any], signature: str, accepted: list[frozenset[type]], metered: bool
) -> Callable[..., Any]:
    def fitted(argument: Any, types: frozenset[type]) -> Any:
        if type(argument) in types or (dict in types and kind(argument) == "map"):
            return argument
        if type(number := whole(argument)) in types:
            return number
        raise Failure(f"{signature} was given {describe(argument)}")

    def run(meter: Meter, *arguments: Any) -> Any:
        meter.tick()
        for position, argument in enumerate(arguments):
            if type(argument) not in accepted[position]:
                arguments = tuple(map(fitted, arguments, accepted))
                break
        result = implementation(meter, *arguments) if metered else implementation(*arguments)
        cls = type(result)
        if cls is str or cls is bytes:
            meter.reserve(len(result))
        if cls is bytes or cls is Timestamp or cls is Duration or (cls is float and not math.isfinite(result)):
            meter.beyond_json = True
        return result

    return run
