"""The `remember` step."""

from collections.abc import Mapping

from flowtool.step import Context, Json, Outline, Remembering, Surroundings


class Remember(Remembering):
    """Keeps values for later runs, which read them under `state`. They are kept only if this run succeeds."""

    values: dict[str, Json]
    """Each name and its new value. Names that are left out keep theirs."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        return Outline(data_key="values")

    async def run(self, context: Context) -> None:
        context.output.set_data(self.values)
