"""Accounts for each request as it ends, and lets no broken reply through."""

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from flowtool.step import ModelEntry, StepError, Usage, as_text, clip
from flowtool.step.models import Models
from flowtool_steps.llm.failures import require_whole
from flowtool_steps.llm.history import transcript
from flowtool_steps.llm.mending import mended
from flowtool_steps.llm.prices import BYTES_A_TOKEN, cost_of


class Metered(WrapperModel):
    def __init__(self, wrapped: Model, entry: ModelEntry, models: Models, system: str) -> None:
        super().__init__(wrapped)
        self._entry = entry
        self._models = models
        self._opening = [{"role": "system", "text": system}] if system else []

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        try:
            response = await super().request(messages, model_settings, model_request_parameters)
        except (TypeError, AttributeError, LookupError) as error:  # the clients take a 200's shape on trust
            raise StepError(
                "bad_reply", f"the reply of {self._entry.model} can't be read: {clip(str(error), 600)}"
            ) from None
        response = mended(response, model_request_parameters)
        asked, said = self._opening + transcript(messages), transcript([response])
        used, entry = response.usage, self._entry
        if used.input_tokens or used.output_tokens:
            tokens = used.input_tokens, used.output_tokens
            cost = cost_of(entry, *tokens, used)
        else:  # some servers count nothing, and a budget must hold all the same
            tokens = len(as_text(asked)) // BYTES_A_TOKEN, len(as_text(said)) // BYTES_A_TOKEN
            cost = cost_of(entry, *tokens)
        if not entry.price:
            cost = (response.metadata or {}).get("program_cost", cost)
        self._models.spend(Usage(*tokens, cost, turns=1, models=(entry.model,)))
        self._models.transcribe(asked + said)
        require_whole(entry.model, response)
        return response
