"""The base of the steps that talk to a model."""

import asyncio
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from flowtool.step import (
    Context,
    Json,
    ModelEntry,
    ModelStep,
    Problem,
    StepError,
    Surroundings,
    Text,
    ToolServers,
    TurnTaking,
    Words,
    as_text,
    has_expression,
)
from flowtool_steps.llm.providers import find_endpoint

if TYPE_CHECKING:
    from flowtool_steps.llm.conversation import Conversation


class Talking(ModelStep, TurnTaking):
    """Makes one request in each turn, so that each is journalled and held to the budgets."""

    @classmethod
    def diagnose(cls, entry: ModelEntry, variables: Mapping[str, str]) -> str | None:
        try:
            find_endpoint(entry, variables)
        except StepError as error:
            return error.message
        return None

    @classmethod
    async def is_idempotent(cls, keys: Mapping[str, Json], tools: ToolServers) -> bool:
        return True


async def converse(context: Context, model: str, opening: str) -> "Conversation":
    """The step's conversation so far, or a new one."""
    entry = context.models.entry(model)
    await asyncio.to_thread(import_module, "flowtool_steps.llm.conversation")  # it takes a second or more
    from flowtool_steps.llm.conversation import Conversation

    return Conversation(context, entry, opening)


class Prompted(Talking):
    text_keys = ("prompt", "system")
    other_keys: ClassVar[Words] = {
        "prompt": "input message user task question goal",
        "system": "system_prompt instructions role",
    }

    prompt: Text
    """What the model is asked."""
    system: Text = ""
    """Its role and standing instructions."""
    model: Text = "default"
    """An entry of `models` in the config, or `PROVIDER:MODEL`."""
    max_input_bytes: Annotated[int, Field(gt=0)] = 16 * 1024
    """For `prompt` and `system` together. More fails the step: nothing is cut."""

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterable[Problem]:
        if isinstance(prompt := written.get("prompt"), str) and not prompt.strip():
            yield Problem("bad_value", "`prompt` is empty", ("prompt",))

    @classmethod
    def summary(cls, written: Mapping[str, Json]) -> str:
        return f"{as_text(written.get('model', 'default'))}: {as_text(written.get('prompt', ''))}"

    @classmethod
    def input_bytes(cls, written: Mapping[str, Json]) -> int:
        """The most that the first request may hold."""
        texts = [written.get("prompt", ""), written.get("system", "")]
        size = len(as_text(texts).encode())
        if has_expression(texts):
            limit = written.get("max_input_bytes")
            size = limit if isinstance(limit, int) else cls.model_fields["max_input_bytes"].default
        return size + len(as_text(written.get("output_schema", "")))

    def imitate(self, context: Context) -> None:
        self._check_input()

    async def conversation(self, context: Context) -> "Conversation":
        self._check_input()
        return await converse(context, self.model, self.prompt)

    def _check_input(self) -> None:
        if not self.prompt.strip():
            raise StepError("bad_value", "`prompt` is empty")
        if (size := len((self.prompt + self.system).encode(errors="replace"))) > self.max_input_bytes:
            raise StepError(
                "too_large",
                f"the prompt has {size:,} bytes, and max_input_bytes is {self.max_input_bytes:,}."
                " Raise that, send less with truncate(), or split the work with for_each",
            )


def give(context: Context, answer: Json) -> None:
    """Make the model's answer the step's output."""
    if context.models.output_schema is None:
        context.output.write(answer.encode(errors="replace"))
    else:
        context.output.set_data(answer)
