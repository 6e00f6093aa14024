"""A workflow, compiled and ready to run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from inspect import getattr_static
from typing import Generic, TypeAlias, TypeVar

from flowtool.language.check.shapes import ANY, Shape
from flowtool.language.inputs import Inputs
from flowtool.language.schemas import Schema
from flowtool.language.syntax import Rounds, Settings, Spending, Whole
from flowtool.language.template import Site, Template
from flowtool.language.text.issues import Issue
from flowtool.language.text.source import Source
from flowtool.step import Callee, Keys, ModelStep, Remembering, Step, TurnTaking, has_expression
from flowtool.values import Json, Location, as_text, encode

K = TypeVar("K", bound=Keys)


@dataclass(frozen=True)
class Tunable(Generic[K]):
    """Settings that are `fixed` in the file, or else worked out from `template` when they are needed."""

    model: type[K]
    fixed: K | None
    template: Template


@dataclass(eq=False)
class Block:
    nodes: list[Node]


@dataclass(eq=False)
class Action:
    kind: type[Step]
    keys: Template
    is_delegated: bool = False
    """An agent asked for it, and gave its keys."""

    @cached_property
    def calls_model(self) -> bool:
        return issubclass(self.kind, ModelStep)

    @cached_property
    def takes_turns(self) -> bool:
        return issubclass(self.kind, TurnTaking)

    @cached_property
    def decides_idempotence(self) -> bool:
        """Its type has its own `is_idempotent`, which may have to wait for a server."""
        return getattr_static(self.kind, "is_idempotent") is not getattr_static(Step, "is_idempotent")

    @cached_property
    def remembers(self) -> bool:
        return issubclass(self.kind, Remembering)


@dataclass(eq=False)
class Group:
    steps: Block
    cleanup: Block | None
    result: Template | None


@dataclass(eq=False)
class Loop:
    steps: Block
    until: Template
    rounds: Tunable[Rounds]
    result: Template | None


@dataclass(eq=False)
class Branch:
    conditions: list[Template]
    cases: list[Block]
    otherwise: Block | None
    all: Template | None
    claims: dict[int, Json] = field(default_factory=dict)
    """The cases that a judge decides, by their numbers. Their `conditions` are not used."""


@dataclass(eq=False)
class Call:
    workflow: Workflow
    inputs: Template


@dataclass(eq=False)
class Stop:
    result: Template
    error: Template | None


Body: TypeAlias = Action | Group | Loop | Branch | Call | Stop


@dataclass(frozen=True)
class Verify:
    attempts: int | None
    on_fail: str | None


@dataclass(eq=False, kw_only=True)
class Node:
    """One step of a file."""

    id: str
    type: str
    title: str | None = None
    at: Location
    line: int
    written: dict[str, Json]
    body: Body | None
    """None only in a file that has issues."""
    needs: list[str]
    when: Template | None = None
    """Decides for the whole step."""
    filter: Template | None = None
    """A `when` that names the item."""
    for_each: Template | None = None
    item_name: str
    pace: Tunable[Settings]
    """`concurrency` and `rate`, settled once for all the items."""
    settings: Tunable[Settings]
    retry_when: Template | None = None
    retry_until: Template | None = None
    check: Template | None = None
    verify: Verify | None = None
    budget: Tunable[Spending] | None = None
    output_schema: Schema | None = None
    continues: bool
    handler: Block | None = None
    recovers: bool
    sites: list[Site] = field(default_factory=list)
    """Its own expressions, without those of the steps inside it."""

    judge: Node | None = None
    """For its `verify`."""
    case_judge: Node | None = None
    """For the cases of a branch."""
    callees: dict[Callee, Node] = field(default_factory=dict)
    """What a step that takes turns may have run."""

    def with_unwritten(self) -> list[Node]:
        """Itself, and the steps that it may run though no file spells them out."""
        return [each for each in (self, self.judge, self.case_judge, *self.callees.values()) if each]

    @property
    def model_name(self) -> str | None:
        """Of a step that calls a model. None if it is computed."""
        name = self.written.get("model") or "default"
        return None if has_expression(name) else as_text(name)

    def body_blocks(self) -> list[Block]:
        match self.body:
            case Group(steps, cleanup):
                return [steps, cleanup] if cleanup else [steps]
            case Loop(steps):
                return [steps]
            case Branch(_, cases, otherwise):
                return [*cases, otherwise] if otherwise else cases
        return []

    def inner_nodes(self) -> Iterator[Node]:
        for block in self.body_blocks():
            yield from walk(block)

    @cached_property
    def digest(self) -> bytes:
        """Changes with what the step does, and not with how it is scheduled or shown."""
        ignored = ("title", "needs", "timeout", "concurrency", "rate", "idempotent", "on_error", "recover", "budget")
        meaning = {key: value for key, value in self.written.items() if key not in (*ignored, "runs_on")}
        return sha256(encode(meaning, order="sorted")).digest()


def walk(block: Block | None) -> Iterator[Node]:
    """Every step in and under a block, in the order of the file."""
    for node in block.nodes if block else ():
        yield node
        yield from node.inner_nodes()
        yield from walk(node.handler)


@dataclass(eq=False, kw_only=True)
class Workflow:
    source: Source
    description: str
    inputs: Inputs
    body: Group
    output_schema: Schema | None
    env: Template
    whole: Tunable[Whole]
    expose: bool
    spellings: Mapping[Location, str]
    budget: Tunable[Spending] | None
    state_key: Template | None
    schedule: dict[str, Json] | None
    """`{cron: [lines], timezone, inputs}`."""
    warnings: list[Issue] = field(default_factory=list)
    servers: set[str] = field(default_factory=set)
    """The MCP servers whose tools would let its steps be checked further."""
    result_shape: Shape = ANY
    """For the check of a workflow that calls this one."""

    @property
    def name(self) -> str:
        return self.source.name

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {node.id: node for node in (*walk(self.body.steps), *walk(self.body.cleanup))}

    @cached_property
    def labels(self) -> list[tuple[Location, str]]:
        """The place of each step that has `runs_on`, outer ones first."""
        return [(node.at, as_text(label)) for node in self.nodes.values() if (label := node.written.get("runs_on"))]

    @cached_property
    def children(self) -> list[Workflow]:
        return list({node.body.workflow: 0 for node in self._all_nodes if isinstance(node.body, Call)})

    @property
    def opening_sites(self) -> list[Site]:
        """The expressions of its own keys that need no step to have run."""
        templates = (self.env, self.whole.template, self.budget and self.budget.template, self.state_key)
        return [site for each in templates if each for site in each.sites]

    @cached_property
    def model_nodes(self) -> list[tuple[Node, type[ModelStep]]]:
        actions = ((node, node.body.kind) for node in self._all_nodes if isinstance(node.body, Action))
        return [(node, kind) for node, kind in actions if issubclass(kind, ModelStep)]

    @cached_property
    def needs_more_checks(self) -> bool:
        """Whether it, or a child, names servers or models."""
        return any(each.servers or each.model_nodes for each in self.family)

    @cached_property
    def state_read(self) -> set[str | None]:
        """The names in `state` that it reads. None stands for all."""
        sites = [site for node in self.nodes.values() for site in node.sites]
        sites += [site for each in (self.env, self.body.result) if each for site in each.sites]
        return {(*path, None)[1] for site in sites for path in site.expression.references if path[0] == "state"}

    @cached_property
    def uses_state(self) -> bool:
        remembers = (isinstance(node.body, Action) and node.body.remembers for node in self.nodes.values())
        return bool(self.state_read) or any(remembers)

    @property
    def _all_nodes(self) -> Iterator[Node]:
        return (each for node in self.nodes.values() for each in node.with_unwritten())

    @cached_property
    def depth(self) -> int:
        return max((child.depth + 1 for child in self.children), default=0)

    @cached_property
    def family(self) -> list[Workflow]:
        """Itself first, then each workflow that it can reach."""
        return list(dict.fromkeys([self, *(each for child in self.children for each in child.family)]))

    @cached_property
    def definition(self) -> bytes:
        """All that is needed to build it again, whatever becomes of the files."""
        return encode([each.source for each in self.family])

    @cached_property
    def digest(self) -> str:
        return sha256(self.definition).hexdigest()[:32]

    @cached_property
    def secret_names(self) -> set[str]:
        sites = [site for each in self.family for site in each.env.sites]
        sites += [site for each in self.family for node in each.nodes.values() for site in node.sites]
        references = (reference for site in sites for reference in site.expression.references)
        return {reference[1] for reference in references if reference[0] == "secrets" and reference[1:]}
