"""The MCP server, for both eras of the protocol."""

import asyncio
import logging
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import ListenHandler, PromptsListChanged, ToolsListChanged
from mcp_types import (
    INVALID_PARAMS,
    CallToolRequestParams,
    CallToolResult,
    CompleteRequestParams,
    CompleteResult,
    GetPromptRequestParams,
    GetPromptResult,
    InputRequiredResult,
    ListPromptsResult,
    ListToolsResult,
    PaginatedRequestParams,
    PromptMessage,
    TextContent,
    Tool,
)

from flowtool import __version__
from flowtool.language.text.issues import choices
from flowtool.runtime import tracing
from flowtool.server.changes import Changes
from flowtool.server.definitions import FIXED_TOOLS, INSTRUCTIONS, workflow_tool
from flowtool.server.outputs import conforming
from flowtool.server.prompts import completion, request_text, workflow_prompt
from flowtool.service.listing import Listed, with_tools
from flowtool.service.replies import is_failure
from flowtool.service.service import Service
from flowtool.values import Json, clip, encode

if TYPE_CHECKING:
    from flowtool.server.tools import Tools

log = logging.getLogger("flowtool")

_WATCH_SECONDS = 0.5


class _Server(Server[Any]):
    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        """Over HTTP the SDK calls this itself, and would not offer to tell of changes."""
        return super().create_initialization_options(NotificationOptions(tools_changed=True, prompts_changed=True))


class App:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.leaving = asyncio.Event()
        """Set once the only client has gone, or the server is told to stop."""
        self._changes = Changes()
        self._listed: dict[str, Listed] | None = None
        self._listing = asyncio.Lock()
        self._complaints: set[str] = set()
        self.server: Server[Any] = _Server(
            "flowtool",
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
            on_completion=self._complete,
            on_subscriptions_listen=ListenHandler(self._changes.bus),
            get_tool_input_schema=self._input_schema,  # or else each call over HTTP would list every tool
        )
        self.server.middleware.insert(0, self._changes)
        tracing.start(service.environment)

    async def watch_files(self) -> None:
        """Notice edits that no client has asked about, until cancelled."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            await self._exposed()

    async def _exposed(self) -> dict[str, Listed]:
        """Whoever first sees a change, every client is told."""
        async with self._listing:
            workflows = await asyncio.to_thread(self.service.listing.workflows)
        complaints = {str(each.issues[0]) for each in workflows if each.issues}
        for complaint in sorted(complaints - self._complaints):
            log.warning("%s", complaint)
        self._complaints = complaints
        current = {each.name: each for each in workflows if each.expose}
        known, self._listed = self._listed, current
        if known is not None and current != known:
            await asyncio.shield(self._announce(known, current))
        return current

    async def _announce(self, known: dict[str, Listed], current: dict[str, Listed]) -> None:
        if self._tools_for(current) != self._tools_for(known):
            await self._changes.bus.publish(ToolsListChanged())
        if list(map(workflow_prompt, current.values())) != list(map(workflow_prompt, known.values())):
            await self._changes.bus.publish(PromptsListChanged())

    def _with_tools(self, exposed: dict[str, Listed]) -> list[Listed]:
        return with_tools(exposed.values(), self.service.environment.config.limits)

    def _tools_for(self, exposed: dict[str, Listed]) -> list[Tool]:
        return [*map(workflow_tool, self._with_tools(exposed)), *FIXED_TOOLS.values()]

    def _last_listed(self, name: str) -> Listed | None:
        return (self._listed or {}).get(name)

    def _input_schema(self, name: str) -> Json:
        listed = self._last_listed(name)
        return listed and listed.input_schema

    async def _list_tools(
        self, context: ServerRequestContext[Any, Any], params: PaginatedRequestParams | None
    ) -> ListToolsResult:
        return ListToolsResult(tools=self._tools_for(await self._exposed()))

    async def _list_prompts(
        self, context: ServerRequestContext[Any, Any], params: PaginatedRequestParams | None
    ) -> ListPromptsResult:
        return ListPromptsResult(prompts=list(map(workflow_prompt, (await self._exposed()).values())))

    async def _get_prompt(
        self, context: ServerRequestContext[Any, Any], params: GetPromptRequestParams
    ) -> GetPromptResult:
        exposed, redact = await self._exposed(), self.service.environment.secrets.redact
        if (workflow := exposed.get(params.name)) is None:
            problem = f"there is no prompt `{clip(params.name, 80)}`. {choices(params.name, exposed)}"
            raise MCPError(INVALID_PARAMS, redact(problem))
        text = request_text(workflow, params.arguments or {}, has_tool=workflow in self._with_tools(exposed))
        message = PromptMessage(role="user", content=TextContent(type="text", text=redact(text)))
        return GetPromptResult(description=workflow_prompt(workflow).description, messages=[message])

    async def _complete(self, context: ServerRequestContext[Any, Any], params: CompleteRequestParams) -> CompleteResult:
        workflow = (await self._exposed()).get(params.ref.name) if params.ref.type == "ref/prompt" else None
        return CompleteResult(completion=completion(workflow, params.argument))

    async def _call_tool(
        self, context: ServerRequestContext[Any, Any], params: CallToolRequestParams
    ) -> CallToolResult | InputRequiredResult:
        try:
            reply = await self._tools.call(context, params)
        except Exception as error:
            reply = self.service.refusal(error)
        if isinstance(reply, InputRequiredResult):
            return reply
        if (listed := self._last_listed(params.name)) and listed.output_schema:
            reply = conforming(reply, listed.output_schema)
        content = TextContent(type="text", text=encode(reply).decode())
        return CallToolResult(content=[content], structured_content=reply, is_error=is_failure(reply))

    @cached_property
    def _tools(self) -> "Tools":
        from flowtool.server.tools import Tools

        return Tools(self.service, self.leaving)
