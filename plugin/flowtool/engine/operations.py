"""What the interpreter can ask a host to do."""

from dataclasses import dataclass

from flowtool.engine.scope import Failure, Position
from flowtool.language.inputs import Inputs
from flowtool.language.model import Action, Node, Tunable
from flowtool.language.schemas import Schema
from flowtool.language.syntax import Parse, Settings
from flowtool.language.template import Template
from flowtool.values import Json


@dataclass(slots=True)
class Operation:
    position: Position


@dataclass(slots=True)
class Execute(Operation):
    """One turn of a step: test `when`, fill in its keys, run it, and inspect its output.

    It ends `waiting` if it asks a question, and `sleeping` (control: until when) if it sleeps.
    """

    node: Node
    action: Action
    settings: Settings
    when: Template | None
    answers: tuple[tuple[str, str], ...]
    """For each wait of this attempt so far, the keys of the turn that asked and of the wait."""


@dataclass(slots=True)
class Inspect(Operation):
    """Put a block's output through `parse`, `output_schema`, `retry.until` and `verify`."""

    output: str | None
    parse: Parse | None
    schema: Schema | None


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
