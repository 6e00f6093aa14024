"""What the interpreter can ask a host to do."""

from dataclasses import dataclass

from flowtool.engine.scope import Failure, Outcome, Position, Ruling
from flowtool.language.inputs import Inputs
from flowtool.language.model import Action, Node, Tunable
from flowtool.language.schemas import Schema
from flowtool.language.syntax import Parse, Settings
from flowtool.language.template import Template
from flowtool.step import Budget
from flowtool.values import Json


@dataclass(slots=True)
class Operation:
    position: Position


@dataclass(slots=True)
class Execute(Operation):
    """One turn of a step: test `when`, fill in its keys, run it, and inspect its output.

    It ends `waiting` if it asks a question, `sleeping` (control: until when) if it sleeps, and `delegating`
    (control: `calls` and `pause`; output: each call's keys) if it has more turns to take.
    """

    node: Node
    action: Action
    settings: Settings
    when: Template | None
    previous: str | None = None
    """The key of the turn whose notes it goes on from."""
    answers: tuple[tuple[str, str], ...] = ()
    """For each wait since it last ended a turn itself, the keys of the turn that asked and of the wait."""
    results: tuple[tuple[str, Outcome], ...] = ()
    """The path and outcome of each call that it has asked for. The last `new_results` are news to it."""
    new_results: int = 0
    feedback: tuple[str, str] | None = None
    """The key of an output that was sent back, and why."""
    budget: Budget | None = None
    abandons: bool = False
    """It is the last turn, after a cancel."""
    only_if_kept: bool = False
    """It ends `skipped`, having done nothing, unless a record from before a retry or reuse settles it."""


@dataclass(slots=True)
class Inspect(Operation):
    """Put a block's output through `parse`, `output_schema`, `retry.until` and `verify`."""

    output: str | None
    parse: Parse | None
    schema: Schema | None
    recovers: bool = False
    """It is a handler's, so `parse` applies only to text, and `retry.until` and `verify` not at all."""


@dataclass(slots=True)
class Choose(Operation):
    """Control: the numbers of the conditions that hold; unless `all` holds, only the first."""

    conditions: list[Template]
    all: Template | None = None


@dataclass(slots=True)
class Settle(Operation):
    """Control: the settings, filled in."""

    settings: Tunable[Json]


@dataclass(slots=True)
class TestIdempotent(Operation):
    """Control: whether the step, and every step in it, is safe to repeat."""

    node: Node


@dataclass(slots=True)
class Expand(Operation):
    """Keep the list. Control: its length, or with a filter the indexes that pass."""

    items: Template
    filter: Template | None
    item_name: str


@dataclass(slots=True)
class Evaluate(Operation):
    """Keep the value."""

    template: Template
    leaves_run: bool = False
    """It is for the caller, so it is worked out from masked outputs."""
    as_inputs: Inputs | None = None


@dataclass(slots=True)
class Raise(Operation):
    """Fail with the message."""

    message: Template


@dataclass(slots=True)
class Collect(Operation):
    """Keep the outputs as one list; with `failures`, add that field."""

    outputs: list[str | None]
    failures: list[tuple[int, Failure]] | None = None


@dataclass(slots=True)
class CollectRounds(Operation):
    """Keep the last output, with all of them as its field `rounds`."""

    outputs: list[str | None]


@dataclass(slots=True)
class Mask(Operation):
    """Keep only the masked copy of an output."""

    output: str | None


@dataclass(slots=True)
class Forget(Operation):
    """Note that a later retry or reuse must not keep the steps of this block's attempt."""

    is_final: bool
    """The block has failed its own test, rather than begun another attempt."""


@dataclass(slots=True)
class Recall(Operation):
    """Keep what the workflow remembers, with whose state it is as the fields `workflow` and `key`."""


@dataclass(slots=True)
class Consult(Operation):
    """End `waiting`, with a question of the engine's own for a person."""

    kind: str
    message: str
    schema: Json
    details: str | None
    """The key of an output to show."""


@dataclass(slots=True)
class Peek(Operation):
    """Control: a verdict or an answer, masked, with its texts cut short and without any `output`."""

    output: str | None


@dataclass(slots=True)
class Overrule(Operation):
    """End the step anew: failed with `error`, or else with the output, or that of a person's `answer`."""

    output: str | None
    error: Failure | None
    answer: str | None
    ruling: Ruling | None = None


@dataclass(slots=True)
class FindRuling(Operation):
    """Keep the record by which this output was let stand before a retry or reuse, if there is one."""

    output: str | None


@dataclass(slots=True)
class Authorize(Operation):
    """See that a composed workflow has its powers. It ends `waiting` if a person must consent.

    Control: `errand` is true if the run was only for one, such as a save, and its output is then the result.
    """

    answer: tuple[str, str] | None
    """The keys of the turn that asked, and of its wait."""


@dataclass(slots=True)
class Wait(Operation):
    """Keep the answer to the question of the turn `asked`, or fail at `expires`."""

    asked: str
    expires: float | None

    def expiry(self) -> Failure:
        return self.position.failure("timeout", "no answer came within its timeout")


@dataclass(slots=True)
class Sleep(Operation):
    until: float


@dataclass(slots=True)
class Alarm(Sleep):
    """The timer of a timeout. Unlike a sleep, it is not something that the run is doing."""
