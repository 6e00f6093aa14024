"""The `value` step."""

from typing import ClassVar

from flowtool.step import Context, Json, Step


class Value(Step):
    """Reshapes data: its output is `value`, with expressions filled in."""

    pure: ClassVar[bool] = True

    value: Json
    """Any value."""

    async def run(self, context: Context) -> None:
        context.output.set_data(self.value)
