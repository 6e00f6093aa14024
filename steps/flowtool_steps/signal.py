"""The `signal` step."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from flowtool.step import Context, Json, Outline, Question, Step, Surroundings, Text, Words, as_text, has_expression


class Signal(Step):
    """Waits for an event sent to the run. Events queue by name, early ones too. `data` is the event."""

    waits: ClassVar[bool] = True
    schema_keys: ClassVar[tuple[str, ...]] = ("schema",)
    other_names = ("event", "wait_for_event")
    other_keys: ClassVar[Words] = {"name": "event signal"}

    name: Text = Field(min_length=1, max_length=200)
    """The id under which the event is sent."""
    schema_: Json = Field({}, alias="schema")
    """The JSON Schema of the event, or just its type."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        schema = written.get("schema", {})
        return Outline({} if has_expression(schema) else schema)

    @classmethod
    def signal(cls, written: Mapping[str, Json]) -> tuple[str, Json]:
        return as_text(written["name"]), written.get("schema", {})

    async def run(self, context: Context) -> None:
        question = Question(f"Waiting for the signal {self.name}", self.schema_, "signal", name=self.name)
        context.output.set_data(await context.ask(question))
