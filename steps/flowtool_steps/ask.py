"""The `ask` step."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from pydantic import Field

from flowtool.step import (
    Context,
    Json,
    Outline,
    Problem,
    Question,
    Step,
    StepError,
    Surroundings,
    Text,
    Words,
    has_expression,
)


class Ask(Step):
    """Asks a typed question, which the caller or a person may answer. `data` is the answer."""

    waits: ClassVar[bool] = True
    schema_keys: ClassVar[tuple[str, ...]] = ("schema",)
    other_names = ("input", "question")
    other_keys: ClassVar[Words] = {"message": "prompt question text"}

    message: Text
    """The question."""
    schema_: Json = Field({"type": "string"}, alias="schema")
    """The JSON Schema of the answer, or just its type. Text by default."""
    default: Json = None
    """The answer if none comes within `timeout`."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        schema = written.get("schema", {"type": "string"})
        schema = {} if has_expression(schema) else schema
        has_default = written.get("default") is not None
        return Outline(schema, wants={"default": ("its `schema`", schema)} if has_default else {})

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterator[Problem]:
        if "default" in written and "timeout" not in written:
            message = "`default` is the answer when `timeout` runs out, and this step has no `timeout`"
            yield Problem("no_effect", message, ("default",), warning=True)

    async def run(self, context: Context) -> None:
        try:
            answer = await context.ask(Question(self.message, self.schema_))
        except StepError as error:
            if error.code != "timeout" or "default" not in self.model_fields_set:
                raise
            answer = context.as_typed("default", self.default, self.schema_)
        context.output.set_data(answer)
