"""A pydantic-ai model for an endpoint."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import httpx2
from pydantic_ai.models import Model

from flowtool.step import Context, StepError
from flowtool.step.bounded import Bounded
from flowtool_steps.llm.programs import program_model
from flowtool_steps.llm.providers import PROVIDERS, Endpoint

# Only the step's timeout counts, and a client that is given none falls back on ten minutes.
_NEVER = 7 * 86400
_REPLY_MIB = 64
_KEY_HEADERS = {"authorization": "Bearer ", "x-api-key": ""}


async def model_at(endpoint: Endpoint, context: Context) -> Model:
    if endpoint.program:
        return program_model(endpoint, context)
    return await context.shared(endpoint, partial(_connected, endpoint))


@asynccontextmanager
async def _connected(endpoint: Endpoint) -> AsyncIterator[Model]:
    """It follows no redirect, which would take the key along."""
    limits = httpx2.Limits(max_connections=None)
    async with await asyncio.to_thread(httpx2.AsyncClient, timeout=_NEVER, limits=limits) as client:
        client.event_hooks["request"].append(partial(_confine, endpoint))
        client.event_hooks["response"].append(_bound)
        yield await asyncio.to_thread(_model, endpoint, client)


async def _bound(response: httpx2.Response) -> None:
    refusal = StepError("bad_reply", f"the model's server sent over {_REPLY_MIB} MiB in one reply")
    response.stream = Bounded(response.stream, _REPLY_MIB * 2**20, refusal)


async def _confine(endpoint: Endpoint, request: httpx2.Request) -> None:
    """An entry's own address gets no header from the environment, and its own key gives way to none."""
    for name, value in _ambient_headers():
        is_barred = endpoint.has_own_url or (endpoint.has_own_key and name in _KEY_HEADERS)
        if is_barred and value in request.headers.get_list(name):
            del request.headers[name]
            if name in _KEY_HEADERS:
                request.headers[name] = _KEY_HEADERS[name] + endpoint.key


def _ambient_headers() -> Iterator[tuple[str, str]]:
    """The vendors' clients read these anew for each request, and can't be told not to."""
    yield "openai-organization", os.environ.get("OPENAI_ORG_ID", "")
    yield "openai-project", os.environ.get("OPENAI_PROJECT_ID", "")
    for variable in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        for line in os.environ.get(variable, "").split("\n"):
            name, _, value = line.partition(":")
            yield name.strip().lower(), value.strip()


def _model(endpoint: Endpoint, client: httpx2.AsyncClient) -> Model:
    """Each vendor's library is slow to import."""
    given: dict[str, Any] = {"api_key": endpoint.key, "base_url": endpoint.url, "http_client": client}
    if endpoint.kind == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(endpoint.name, provider=AnthropicProvider(**given))
    if endpoint.kind == "google":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(endpoint.name, provider=GoogleProvider(**given))
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    if endpoint.kind == "openai":
        return OpenAIResponsesModel(endpoint.name, provider=OpenAIProvider(**given))
    # Other servers know only `max_tokens`, and some would silently set no limit.
    is_openai = endpoint.url == PROVIDERS["openai"].url
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=is_openai)
    return OpenAIChatModel(endpoint.name, provider=OpenAIProvider(**given), profile=profile)
