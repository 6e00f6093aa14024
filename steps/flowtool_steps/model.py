"""The `model` step."""

from collections.abc import Mapping
from typing import ClassVar

from flowtool.step import Context, Json, ModelEntry, Outline, Surroundings, Usage
from flowtool_steps.llm.prices import guess
from flowtool_steps.llm.step import Prompted, give


class Model(Prompted):
    """Asks a model once. The output is its text or, with `output_schema`, data that fits."""

    prints: ClassVar[bool] = True
    other_names = ("llm", "llm_call", "prompt", "completion", "chat", "ai", "generate", "extract", "summarize")

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        return Outline(is_text=True, only_reads=True)

    @classmethod
    def estimate(cls, written: Mapping[str, Json], entry: ModelEntry) -> Usage:
        return guess(entry, cls.input_bytes(written), output_tokens=2000)

    async def run(self, context: Context) -> None:
        conversation = await self.conversation(context)
        reply = await conversation.take_turn(self.system, context.models.output_schema)
        give(context, reply.answer)
