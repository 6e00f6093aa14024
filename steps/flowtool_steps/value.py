"""The `value` step."""

from collections.abc import Mapping
from typing import ClassVar

from flowtool.step import Context, Json, Outline, Step, Surroundings, Words


class Value(Step):
    """Reshapes data: its output is `value`, with expressions filled in."""

    pure: ClassVar[bool] = True
    other_names = ("transform", "set", "expression", "compute", "assign")
    other_keys: ClassVar[Words] = {"value": "expression expr data result"}

    value: Json
    """Any value."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        return Outline(data_key="value")

    async def run(self, context: Context) -> None:
        context.output.set_data(self.value)
