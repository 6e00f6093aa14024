"""What a run's journal holds. These are stored, so a change here is a change of the journal's format."""

from __future__ import annotations

from typing import Literal, TypeAlias

from msgspec import Struct

from flowtool.engine.host import Cancel, Completion
from flowtool.engine.scope import Failure
from flowtool.values import Json


class Blob(Struct, omit_defaults=True, gc=False):
    """Bytes: a little text in place, or else a file among the run's artifacts."""

    text: str = ""
    file: str | None = None
    size: int = 0
    masked: Blob | None = None
    """The copy to show, where the bytes hold a secret."""


class Output(Struct, omit_defaults=True, gc=False):
    data: Blob | None = None
    """JSON, where the step gave a value."""
    body: Blob | None = None
    fields: Blob | None = None
    format: str | None = None
    separator: str | None = None
    skip_lines: int | None = None
    encoding: str = "utf-8"
    trim: bool = False
    skip_footer: int | None = None

    @property
    def is_structured(self) -> bool:
        return self.data is not None or self.format is not None

    @property
    def size(self) -> int:
        blob = self.body or self.data
        return blob.size if blob else 0


class Asked(Struct, omit_defaults=True):
    """A question that a step stopped for."""

    kind: str
    message: str
    schema: Json
    person: bool = False
    name: str | None = None
    details: Blob | None = None
    held: bool = False
    """The step stayed in memory, in the middle of its work."""


class Record(Completion, tag="end", gc=False):
    """A completion, with what the interpreter does not see."""

    output: Output | None = None
    asked: Asked | None = None
    notes: Blob | None = None
    """For the step's next turn."""
    transcript: str | None = None
    answered_by: str | None = None
    fingerprint: str | None = None
    """Of the step's definition and what it read. A later run with the same one may keep this record."""
    acted: bool = False
    """The step began, and is not safe to repeat."""
    personal: bool = False
    """It is a person's answer."""
    kept: bool = False
    """Taken over from an earlier run, or from before a retry."""
    undoes_since: float | None = None


class Mandate(Struct, omit_defaults=True):
    """What a run that a model composed must be granted before it begins."""

    powers: list[str]
    request: str
    """What the person is asked to allow."""
    details: Blob
    errand: str | None = None
    """If set, the run does only this, such as `save`, with the workflow and `arguments`."""
    arguments: Json = None
    always_asks: bool = False
    is_trusted: bool = False
    """It is a saved workflow, which needs consent only for what it may cost."""


class RunOptions(Struct, omit_defaults=True):
    """What a schedule's goal sets for its runs, and what the checker doubted in the file."""

    budget: dict[str, float | None] | None = None
    state_key: str | None = None
    initial_state: dict[str, Json] | None = None
    warnings: list[Failure] = []


class Letter(Struct, omit_defaults=True):
    """What someone outside a run asks of it."""

    kind: Literal["answer", "cancel", "retry", "withdraw"]
    wait: str | None = None
    """Its key. An answer without one is a signal that nothing waits for yet."""
    name: str | None = None
    answer: Blob | None = None
    by: str | None = None


class Begun(Struct, tag="begun"):
    """Synced to disk before a step that is not safe to repeat begins."""

    key: str
    fingerprint: str


class Cancelled(Cancel, tag="cancel"):
    pass


class Restart(Struct, tag="restart"):
    """The run starts again from the top. The records before this are there to be kept."""

    at: float
    reuse: bool = False
    records: list[Record] = []
    """From the run that is reused."""


Entry: TypeAlias = Record | Begun | Cancelled | Restart
