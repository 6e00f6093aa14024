"""What is in scope at a point of a run. It holds the keys of outputs, never the outputs."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from msgspec import Struct

from flowtool.language.model import Node, Workflow
from flowtool.step import Budget, Usage


class Failure(Struct, omit_defaults=True, gc=False):
    step: str
    code: str
    message: str
    file: str
    line: int
    may_have_acted: bool = False
    """A timeout of something that is not safe to repeat."""


class Ruling(Struct, omit_defaults=True, gc=False):
    """An output stands though it did not pass its `verify`, and is not to be tested again."""

    verdict: str
    reason: str
    warning: Failure | None = None


class Outcome(Struct, gc=False):
    """How a step ended."""

    status: Literal["succeeded", "failed", "skipped", "cancelled"]
    output: str | None = None
    """The key of the operation that holds its output."""
    error: Failure | None = None
    ruling: Ruling | None = None


SKIPPED = Outcome("skipped")
CANCELLED = Outcome("cancelled")


class Ref(Struct, gc=False):
    """An operation's output, or one item of it."""

    key: str
    index: int | None = None


Variable: TypeAlias = Ref | Failure | int | None


@dataclass(eq=False)
class Purse:
    """A budget, and what has been spent of it."""

    path: str
    limits: Budget
    spent: Usage = Usage()  # noqa: RUF009  (it is frozen)
    raised: dict[str, float] = field(default_factory=dict)
    """The totals that a person has given."""
    is_asking: bool = False
    followers: list[str] = field(default_factory=list)
    """The steps that wait for the answer to another's request for more."""

    def left(self, name: str) -> float | None:
        """None where there is no limit. An unknown cost has spent it all."""
        limit, used = getattr(self.limits, name), getattr(self.spent, name)
        return None if limit is None else 0 if used is None else max(0, limit - used)

    def raise_to(self, totals: dict[str, float]) -> None:
        self.raised |= totals
        self.limits = Budget.model_validate(self.limits.model_dump() | totals)


@dataclass(eq=False)
class Frame:
    """One call of a workflow: the run's own, or a child's."""

    workflow: Workflow
    inputs: str
    caller: Frame | None
    is_composed: bool = False
    """A model wrote it, so it has only the powers that it was granted."""
    state: str | None = None
    """The key of what it remembered when it began."""
    remembered: list[tuple[str, str]] = field(default_factory=list)
    """The keys of a state and of new values for it: its own, and those of children that succeeded."""


@dataclass(slots=True, eq=False)
class Scope:
    frame: Frame
    prefix: str
    """Before a step's id, this makes its path unique: `deploy[3]/`."""
    outcomes: dict[str, Outcome]
    variables: dict[str, Variable]
    outer: Scope | None = None
    undoes_since: float | None = None
    """In a handler or `finally`: steps that ended after this time may be undone from here."""
    purses: tuple[Purse, ...] = ()

    def outcome(self, step_id: str) -> Outcome:
        """A step that never ran reads as skipped."""
        scope: Scope | None = self
        while scope is not None:
            if (outcome := scope.outcomes.get(step_id)) is not None:
                return outcome
            scope = scope.outer
        return SKIPPED

    def ended_steps(self) -> list[str]:
        return [*(self.outer.ended_steps() if self.outer else ()), *self.outcomes]

    def inner(self, path: str, variables: dict[str, Variable]) -> Scope:
        """For one item or round, whose steps are its own."""
        return Scope(self.frame, path + "/", {}, self.variables | variables, self, self.undoes_since, self.purses)

    def with_error(self, error: Failure | None, undoes_since: float | None) -> Scope:
        return replace(self, variables=self.variables | {"error": error}, undoes_since=undoes_since)


@dataclass(slots=True, eq=False)
class Position:
    """A step (or with no node, a workflow as a whole) at one point of a run."""

    node: Node | None
    path: str
    scope: Scope

    def failure(self, code: str, message: str, line: int | None = None) -> Failure:
        line = line or (self.node.line if self.node else 1)
        return Failure(self.path, code, message, self.scope.frame.workflow.source.file, line)
