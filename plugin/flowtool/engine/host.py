"""The seam between the interpreter and whatever carries its operations out."""

from typing import Literal, Protocol, TypeAlias

from msgspec import Struct

from flowtool.engine.operations import Operation
from flowtool.engine.scope import Failure, Ruling
from flowtool.step import Usage
from flowtool.values import Json

Status: TypeAlias = Literal["succeeded", "failed", "skipped", "cancelled", "waiting", "sleeping", "delegating"]


class Completion(Struct, omit_defaults=True, gc=False):
    """The end of an operation. What it made stays with the host, under `key`."""

    key: str
    at: float
    status: Status
    error: Failure | None = None
    control: Json = None
    """The one small value that the interpreter may see: a count, the cases that hold, a time."""
    usage: Usage | None = None
    ruling: Ruling | None = None


class Cancel(Struct):
    """Someone has asked for the run to end."""

    at: float


Event: TypeAlias = Completion | Cancel


class Dispatcher(Protocol):
    """The half of a host that a replay needs too."""

    def start(self, key: str, operation: Operation) -> None:
        """`key` is a stable path, such as `deploy[3]/build#2`. One completion follows."""

    def cancel(self, key: str) -> None:
        """Stop an operation. Its completion still follows, once nothing of it is left running."""


class Host(Dispatcher, Protocol):
    async def next(self) -> Event:
        """The same events, in the same order, on every replay."""
