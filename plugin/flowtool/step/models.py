"""For steps that call a model: its entry in the config, what it uses, and what it may use."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple, Protocol, TypeVar

from msgspec import Struct
from pydantic import Field

from flowtool.errors import FlowError
from flowtool.step.keys import Keys, Text
from flowtool.values import Json

T = TypeVar("T")


class Price(Keys):
    """In US dollars for a million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]


class ModelEntry(Keys):
    """One entry of `models`. `${VAR}` may stand in `base_url` and `api_key`."""

    model: Text
    """`PROVIDER:MODEL`, or the program `claude-code` or `codex`."""
    base_url: Text | None = None
    """In place of the provider's own address."""
    api_key: Text | None = None
    """In place of the provider's usual variable."""
    price: Price | None = None
    """For a model whose price is not known, or differs."""
    settings: dict[str, Json] = Field(default={})
    """Sent with each request, such as `temperature` or `max_tokens`."""

    def unknown_price(self) -> FlowError:
        return FlowError(
            "unknown_price",
            f"the price of {self.model} is not known, so a `cost` budget can't be kept."
            " Give its entry in `models` a `price: {input, output}`, or set a budget in `tokens`",
        )


class Budget(Keys):
    """Limits on what models may use. A spent one waits for a person."""

    tokens: Annotated[int, Field(ge=0)] | None = None
    """Sent and received."""
    cost: Annotated[float, Field(ge=0)] | None = None
    """In US dollars."""
    turns: Annotated[int, Field(ge=0)] | None = None
    """Requests to a model."""
    tool_calls: Annotated[int, Field(ge=0)] | None = None
    """Made by agents."""


class Usage(Struct, omit_defaults=True, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0
    """In US dollars. None is unknown, which is never counted as zero."""
    turns: int = 0
    tool_calls: int = 0
    models: tuple[str, ...] = ()

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.turns + other.turns,
            self.tool_calls + other.tool_calls,
            tuple(dict.fromkeys((*self.models, *other.models))),
        )


class Feedback(NamedTuple):
    """Why the step's last output was sent back."""

    reason: str
    output: str


class Models(Protocol):
    def entry(self, name: str) -> ModelEntry:
        """A configured model by its name, or any by `PROVIDER:MODEL`, with variables filled in."""

    def variables(self) -> Mapping[str, str]:
        """Where a provider's key is: the environment and `secrets.env`."""

    @property
    def budget(self) -> Budget:
        """What is left of the tightest budgets over the step. None of them is spent when a turn begins."""

    @property
    def output_schema(self) -> Json:
        """The step's own, or None."""

    @property
    def feedback(self) -> Feedback | None:
        """Set in the first turn of a rework, when `context.notes` are those that the last try ended with."""

    def spend(self, usage: Usage) -> None:
        """Report each request at once, so that it counts even if the step then fails."""

    def redact(self, value: T) -> T:
        """For text or JSON that did not come through the step's keys, which are masked already."""

    def misfits(self, value: Json, schema: Json) -> list[str]:
        """The first few ways in which a value does not fit a JSON Schema, as `output_schema` would find them."""

    def transcribe(self, transcript: Json) -> None:
        """Keep the conversation so far for the step's receipt."""
