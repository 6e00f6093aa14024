"""A conversation that lives in a step's notes. In each turn, pydantic-ai's loop runs until its second request."""

import asyncio
from collections.abc import Callable, Sequence
from random import uniform
from typing import Any, NamedTuple, NoReturn, cast

import pydantic_ai
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, ToolDefinition
from pydantic_ai.exceptions import AgentRunError, ToolFailed, UserError
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ToolCallPart
from pydantic_ai.models.instrumented import InstrumentationSettings, InstrumentedModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.toolsets import ExternalToolset

from flowtool.step import Context, Json, ModelEntry, StepError, clip
from flowtool_steps.llm import history
from flowtool_steps.llm.answers import output_type, unwrapped
from flowtool_steps.llm.clients import model_at
from flowtool_steps.llm.failures import PASSING, request_error
from flowtool_steps.llm.meter import Metered
from flowtool_steps.llm.prices import cost_of
from flowtool_steps.llm.providers import NO_KEY, find_endpoint

pydantic_ai.BANNER_ENABLED = False  # with it goes a check for new versions, over the network

_RETRIES = 2
_CORRECTIONS = 2
_LONGEST_PAUSE = 60


class Reply(NamedTuple):
    """An answer, or else the tools that the model wants called."""

    answer: Json = None
    calls: Sequence[ToolCallPart] = ()


class Conversation:
    def __init__(self, context: Context, entry: ModelEntry, opening: str) -> None:
        self._context = context
        self._entry = entry
        self._endpoint = find_endpoint(entry, context.models.variables())
        if self._endpoint.key not in ("", NO_KEY) and not entry.api_key:  # an entry's own is hidden already
            context.mask(self._endpoint.key)
        self._notes = context.notes.setdefault("conversation", {"messages": [], "prompt": opening})
        self._objection: StepError | None = None
        if feedback := context.models.feedback:
            reason = context.models.redact(feedback.reason)
            self._notes["prompt"] = f"That answer was not accepted: {reason}\n\nPut it right, and answer again in full."

    def add_result(self, call_id: str, text: str, *, failed: bool = False) -> None:
        self._notes.setdefault("results", {})[call_id] = [text, failed]

    async def take_turn(
        self,
        system: str,
        schema: Json,
        tools: Sequence[tuple[str, str, Json]] = (),
        *,
        objection: Callable[[], StepError | None] = lambda: None,
        history_bytes: int | None = None,
    ) -> Reply:
        """Make one request. If it has to be made again, or its reply sent back, the step's turn ends here.

        A tool is its name, description and schema. `objection` may give a reason not to accept an answer yet.
        """
        await self._require_price()
        messages = ModelMessagesTypeAdapter.validate_python(self._notes["messages"])
        if history_bytes and history.size(messages[1:]) > history_bytes:
            messages = history.compacted(messages, history_bytes // 2)
        agent = await self._agent(system, schema, tools, objection)
        try:
            output, messages = await self._request(agent, messages)
        except StepError as error:
            self._try_again(error, messages)
        corrections = self._notes.get("corrections", 0)
        self._notes.clear()
        self._notes["messages"] = ModelMessagesTypeAdapter.dump_python(messages, mode="json")
        if isinstance(output, DeferredToolRequests):
            return Reply(calls=output.calls)
        if output is not None:
            return Reply(unwrapped(schema, output))
        if corrections < _CORRECTIONS:
            self._notes["corrections"] = corrections + 1
            self._context.turns.end()
        raise self._last_word(schema, messages)

    async def _agent(
        self,
        system: str,
        schema: Json,
        tools: Sequence[tuple[str, str, Json]],
        objection: Callable[[], StepError | None],
    ) -> Agent[None, Any]:
        endpoint, models = self._endpoint, self._context.models
        settings: dict[str, Json] = {"cache": True} if tools and endpoint.kind == "anthropic" else {}
        settings |= self._entry.settings | {"max_retries": 0}
        # Small local models can be held to a schema, but can't be counted on to call a tool.
        usual = "prompted" if endpoint.program else "native" if endpoint.kind == "openai-chat" and not tools else None
        wanted = output_type(schema, cast(str | None, settings.pop("output_mode", usual)))
        offered = [
            ToolDefinition(name=name, description=description, parameters_json_schema=arguments, strict=False)
            for name, description, arguments in tools
        ]
        traced = InstrumentedModel(
            await model_at(endpoint, self._context), InstrumentationSettings(include_content=False)
        )
        agent: Agent[None, Any] = Agent(
            Metered(traced, self._entry, models, system),
            name="step",
            instructions=system or None,
            output_type=[wanted, DeferredToolRequests] if tools else wanted,
            toolsets=[ExternalToolset(offered)],
            model_settings=cast(ModelSettings, settings),
            retries=1000,  # they are counted here, across turns
        )

        @agent.output_validator
        async def accept(output: Any) -> Any:
            if schema is not None and (misfits := models.misfits(unwrapped(schema, output), schema)):
                problem = f"the answer does not fit its schema: {'; '.join(misfits)}"
                self._objection = StepError("schema_mismatch", problem)
            else:
                self._objection = objection()
            if self._objection:
                raise ModelRetry(self._objection.message)
            return output

        return agent

    async def _request(self, agent: Agent[None, Any], messages: list[ModelMessage]) -> tuple[Any, list[ModelMessage]]:
        """No output means that the reply is to be sent back, with the last of the messages."""
        given = self._notes.get("results", {})
        results = {call: ToolFailed(text) if failed else text for call, (text, failed) in given.items()}
        has_asked = False
        try:
            async with agent.iter(
                self._notes.get("prompt"),
                message_history=messages,
                deferred_tool_results=DeferredToolResults(calls=results) if results else None,
            ) as run:
                async for node in run:
                    if Agent.is_model_request_node(node):
                        if has_asked:
                            return None, [*run.all_messages(), node.request]
                        has_asked = True
        except (AgentRunError, UserError) as error:
            raise request_error(self._entry.model, error) from None
        assert run.result
        return run.result.output, run.result.all_messages()

    def _try_again(self, error: StepError, messages: list[ModelMessage]) -> NoReturn:
        if error.code == "too_large":
            size = history.size(messages)
            if history.size(shorter := history.compacted(messages, size // 2)) < size:
                self._notes["messages"] = ModelMessagesTypeAdapter.dump_python(shorter, mode="json")
                self._context.turns.end()
        retries = self._notes.get("retries", 0)
        pause = uniform(0.5, 1) * 2**retries if error.retry_after is None else error.retry_after
        if error.code not in PASSING or retries >= _RETRIES or pause > _LONGEST_PAUSE:
            raise error
        self._notes["retries"] = retries + 1
        self._context.progress(f"{error.message}. Trying again in {pause:.0f} s")
        self._context.turns.end(pause=pause)

    def _last_word(self, schema: Json, messages: list[ModelMessage]) -> StepError:
        last = history.transcript(messages[-2:-1])
        said = clip(" ".join(each.get("text") or f"a call of `{each.get('tool')}`" for each in last), 300) or "empty"
        code, lacks = ("bad_reply", "an answer") if schema is None else ("schema_mismatch", "JSON for its schema")
        error = self._objection or StepError(code, f"its reply is not {lacks} or a valid call. It was: {said}")
        return StepError(error.code, f"after {_CORRECTIONS + 1} tries by {self._entry.model}: {error.message}")

    async def _require_price(self) -> None:
        price = await asyncio.to_thread(cost_of, self._entry, 1, 1)  # which loads the list, once
        if price is None and self._context.models.budget.cost is not None:
            raise self._entry.unknown_price()
