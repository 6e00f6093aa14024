"""Tells every client, of either era, when its list of tools or prompts is out of date."""

import asyncio
from typing import Any

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, PromptsListChanged, ServerEvent, ToolsListChanged


class Changes:
    """A stateless client listens on `bus`. A session is served by this as middleware."""

    def __init__(self) -> None:
        self.bus = InMemorySubscriptionBus()

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        result = await call_next(ctx)
        if ctx.method == "notifications/initialized":
            # The SDK runs a notification in a task of its own, and cancels it when the session ends. So a session
            # that is gone is forgotten, and one that does not read holds up no other.
            await self._keep_informed(ctx.session)
        return result

    async def _keep_informed(self, session: ServerSession) -> None:
        untold: set[type] = set()
        news = asyncio.Event()

        def note(event: ServerEvent) -> None:
            untold.add(type(event))
            news.set()

        tell = {ToolsListChanged: session.send_tool_list_changed, PromptsListChanged: session.send_prompt_list_changed}
        unsubscribe = self.bus.subscribe(note)
        try:
            while await news.wait():
                news.clear()
                for kind, send in tell.items():
                    if kind in untold:
                        untold.remove(kind)
                        await send()
        finally:
            unsubscribe()
