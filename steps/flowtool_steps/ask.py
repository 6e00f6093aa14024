"""The `ask` step."""

from typing import ClassVar

from pydantic import Field

from flowtool.step import Context, Json, Question, Step, StepError, Text


class Ask(Step):
    """Asks a typed question, which the caller or a person may answer. `data` is the answer."""

    waits: ClassVar[bool] = True
    schema_keys: ClassVar[tuple[str, ...]] = ("schema",)

    message: Text
    """The question."""
    schema_: Json = Field({"type": "string"}, alias="schema")
    """The JSON Schema of the answer, or just its type. Text by default."""
    default: Json = None
    """The answer if none comes within `timeout`."""

    async def run(self, context: Context) -> None:
        try:
            answer = await context.ask(Question(self.message, self.schema_))
        except StepError as error:
            if error.code != "timeout" or "default" not in self.model_fields_set:
                raise
            answer = context.as_typed("default", self.default, self.schema_)
        context.output.set_data(answer)
