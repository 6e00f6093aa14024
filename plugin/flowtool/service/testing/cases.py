"""A test case, checked against its workflow and ready to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from flowtool.engine.scope import Position
from flowtool.language.model import Workflow
from flowtool.language.template import Template
from flowtool.language.text.source import Reading
from flowtool.service.testing.syntax import Expect, MockKeys
from flowtool.service.testing.targets import Target
from flowtool.values import Json, Location

T = TypeVar("T")


@dataclass(frozen=True)
class Mock:
    keys: MockKeys
    fields: dict[str, Json]


@dataclass(eq=False)
class Supply(Generic[T]):
    """The mocks or answers under one name, each with its place in the file. They are used up as the case runs."""

    targets: list[Target]
    values: list[tuple[T, Location]]
    repeats: bool
    """One value for every call, rather than a list with one for each."""
    taken: int = 0

    def take(self) -> tuple[T, Location] | None:
        if not self.repeats and self.taken == len(self.values):
            return None
        self.taken += 1
        return self.values[0 if self.repeats else self.taken - 1]


@dataclass(frozen=True)
class Case:
    name: str
    workflow: Workflow
    reading: Reading
    at: Location
    inputs: dict[str, Json]
    mocks: list[Supply[Mock]]
    answers: list[Supply[Json]]
    real: list[Target]
    expect: Expect
    checks: list[tuple[Template, Location]]

    def line(self, *at: str | int) -> int:
        return self.reading.line((*self.at, *at))

    def is_real(self, position: Position) -> bool:
        return _precision(self.real, position) > max((_precision(m.targets, position) for m in self.mocks), default=-1)


def supply_for(supplies: Sequence[Supply[T]], position: Position) -> Supply[T] | None:
    """Where several name the step, the one with the most indexes."""
    best = max(supplies, key=lambda each: _precision(each.targets, position), default=None)
    return best if best and _precision(best.targets, position) >= 0 else None


def _precision(targets: Sequence[Target], position: Position) -> int:
    return max((each.precision for each in targets if each.covers(position)), default=-1)
