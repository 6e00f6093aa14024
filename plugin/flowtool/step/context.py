"""What a running step is given."""

from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

from flowtool.step.models import Models
from flowtool.step.tools import ToolServers
from flowtool.step.turns import Turns
from flowtool.values import Json

T = TypeVar("T")


class Output(Protocol):
    """A step's output. Bytes stream to disk, and are checked for secrets as they come."""

    format: str | None
    """Makes the output structured: `data` is the bytes parsed so. The step's own `parse` wins."""

    encoding: str
    """How the bytes become `text`."""

    trim: bool
    """Whether `text` drops final newlines."""

    fields: dict[str, Json]
    """The values of the type's `outputs`. One that is not set reads as null."""

    def write(self, chunk: bytes) -> None:
        """Add to `text` and `path`. Raises past the limit on one step's output."""

    def set_data(self, value: Json) -> None:
        """Make the output structured. If no bytes are written, `text` is this value as text."""

    def attach(self, content: bytes, suffix: str) -> str:
        """Keep an image or other blob with the run, and give its path."""


@dataclass(frozen=True)
class Question:
    """A reason to stop for someone."""

    message: str
    schema: Json = field(default_factory=dict)
    """The JSON Schema of the answer."""
    kind: str = "question"
    person: bool = False
    """Only a person may answer, never the calling model."""
    details: Json = None
    name: str | None = None
    """Makes this a signal: events sent to the name queue up, one to a waiter."""


class Context(Protocol):
    @property
    def output(self) -> Output: ...

    @property
    def run_id(self) -> str: ...

    @property
    def project_dir(self) -> Path: ...

    @property
    def tools(self) -> ToolServers: ...

    @property
    def models(self) -> Models:
        """For a `ModelStep`."""

    @property
    def turns(self) -> Turns:
        """For a `TurnTaking` step."""

    @property
    def notes(self) -> dict[str, Json]:
        """Kept at a question or the end of a turn, and here again when the step is run anew."""

    def environment(self) -> dict[str, str]:
        """For a child process: the server's variables, the workflow's `env`, and a mark to find it by."""

    async def end_processes(self) -> None:
        """End every process that carries the mark of `environment()`, and its group."""

    def resolve(self, path: str, *, write: bool = False) -> Path:
        """The real path, links resolved. Raises unless a file step may read, or write, there."""

    def require(self, power: str) -> None:
        """Raises unless the step has the power, for what is known only as it runs."""

    def leading(self, group: int) -> AbstractContextManager[None]:
        """While in this block, the process group is ended if flowtool crashes, even with no mark on it."""

    def reach(self, host: str) -> Callable[[str], None] | None:
        """Call before each request. Raises unless the host may be reached.

        Where its addresses matter too, it gives a check that raises for an address that may not be connected to.
        """

    def progress(self, text: str) -> None:
        """Show a line to whoever follows the run."""

    def echo(self, chunk: bytes, stream: str) -> None:
        """Show the latest of a stream, such as a program's output, to whoever follows the run.

        Raises once the stream is past the limit on one step's output.
        """

    def mask(self, secret: str) -> None:
        """Hide a value, such as a token that a secret obtained, wherever secrets are hidden."""

    def as_typed(self, key: str, value: Json, schema: Json) -> Json:
        """The value of `key`, with numbers and booleans as the file spells them where `schema` wants text."""

    async def shared(self, key: Hashable, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        """A resource, such as a connection pool, opened once for the process and closed when it ends."""

    async def ask(self, question: Question, *, hold: bool = False) -> Json:
        """Wait for an answer that fits the question's schema. Raises code `timeout` if the wait expires.

        The step is dropped while it waits, and run again from the top: its first `ask` then gives the
        answer. With `hold` it stays in memory instead, for a call that can't be taken up again.
        """

    async def sleep_until(self, moment: float) -> None:
        """Wait for a Unix time, holding no process. The step then ends, with its output so far."""
