"""The limits on an evaluation, and the state that holds it to them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from time import monotonic, time_ns
from typing import Any, TypeVar

from flowtool.language.cel.errors import ExpressionError, Missing, TooLarge
from flowtool.language.cel.fields import select
from flowtool.language.cel.kinds import KINDS
from flowtool.language.cel.members import Members
from flowtool.language.cel.tree import Path

T = TypeVar("T")

SLOT = 8  # bytes for one place in a list
_LONGEST_CHUNK = 1024


class Budget:
    """Time, counted from now and shared by all who use it, and the bytes that each evaluation may build."""

    __slots__ = ("deadline", "max_bytes", "members", "now_ns", "seconds")

    def __init__(self, seconds: float, max_bytes: int, members: Members | None = None) -> None:
        self.seconds = seconds
        self.max_bytes = max_bytes
        self.members = members or Members()
        self.deadline = monotonic() + seconds
        self.now_ns = time_ns()
        """What `now()` gives, the same for all who use it."""


class Meter(dict[Path, Any]):
    """One evaluation: what it has spent, and, as a dict, the references that it has read."""

    __slots__ = ("beyond_json", "budget", "built", "repeats", "scope")

    def __init__(self, scope: Mapping[str, Any], budget: Budget, repeats: bool) -> None:
        self.scope = scope
        self.budget = budget
        self.repeats = repeats  # a value may hold one part many times, and be far larger than it looks
        self.built = 0
        self.beyond_json = False  # a value was seen that the result may not hold as it is

    def __missing__(self, path: Path) -> Any:
        value: Any = self.scope
        depth = 0
        try:
            for key in path:
                if type(value) is not dict and type(value) in KINDS:
                    select(value, key, ".".join(path[:depth]))
                value = value[key]
                depth += 1
        except KeyError:
            raise Missing(".".join(path[:depth]), value, path[depth]) from None
        if type(value) not in KINDS:
            self.beyond_json = True
        self[path] = value
        return value

    def tick(self) -> None:
        if monotonic() > self.budget.deadline:
            raise ExpressionError(
                "expression_timeout",
                f"The expression ran for over {self.budget.seconds:g} s (limits.expression_seconds)",
            )

    def reserve(self, size: int) -> None:
        """Count bytes that are about to be allocated."""
        self.built += size
        self.allow(self.built)

    def allow(self, size: int) -> None:
        if size > self.budget.max_bytes:
            raise TooLarge(self.budget.max_bytes)
        self.tick()

    def chunks(self, items: Sequence[T]) -> Iterator[Sequence[T]]:
        """Slices with a look at the clock before each. They grow only while the work on them is quick."""
        start, length = 0, 4
        while start < len(items):
            self.tick()
            began = monotonic()
            yield items[start : start + length]
            start += length
            if length < _LONGEST_CHUNK and monotonic() - began < 0.0005:
                length *= 4

    def paced(self, items: Sequence[T]) -> Iterator[T]:
        return chain.from_iterable(self.chunks(items))
