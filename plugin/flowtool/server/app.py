"""The MCP server, for both eras of the protocol."""

import asyncio
import logging
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp_types import (
    CallToolRequestParams,
    CallToolResult,
    InputRequiredResult,
    ListToolsResult,
    PaginatedRequestParams,
    TextContent,
    Tool,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from flowtool import __version__
from flowtool.server.definitions import FIXED_TOOLS, INSTRUCTIONS, workflow_tool
from flowtool.service.listing import Listed
from flowtool.service.replies import is_failure
from flowtool.service.service import Service
from flowtool.values import encode

if TYPE_CHECKING:
    from flowtool.server.tools import Tools

log = logging.getLogger("flowtool")

_WATCH_SECONDS = 0.5


class App:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.leaving = asyncio.Event()
        """Set once the client has gone, or the server is told to stop."""
        self._bus = InMemorySubscriptionBus()
        self._session: ServerSession | None = None
        self._listed: list[Listed] | None = None
        self._listing = asyncio.Lock()
        self._complaints: set[str] = set()
        self.server: Server[Any] = Server(
            "flowtool",
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=ListenHandler(self._bus),
        )

    def options(self) -> InitializationOptions:
        return self.server.create_initialization_options(NotificationOptions(tools_changed=True))

    async def watch_files(self) -> None:
        """Tell the client whenever its list of tools is out of date, until cancelled."""
        while True:
            known = self._listed
            await asyncio.sleep(_WATCH_SECONDS)
            known = self._listed if known is None else known
            current = await self._exposed()
            if known is not None and current != known and _tools(current) != _tools(known):
                await self._bus.publish(ToolsListChanged())
                if self._session:
                    with suppress(Exception):  # the client has gone
                        await self._session.send_tool_list_changed()

    async def _exposed(self) -> list[Listed]:
        async with self._listing:
            workflows = await asyncio.to_thread(self.service.listing.workflows)
        complaints = {str(each.issues[0]) for each in workflows if each.issues}
        for complaint in sorted(complaints - self._complaints):
            log.warning("%s", complaint)
        self._complaints = complaints
        self._listed = [each for each in workflows if each.expose][: self.service.environment.config.limits.tools]
        return self._listed

    async def _list_tools(
        self, context: ServerRequestContext[Any, Any], params: PaginatedRequestParams | None
    ) -> ListToolsResult:
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            self._session = context.session
        return ListToolsResult(tools=_tools(await self._exposed()))

    async def _call_tool(
        self, context: ServerRequestContext[Any, Any], params: CallToolRequestParams
    ) -> CallToolResult | InputRequiredResult:
        try:
            reply = await self._tools.call(context, params)
        except Exception as error:
            reply = self.service.refusal(error)
        if isinstance(reply, InputRequiredResult):
            return reply
        content = TextContent(type="text", text=encode(reply).decode())
        return CallToolResult(content=[content], structured_content=reply, is_error=is_failure(reply))

    @cached_property
    def _tools(self) -> "Tools":
        from flowtool.server.tools import Tools

        return Tools(self.service, self.leaving)


def _tools(workflows: list[Listed]) -> list[Tool]:
    return [*map(workflow_tool, workflows), *FIXED_TOOLS.values()]
