"""A pydantic-ai model for an endpoint."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import httpx2
from pydantic_ai.models import Model

from flowtool.step import Context
from flowtool_steps.llm.programs import program_model
from flowtool_steps.llm.providers import PROVIDERS, Endpoint

# Only the step's timeout counts, and a client that is given none falls back on ten minutes.
_NEVER = 7 * 86400


async def model_at(endpoint: Endpoint, context: Context) -> Model:
    if endpoint.program:
        return program_model(endpoint, context)
    return await context.shared(endpoint, partial(_connected, endpoint))


@asynccontextmanager
async def _connected(endpoint: Endpoint) -> AsyncIterator[Model]:
    """It follows no redirect, which would take the key along."""
    limits = httpx2.Limits(max_connections=None)
    async with await asyncio.to_thread(httpx2.AsyncClient, timeout=_NEVER, limits=limits) as client:
        yield await asyncio.to_thread(_model, endpoint, client)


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
