"""A scope as an expression sees it: each name is worked out when it is first read."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from flowtool.engine.scope import Failure, Outcome, Ref, Scope
from flowtool.errors import FlowError
from flowtool.language.cel import EVALUATOR, Budget, Expression
from flowtool.language.compiling.references import fields_of
from flowtool.language.model import Node
from flowtool.language.template import Render
from flowtool.runtime.effort import QUICK_SECONDS, TooHeavy
from flowtool.runtime.outputs.reader import Outputs
from flowtool.runtime.secrecy.masked_expressions import masked_expression
from flowtool.runtime.secrecy.masking import LEFT_OUT
from flowtool.runtime.secrecy.secrets import Secrets
from flowtool.runtime.secrecy.vouching import Vouching
from flowtool.values import Json

_READERS = {"data": Outputs.data, "text": Outputs.text, "lines": Outputs.lines, "path": Outputs.path}


@dataclass(frozen=True)
class RunFacts:
    """What every expression of one run may come to need."""

    run_id: str
    project_dir: Path
    outputs: Outputs
    secrets: Secrets
    granted: Callable[[], list[str]] = list
    """What a composed run holds beyond `policy.grant`: by consent, or remembered."""
    recall: Callable[[str, str, bool], tuple[Json, Json]] = lambda workflow, key, is_root: ({}, {})
    """A workflow's state, and where that came from."""


class View(dict[str, Any]):
    __slots__ = ("facts", "masked", "own", "quick", "scope", "vouching")

    def __init__(self, facts: RunFacts, scope: Scope, quick: bool, masked: bool = False) -> None:
        self.facts = facts
        self.scope = scope
        self.quick = quick
        self.masked = masked
        self.vouching: Vouching | None = None
        """With it, a masked view gives the exact value, masked, and not what the masked data would give."""
        self.own: tuple[str, Outcome] | None = None
        """The step whose output is being inspected, before the scope has it."""

    def for_showing(self, *, item_by_item: bool = False) -> "View":
        """Mask what it gives from now on. A composed workflow gets no exact number to work a secret into."""
        if not self.masked:
            self.clear()
            self.masked, artifacts = True, self.facts.outputs.artifacts
            is_trusted = not self.scope.frame.is_composed
            if artifacts.has_secrets and (item_by_item or is_trusted):
                exact = View(self.facts, self.scope, self.quick)
                self.vouching = Vouching(artifacts.masker, exact, self, item_by_item, is_trusted)
        return self

    def fill(self, render: Render) -> Json:
        limits = self.facts.outputs.limits
        if self.masked and self.facts.outputs.artifacts.has_secrets:
            self[EVALUATOR] = self._evaluate_masked
        seconds = QUICK_SECONDS if self.quick else limits.expression_seconds
        try:
            return render(self, Budget(seconds, limits.expression_bytes, self.facts.outputs.cache.members))
        except FlowError as error:
            if self.quick and error.code == "expression_timeout":
                raise TooHeavy from None
            raise

    def _evaluate_masked(self, expression: Expression, budget: Budget) -> Json:
        masker = self.facts.outputs.artifacts.masker
        on_masked = partial(masked_expression(masker, expression).compute, self, budget)
        if self.vouching is None:
            return on_masked()
        try:
            return self.vouching.evaluate(expression, budget)
        except FlowError as error:  # it may quote an exact value
            if error.code != "expression_timeout":
                on_masked()
                error.message = LEFT_OUT
            raise

    def __missing__(self, name: str) -> Json:
        value = self[name] = self._look_up(name)
        return value

    def _look_up(self, name: str) -> Json:
        scope, facts = self.scope, self.facts
        if name in scope.variables:
            variable = scope.variables[name]
            if isinstance(variable, Ref):
                value = facts.outputs.value(variable.key, self.masked, self.quick)
                return value if variable.index is None else value[variable.index]
            return _error(variable) if isinstance(variable, Failure) else variable
        match name:
            case "steps":
                return _Steps(facts.outputs, scope, self.own, self.masked, self.quick)
            case "inputs":
                return facts.outputs.value(scope.frame.inputs, self.masked, self.quick)
            case "state":
                return facts.outputs.value(scope.frame.state, self.masked, self.quick)
            case "secrets":
                return facts.secrets
            case "run":
                return _Run(facts)
            case "workflow":
                return {"dir": scope.frame.workflow.source.folder}
            case "project":
                return {"dir": str(facts.project_dir)}
        raise KeyError(name)


def _error(failure: Failure | None) -> Json:
    return failure and {"code": failure.code, "message": failure.message, "step": failure.step}


class _Run(Mapping[str, str]):
    """Lazy, so that a scratch folder is made only for a run that uses it."""

    def __init__(self, facts: RunFacts) -> None:
        self._facts = facts

    def __getitem__(self, name: str) -> str:
        return str(self._facts.outputs.artifacts.scratch) if name == "dir" else {"id": self._facts.run_id}[name]

    def __iter__(self) -> Iterator[str]:
        return iter(("id", "dir"))

    def __len__(self) -> int:
        return 2


@dataclass(slots=True, eq=False)
class _Steps(Mapping[str, Any]):
    outputs: Outputs
    scope: Scope
    own: tuple[str, Outcome] | None
    masked: bool
    quick: bool

    def __getitem__(self, step_id: str) -> "StepFields":
        node = self.scope.frame.workflow.nodes[step_id]
        outcome = self.own[1] if self.own and self.own[0] == step_id else self.scope.outcome(step_id)
        return StepFields(self.outputs, node, outcome, self.masked, self.quick)

    def __iter__(self) -> Iterator[str]:
        return iter(self.scope.ended_steps())

    def __len__(self) -> int:
        return len(self.scope.ended_steps())


@dataclass(slots=True, eq=False)
class StepFields(Mapping[str, Any]):
    """`steps.ID`."""

    outputs: Outputs
    node: Node
    outcome: Outcome
    masked: bool
    quick: bool

    def __getitem__(self, name: str) -> Json:
        outcome = self.outcome
        if name == "status":
            return "failed" if outcome.status == "cancelled" else outcome.status
        if name == "error" and outcome.status == "cancelled":
            return {"code": "cancelled", "message": "it was stopped before it ended"}
        if name == "error":
            return outcome.error and {"code": outcome.error.code, "message": outcome.error.message}
        reader = _READERS.get(name)
        if reader is None and name not in self:
            raise KeyError(name)
        output = self.outputs.of(outcome.output)
        if output is None or outcome.output is None:
            return None
        try:
            if reader:
                return reader(self.outputs, outcome.output, output, self.masked, self.quick)
            return self.outputs.field(outcome.output, output, name, self.masked, self.quick)
        except FlowError as error:
            raise FlowError(error.code, f"`steps.{self.node.id}.{name}`: {error.message}") from None

    def __contains__(self, name: object) -> bool:
        return name in fields_of(self.node) or name in fields_of(self.node, one_item=True)

    def __iter__(self) -> Iterator[str]:
        # Text that is not JSON has no `data`, and a whole step must still be readable.
        output = self.outputs.of(self.outcome.output)
        unread = ("text", "lines", "path") if output and output.is_structured else ("data", "lines", "path")
        return (name for name in fields_of(self.node) if name not in unread)

    def __len__(self) -> int:
        return len(list(iter(self)))
