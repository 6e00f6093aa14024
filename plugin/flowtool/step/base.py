"""What a step type declares."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from flowtool.errors import FlowError
from flowtool.step.context import Context
from flowtool.step.keys import Keys
from flowtool.step.spelling import Words
from flowtool.step.tools import ToolInfo, ToolServers
from flowtool.values import Json, Location, as_text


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
    offset: int | None = None
    """A position in the text at `at`, for the caret."""
    warning: bool = False
    """It is only likely to be a mistake, and stops nothing."""


class Outline(NamedTuple):
    """What can be told of a step before it runs. Its own `parse` and `output_schema` come first."""

    data: Json = None
    """The JSON Schema of its `data`."""
    data_key: str | None = None
    """The key whose value becomes its `data`."""
    is_text: bool = False
    """Its output is text, so `data` is whatever that parses to."""
    only_reads: bool = False
    """It changes nothing, so it may run before an approval."""
    wants: Mapping[str, tuple[str, Json]] = {}
    """For a key whose value must fit a JSON Schema: whose schema that is, in words, and the schema."""


class Surroundings(Protocol):
    """What a step type's `check` may know without starting anything."""

    @property
    def servers(self) -> Collection[str]:
        """The names of the configured MCP servers."""

    @property
    def known_tools(self) -> Callable[[str], Mapping[str, ToolInfo] | None]:
        """Gives a server's tools, or None: the file is checked again once the servers asked for have been tried.

        It then raises a `FlowError` for one that gave no list, which is worth a warning.
        """

    @property
    def path_refusal(self) -> Callable[[str, bool], str | None]:
        """Given a path, and whether it is to be written, says why a file step would be refused there."""


class Step(Keys):
    """A step type. Its fields are its keys, and hold their values with expressions filled in."""

    pure: ClassVar[bool] = False
    """Its output follows from its keys alone, and it touches and awaits nothing."""

    waits: ClassVar[bool] = False
    """It only waits: it holds no process, and the step's `timeout` is the wait's."""

    prints: ClassVar[bool] = False
    """Its output is always text, which only `parse` or `output_schema` makes structured."""

    outputs: ClassVar[Mapping[str, Json]] = {}
    """The fields that it adds to `steps.ID`, each with its JSON Schema."""

    secret_keys: ClassVar[Collection[str]] = ()
    """Keys whose value leaves for its destination, and so may hold `secrets.NAME`."""

    uses_env: ClassVar[bool] = False
    """It starts programs, with the workflow's `env`. Its `powers` see that merged into its own `env` key."""

    text_keys: ClassVar[Collection[str]] = ()
    """Keys in which white space counts, even around a lone expression."""

    url_keys: ClassVar[Collection[str]] = ()
    """Keys in which a value is percent-encoded, unless it starts the text or is `urlPath(x)`."""

    schema_keys: ClassVar[Collection[str]] = ()
    """Keys that hold a JSON Schema, or just the name of a type."""

    late_keys: ClassVar[Mapping[Location, tuple[str, ...]]] = {}
    """Where each `Expression` key is, and the variables that the step gives it."""

    verdict: ClassVar[str | None] = None
    """For a step that lets a run go on or not: the field of `data` that is false when it fails with a no."""

    other_names: ClassVar[Collection[str]] = ()
    """What other tools call this type. One that is also a choice for a key, as `python` is for `shell`, sets it."""

    other_keys: ClassVar[Words] = {}
    """What other tools call its keys."""

    other_fields: ClassVar[Words] = {}
    """What other tools call its fields under `steps.ID`."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        """Lets the checker follow the step's data. `written` may hold anything, as for `check`."""
        return Outline()

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterable[Problem]:
        """Find the mistakes that the fields' types can't. `written` may hold anything, `${{ }}` too."""
        return ()

    @classmethod
    async def is_idempotent(cls, keys: Mapping[str, Json], tools: ToolServers) -> bool:
        """The default for `idempotent`. Before a `for_each`, `keys` still hold their `${{ }}`."""
        return cls.pure or cls.waits

    @classmethod
    def powers(cls, keys: Mapping[str, Json]) -> Iterable[str]:
        """What a composed workflow must be granted to run it, such as `http:HOST` or `read:PATH`.

        It is asked before the run, with `COMPUTED` in place of each expression, and again with the keys filled in.
        """
        return () if cls.pure or cls.waits else (f"step:{cls.__name__.lower()}",)

    @classmethod
    def summary(cls, written: Mapping[str, Json]) -> str:
        """What the step does, for a person who reads the plan. By default, its first key."""
        keys = (field.alias or name for name, field in cls.model_fields.items())
        return next((as_text(written[key]) for key in keys if key in written), "")

    @classmethod
    def signal(cls, written: Mapping[str, Json]) -> tuple[str, Json] | None:
        """The name and schema of the signal that the step will wait for, so that one can be sent early."""
        return None

    def imitate(self, context: Context) -> None:
        """Finish a test's mock, which is in `context.output`, as `run` would: add defaults, and raise if it fails."""

    @abstractmethod
    async def run(self, context: Context) -> None:
        """Do the work, into `context.output`. A timeout or cancel arrives as `asyncio.CancelledError`."""
