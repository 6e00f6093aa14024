"""Keeps one warm connection to each server, and knows which runs rely on it."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from flowtool.errors import FlowError
from flowtool.language.servers import ServerEntry
from flowtool.runtime.downstream.link import Link, SessionExpired
from flowtool.runtime.downstream.variables import fill_variables
from flowtool.step.tools import ToolCaller, ToolInfo, ToolReply, split_tool_name, unknown_server
from flowtool.values import Json

if TYPE_CHECKING:
    from flowtool.runtime.downstream.connection import Connection
    from flowtool.runtime.downstream.login import Login

T = TypeVar("T")

_RUNS_REMEMBERED = 10_000


class Downstream:
    """The configured MCP servers. Each is connected to on first use."""

    def __init__(
        self,
        entries: Callable[[], Mapping[str, ServerEntry]],
        project_dir: Path,
        variables: Callable[[], Mapping[str, str]],
        child_env: Callable[[], Mapping[str, str]],
        mask: Callable[[str], None],
        redact: Callable[[str], str],
        logins: Path,
        message_bytes: Callable[[], int],
    ) -> None:
        self._entries = entries
        self._project_dir = project_dir
        self._variables = variables
        self._child_env = child_env
        self._mask = mask
        self._redact = redact
        self._logins = logins
        self._message_bytes = message_bytes
        self._current: dict[str, tuple[ServerEntry, Connection]] = {}
        self._open: set[Connection] = set()
        self._last_used: OrderedDict[tuple[str, str], Connection] = OrderedDict()

    async def list_tools(self, server: str) -> Mapping[str, ToolInfo]:
        return await self._use(server, self._entries(), lambda connection: connection.tools())

    async def describe(self, name: str) -> ToolInfo:
        entries = self._entries()
        server, tool = split_tool_name(name, entries)
        return await self._use(server, entries, lambda connection: connection.describe(tool))

    async def call(
        self,
        name: str,
        arguments: Mapping[str, Json],
        caller: ToolCaller,
        *,
        answers: Mapping[str, Json] | None = None,
        state: str | None = None,
    ) -> ToolReply:
        entries = self._entries()
        server, tool = split_tool_name(name, entries)
        user = (server, caller.run)
        earlier = self._last_used.get(user)

        async def call_on(connection: "Connection") -> ToolReply:
            if earlier and earlier.loss:
                raise earlier.loss
            self._remember(user, connection)
            return await connection.call(tool, arguments, caller, answers, state)

        try:
            return await self._use(server, entries, call_on)
        except FlowError as error:
            if error.code in ("server_lost", "server_unavailable", "login_required"):
                self._last_used.pop(user, None)  # The run has been told, so its next call starts afresh.
            raise

    def login(self, server: str) -> "Login":
        from flowtool.runtime.downstream.login import Login

        entries = self._entries()
        if server not in entries:
            raise unknown_server(server, entries)
        return Login(server, self._filled(server, entries[server]), self._logins, self._mask)

    async def close(self) -> None:
        self._current.clear()
        await asyncio.gather(*(connection.close() for connection in self._open))

    def _remember(self, user: tuple[str, str], connection: "Connection") -> None:
        self._last_used[user] = connection
        self._last_used.move_to_end(user)
        if len(self._last_used) > _RUNS_REMEMBERED:
            self._last_used.popitem(last=False)

    async def _use(
        self, server: str, entries: Mapping[str, ServerEntry], action: Callable[["Connection"], Awaitable[T]]
    ) -> T:
        try:
            return await action(self._connection(server, entries))
        except SessionExpired:
            return await action(self._connection(server, entries))

    def _connection(self, server: str, entries: Mapping[str, ServerEntry]) -> "Connection":
        entry = entries.get(server)
        if server in self._current:
            opened_with, connection = self._current[server]
            if opened_with == entry and not connection.retired:
                return connection
            del self._current[server]
            connection.retire()
        if entry is None:
            raise unknown_server(server, entries)
        if entry.disabled:
            raise FlowError("server_disabled", f"server '{server}' is disabled in mcp_servers")

        from flowtool.runtime.downstream.connection import Connection

        connection = Connection(server, self._link(server, entry), self._redact, on_closed=self._open.discard)
        self._current[server] = (entry, connection)
        self._open.add(connection)
        return connection

    def _filled(self, server: str, entry: ServerEntry) -> ServerEntry:
        variables = {"workspaceFolder": str(self._project_dir), **self._variables()}
        return fill_variables(server, entry, variables, self._mask)

    def _link(self, server: str, entry: ServerEntry) -> Link:
        filled = self._filled(server, entry)
        if entry.url:
            from flowtool.runtime.downstream.http import HttpLink

            return HttpLink(filled, shown_url=entry.url, login=self.login(server))

        from flowtool.runtime.downstream.stdio import StdioLink

        return StdioLink(filled, self._project_dir, self._child_env(), self._redact, self._message_bytes)
