"""One connection to one server, from its handshake to its end."""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version

from mcp import Client, ClientSession, MCPError, types
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import ValidationError

from flowtool.errors import FlowError
from flowtool.runtime.downstream import messages
from flowtool.runtime.downstream.link import Link, SessionExpired
from flowtool.runtime.downstream.questions import Questions, Unanswerable
from flowtool.step.tools import StateRefused, ToolCaller, ToolInfo, ToolReply, unknown_tool
from flowtool.values import Json

_CLOSE_SECONDS = 2.0
_LOST = "was lost, with any state it held (the next call reconnects)"

# The SDK's client logs what servers send, unredacted. What matters of it reaches the step as an error.
for _name in ("client", "mcp.client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class Connection:
    """Shared by concurrent calls. A task of its own opens and closes it, as the SDK requires."""

    def __init__(
        self, name: str, link: Link, redact: Callable[[str], str], on_closed: Callable[["Connection"], None]
    ) -> None:
        self.retired = False
        """It takes no new users, and closes when the last has left."""
        self.loss: FlowError | None = None
        """Set if it died, and took the server's state with it."""
        self.questions = Questions()
        self._name = name
        self._link = link
        self._redact = redact
        self._users = 0
        self._session: ClientSession | None = None
        self._start_error: BaseException | None = None
        self._settled = asyncio.Event()
        self._closing = asyncio.Event()
        self._tools: dict[str, ToolInfo] = {}
        self._tools_are_stale = True
        self._listing = asyncio.Lock()
        self._task = asyncio.create_task(self._live(), context=contextvars.Context())
        self._task.add_done_callback(lambda _: self._settled.set())
        self._task.add_done_callback(lambda _: on_closed(self))

    @property
    def is_idle(self) -> bool:
        return not self._users

    async def tools(self, *, anew: bool = False) -> Mapping[str, ToolInfo]:
        self._tools_are_stale |= anew
        async with self._in_use() as session, self._listing:
            if self._tools_are_stale:
                self._tools_are_stale = False  # First, so that a change during the listing is not missed.
                try:
                    self._tools = await self._list_tools(session)
                except BaseException:
                    self._tools_are_stale = True
                    raise
        return self._tools

    async def describe(self, tool: str) -> ToolInfo:
        tools = await self.tools(anew=tool not in self._tools)
        if tool not in tools:
            raise unknown_tool(self._name, tool, tools)
        return tools[tool]

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, Json],
        caller: ToolCaller,
        answers: Mapping[str, Json] | None,
        state: str | None,
    ) -> ToolReply:
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            caller.on_progress(messages.progress_line(progress, total, message))

        # From before the server is up, so that another run sees the connection taken.
        with self.questions.during_call(caller):
            async with self._in_use() as session:
                responses: types.InputResponses = {
                    key: messages.elicit_result(answer) for key, answer in (answers or {}).items()
                }
                try:
                    result = await session.call_tool(
                        tool,
                        dict(arguments),
                        progress_callback=on_progress,
                        input_responses=responses or None,
                        request_state=state,
                        allow_input_required=True,
                    )
                except MCPError as error:
                    if state is not None and error.code == types.INVALID_PARAMS:
                        raise StateRefused("tool_error", self._failure(error).message) from None
                    raise
        return messages.tool_reply(result)

    def retire(self) -> None:
        self.retired = True
        if self.is_idle:
            self._shut()

    def give_up(self, reason: str) -> None:
        self.loss = FlowError("server_lost", f"server '{self._name}' {_LOST}: {reason}")
        self.retire()

    async def close(self) -> None:
        self._shut()
        await asyncio.wait([self._task])

    def _shut(self) -> None:
        if not self._closing.is_set():
            self.retired = True
            self._closing.set()
            patience = _CLOSE_SECONDS if self._settled.is_set() else 0
            asyncio.get_running_loop().call_later(patience, self._task.cancel)

    @asynccontextmanager
    async def _in_use(self) -> AsyncIterator[ClientSession]:
        self._users += 1
        try:
            await self._settled.wait()
            if self._session is None:
                raise self._error("server_unavailable", "is not available", self._start_error)
            yield self._session
        except MCPError as error:
            raise self._failure(error) from None
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            message = f"a message to or from server '{self._name}' is not valid MCP: {where}: {first['msg']}"
            raise FlowError("tool_error", message) from None
        finally:
            self._users -= 1
            # A start that nobody waits for any more may be a hung one, so it ends too.
            if self.is_idle and (self.retired or self._session is None):
                self._shut()

    def _failure(self, error: MCPError) -> FlowError:
        if self._link.has_expired(error):
            loss = self._lose(error)
            return SessionExpired(loss.code, loss.message)
        if isinstance(error, ConnectionClosedError):
            return self._lose(error)
        detail = str(error) if self._link.is_process else self._link.explain(error)
        return FlowError("tool_error", self._redact(f"server '{self._name}' refused the request: {detail}"))

    def _lose(self, error: BaseException | None = None) -> FlowError:
        loss = self._error("server_lost", _LOST, error)
        if self._session:
            if self._link.is_process or self._session.discover_result is None:
                self.loss = self.loss or loss
            self.retire()
        return loss

    def _error(self, code: str, what: str, error: BaseException | None) -> FlowError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        message = self._redact(f"server '{self._name}' {what}: {self._link.explain(error)}")
        return self._link.login_error(error) or FlowError(code, message)

    async def _live(self) -> None:
        try:
            try:
                await self._serve("auto")
            except* ConnectionClosedError:
                if self._session or not self._link.is_process:
                    raise
                # Some older servers exit at any request before `initialize`, such as the probe for their era.
                await self._serve("legacy")
        except Exception as error:
            self._start_error = error
            self._lose(error)
        finally:
            self.retired = True

    async def _serve(self, mode: str) -> None:
        async with Client(
            self._link.open(on_end=self._lose),
            mode=mode,
            client_info=types.Implementation(name="flowtool", version=version("flowtool")),
            elicitation_callback=self._on_question,
            message_handler=self._on_message,
            validate_tool_results=False,  # A step's own `output_schema` does this, and much faster.
            cache=None,
        ) as client:
            self._session = client.session
            self._settled.set()
            watching = asyncio.create_task(self._watch_tools(client))
            try:
                await self._closing.wait()
            finally:
                watching.cancel()

    async def _watch_tools(self, client: Client) -> None:
        """A stateless server tells of changes only to those who listen."""
        tools = client.server_capabilities.tools
        if client.session.discover_result and tools and tools.list_changed:
            with suppress(MCPError, SubscriptionLost):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._tools_are_stale = True
            self._tools_are_stale = True

    async def _list_tools(self, session: ClientSession) -> dict[str, ToolInfo]:
        tools: dict[str, ToolInfo] = {}
        cursors: set[str | None] = set()
        cursor = None
        while cursor not in cursors:  # Ends at the last page, whose cursor is None, and at a repeat.
            cursors.add(cursor)
            page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
            tools |= {tool.name: messages.tool_info(self._name, tool) for tool in page.tools}
            cursor = page.next_cursor or None
        return tools

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._tools_are_stale = True

    async def _on_question(
        self, context: object, params: types.ElicitRequestParams
    ) -> types.ElicitResult | types.ErrorData:
        try:
            return messages.elicit_result(await self.questions.ask(**messages.question(params)))
        except Unanswerable as reason:
            return types.ErrorData(code=types.INVALID_REQUEST, message=str(reason))
