"""What a step type declares."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol

from flowtool.errors import FlowError
from flowtool.step.context import Context
from flowtool.step.keys import Keys
from flowtool.step.tools import ToolServers
from flowtool.values import Json, Location


class StepError(FlowError):
    """Fails the step. What it has put in `context.output` stays readable."""

    def __init__(self, code: str, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(code, message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class Problem:
    """A mistake in a step as it is written. `at` and the paths in `repair` start from the step."""

    code: str
    message: str
    at: Location = ()
    repair: list[dict[str, Json]] | None = None
    """A JSON Patch, only where the fix is certain."""


class Surroundings(Protocol):
    """What a step type's `check` may know without starting anything."""

    @property
    def servers(self) -> Collection[str]:
        """The names of the configured MCP servers."""


class Step(Keys):
    """A step type. Its fields are its keys, and hold their values with expressions filled in."""

    pure: ClassVar[bool] = False
    """Its output follows from its keys alone, and it touches and awaits nothing."""

    waits: ClassVar[bool] = False
    """It only waits: it holds no process, and the step's `timeout` is the wait's."""

    outputs: ClassVar[Mapping[str, Json]] = {}
    """The fields that it adds to `steps.ID`, each with its JSON Schema."""

    secret_keys: ClassVar[Collection[str]] = ()
    """Keys whose value leaves for its destination, and so may hold `secrets.NAME`."""

    url_keys: ClassVar[Collection[str]] = ()
    """Keys in which a value is percent-encoded, unless it starts the text or is `urlPath(x)`."""

    schema_keys: ClassVar[Collection[str]] = ()
    """Keys that hold a JSON Schema, or just the name of a type."""

    late_keys: ClassVar[Mapping[Location, tuple[str, ...]]] = {}
    """Where each `Expression` key is, and the variables that the step gives it."""

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterable[Problem]:
        """Find the mistakes that the fields' types can't. `written` may hold anything, `${{ }}` too."""
        return ()

    @classmethod
    async def is_idempotent(cls, keys: Mapping[str, Json], tools: ToolServers) -> bool:
        """The default for `idempotent`. Before a `for_each`, `keys` still hold their `${{ }}`."""
        return cls.pure or cls.waits

    @classmethod
    def signal(cls, written: Mapping[str, Json]) -> tuple[str, Json] | None:
        """The name and schema of the signal that the step will wait for, so that one can be sent early."""
        return None

    @abstractmethod
    async def run(self, context: Context) -> None:
        """Do the work, into `context.output`. A timeout or cancel arrives as `asyncio.CancelledError`."""
