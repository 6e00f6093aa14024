"""What the parts of the interpreter share during one run."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias, TypeVar

from flowtool.engine.host import Completion
from flowtool.engine.operations import Choose, Consult, Operation, Peek, Settle, Sleep, Wait
from flowtool.engine.pacing import Slots
from flowtool.engine.scheduler import GENTLE, Region, Scheduler
from flowtool.engine.scope import CANCELLED, Failure, Frame, Outcome, Position, Purse, Scope
from flowtool.language.model import Action, Node, Tunable
from flowtool.language.syntax import Spending
from flowtool.language.template import Template
from flowtool.step import Budget, Keys, Usage
from flowtool.values import Json

K = TypeVar("K", bound=Keys)

StandIns: TypeAlias = Callable[[Position], Action | None]
"""What a workflow test executes in place of a block or a child."""


@dataclass(slots=True, eq=False)
class Receipt:
    """One step, or one item of it, as it went."""

    path: str
    node: Node
    is_item: bool
    started: float
    ended: float | None = None
    outcome: Outcome | None = None
    attempts: int = 0
    items: int | None = None
    items_ended: int = 0
    usage: Usage = Usage()  # noqa: RUF009  (it is frozen)
    latest: str | None = None
    """The key of its last turn with a model, which has the transcript."""
    verdict: tuple[str, str] | None = None
    """Of its `verify`, with the reason."""
    reworks: int = 0
    has_begun: bool | None = None
    """False if it was stopped in the queue for its first turn. None if it takes no turns."""
    unjudged: Outcome | None = None
    """What it made, while its judge has yet to answer. Another attempt asks only the judge."""


@dataclass(frozen=True)
class Spent:
    """What a run had used when it began again from the top."""

    usage: Usage
    purses: dict[tuple[str, int], Purse]


@dataclass(eq=False)
class Call:
    """The live state of a frame."""

    region: Region
    gates: tuple[Slots, ...]
    """Its own limit on steps executing at once, then its callers'."""
    stopped: Outcome | None = None
    stopped_in: set[Region] = field(default_factory=set)


class Halt(Exception):
    """A helping operation did not succeed, so neither does the step that needed it."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@dataclass(eq=False)
class Run:
    id: str
    scheduler: Scheduler
    stop_after: str | None
    stand_ins: StandIns | None = None
    calls: dict[Frame, Call] = field(default_factory=dict)
    receipts: list[Receipt] = field(default_factory=list)
    ended: list[Receipt] = field(default_factory=list)
    """The same receipts, in the order of their ends."""
    warnings: list[Failure] = field(default_factory=list)
    stopped_after: bool = False
    usage: Usage = Usage()  # noqa: RUF009  (it is frozen)
    before: Spent | None = None
    purses: dict[tuple[str, int], Purse] = field(default_factory=dict)
    """The latest at each path and depth."""
    budget_waits: set[str] = field(default_factory=set)
    """The ids of those that are open."""

    def spent(self) -> Spent:
        return Spent(self.usage, (self.before.purses if self.before else {}) | self.purses)

    def with_budget(self, scope: Scope, path: str, budget: Budget | None) -> Scope:
        """A retry of the run goes on with each budget as it was left."""
        if budget is None:
            return scope
        purse = Purse(path.removesuffix("/"), budget)
        place = purse.path, len(scope.purses)
        if self.before and place not in self.purses and (earlier := self.before.purses.get(place)):
            purse.spent = earlier.spent
            purse.raise_to(earlier.raised)
        self.purses[place] = purse
        return replace(scope, purses=(*scope.purses, purse))

    async def do(self, part: str, operation: Operation, region: Region) -> Completion:
        """Perform a helping operation of a step, such as its `when`. Raises `Halt` unless it succeeds."""
        completion = await self.scheduler.perform(f"{operation.position.path}:{part}", operation, region)
        if completion.status != "succeeded":
            raise Halt(outcome_of(completion))
        return completion

    async def holds(self, part: str, condition: Template, position: Position, region: Region) -> bool:
        return bool((await self.do(part, Choose(position, [condition]), region)).control)

    async def settle(self, part: str, settings: Tunable[K], position: Position, region: Region) -> K:
        if settings.fixed is not None:
            return settings.fixed
        values: Json = (await self.do(part, Settle(position, settings), region)).control
        return settings.model.model_validate(values)

    async def sleep(self, part: str, until: float, position: Position, region: Region) -> None:
        if until > self.scheduler.now:
            await self.do(part, Sleep(position, until), region)

    async def consult(self, question: Consult, region: Region) -> Completion:
        """The wait's key, with the answer as its control."""
        position = question.position
        asked = await self.scheduler.perform(f"{position.path}:{question.kind}", question, region)
        if asked.status != "waiting":
            raise Halt(outcome_of(asked))
        answered = await self.do("wait", Wait(position, asked.key, None), region)
        peeked = await self.do("answer", Peek(position, answered.key), region)
        return Completion(answered.key, answered.at, "succeeded", control=peeked.control)

    async def budgeted(self, budget: Tunable[Spending] | None, position: Position, region: Region) -> Position:
        """The position, under its own budget if it has one."""
        if budget is None:
            return position
        limits = (await self.settle("budget", budget, position, region)).budget
        return Position(position.node, position.path, self.with_budget(position.scope, position.path, limits))

    def stop(self, frame: Frame, outcome: Outcome, region: Region) -> None:
        """End a workflow early, and any handler or `finally` around `region`. The first stop gives the outcome."""
        call = self.calls[frame]
        call.stopped = call.stopped or outcome
        while region.outer and region is not call.region:
            if region.shield:
                call.stopped_in.add(region)
                self.scheduler.cancel(region, GENTLE, outcome.error)
            region = region.outer
        self.scheduler.cancel(call.region, GENTLE, outcome.error)

    def open_receipt(self, node: Node, path: str, *, is_item: bool = False) -> Receipt:
        self.receipts.append(receipt := Receipt(path, node, is_item, self.scheduler.now))
        return receipt

    def close_receipt(self, receipt: Receipt, outcome: Outcome) -> None:
        receipt.ended, receipt.outcome = self.scheduler.now, outcome
        self.ended.append(receipt)


def outcome_of(completion: Completion) -> Outcome:
    match completion.status:
        case "succeeded" | "failed":
            return Outcome(completion.status, completion.key, completion.error, completion.ruling)
        case "skipped":
            return Outcome("skipped")
    return CANCELLED
