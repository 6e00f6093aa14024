"""Keeps the connections to each server warm, and knows which runs rely on them."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from flowtool.errors import FlowError
from flowtool.language.settings.servers import ServerEntry
from flowtool.runtime.downstream.fleet import Fleet
from flowtool.runtime.downstream.link import Link, SessionExpired
from flowtool.runtime.downstream.variables import fill_variables
from flowtool.step.tools import ToolCaller, ToolInfo, ToolReply, split_tool_name, unknown_server
from flowtool.values import Json

if TYPE_CHECKING:
    from flowtool.runtime.downstream.connection import Connection
    from flowtool.runtime.downstream.login import Login

T = TypeVar("T")

_RUNS_REMEMBERED = 10_000
_PROJECT_VARIABLES = ("workspaceFolder", "PWD", "FLOWTOOL_PROJECT", "CLAUDE_PROJECT_DIR")
_OUTSIDE = (
    "It was started outside the project, as no workflow has called it. If it needs the project, run `flowtool trust`"
)


class _Started(NamedTuple):
    entry: ServerEntry
    folder: Path
    fleet: Fleet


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
        self._started: dict[str, _Started] = {}
        self._open: set[Connection] = set()
        self._last_used: OrderedDict[tuple[str, str], Connection] = OrderedDict()

    async def list_tools(self, server: str) -> Mapping[str, ToolInfo]:
        return await self.look_at(server, self._project_dir)

    async def look_at(self, server: str, folder: Path, *, anew: bool = False) -> Mapping[str, ToolInfo]:
        """The server's tools. A program that is not running yet is started with `folder` as its project."""
        entries = self._entries()
        try:
            return await _in_fresh_session(lambda: self._fleet(server, entries, folder).first().tools(anew=anew))
        except FlowError as error:
            if error.code == "server_unavailable" and folder != self._project_dir:
                raise FlowError(error.code, f"{error.message}\n{_OUTSIDE}") from None
            raise

    async def describe(self, name: str) -> ToolInfo:
        entries = self._entries()
        server, tool = split_tool_name(name, entries)
        return await _in_fresh_session(lambda: self._fleet(server, entries, self._project_dir).first().describe(tool))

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

        async def attempt() -> ToolReply:
            fleet = self._fleet(server, entries, self._project_dir)
            if earlier and earlier.loss:
                raise earlier.loss
            connection = fleet.for_run(caller.run, earlier)
            self._remember(user, connection)
            return await connection.call(tool, arguments, caller, answers, state)

        try:
            return await _in_fresh_session(attempt)
        except FlowError as error:
            if error.code in ("server_lost", "server_unavailable", "login_required"):
                self._last_used.pop(user, None)  # The run has been told, so its next call starts afresh.
            raise

    def login(self, server: str) -> "Login":
        from flowtool.runtime.downstream.login import Login

        entries = self._entries()
        if server not in entries:
            raise unknown_server(server, entries)
        return Login(server, self._filled(server, entries[server], self._project_dir), self._logins, self._mask)

    async def close(self) -> None:
        self._started.clear()
        await asyncio.gather(*(connection.close() for connection in self._open))

    def _remember(self, user: tuple[str, str], connection: "Connection") -> None:
        self._last_used[user] = connection
        self._last_used.move_to_end(user)
        if len(self._last_used) > _RUNS_REMEMBERED:
            self._last_used.popitem(last=False)

    def _fleet(self, server: str, entries: Mapping[str, ServerEntry], folder: Path) -> Fleet:
        entry = entries.get(server)
        if started := self._started.get(server):
            if started.entry == entry and started.folder in (folder, self._project_dir):
                return started.fleet
            self._started.pop(server).fleet.retire()
        if entry is None:
            raise unknown_server(server, entries)
        if entry.disabled:
            raise FlowError("server_disabled", f"server '{server}' is disabled in mcp_servers")
        self._started[server] = _Started(entry, folder, Fleet(partial(self._connect, server, entry, folder)))
        return self._started[server].fleet

    def _connect(self, server: str, entry: ServerEntry, folder: Path) -> "Connection":
        from flowtool.runtime.downstream.connection import Connection

        connection = Connection(server, self._link(server, entry, folder), self._redact, on_closed=self._open.discard)
        self._open.add(connection)
        return connection

    def _link(self, server: str, entry: ServerEntry, folder: Path) -> Link:
        filled = self._filled(server, entry, folder)
        if entry.url:
            from flowtool.runtime.downstream.http import HttpLink

            return HttpLink(filled, shown_url=entry.url, login=self.login(server), most_bytes=self._message_bytes())

        from flowtool.runtime.downstream.stdio import StdioLink

        return StdioLink(filled, folder, self._as_in(folder, self._child_env()), self._redact, self._message_bytes)

    def _filled(self, server: str, entry: ServerEntry, folder: Path) -> ServerEntry:
        variables = self._as_in(folder, {"workspaceFolder": str(folder), **self._variables()})
        return fill_variables(server, entry, variables, self._mask)

    def _as_in(self, folder: Path, variables: Mapping[str, str]) -> Mapping[str, str]:
        """Outside the project, no variable leads back into it."""
        if folder == self._project_dir:
            return variables
        return {**variables, **{name: str(folder) for name in _PROJECT_VARIABLES if name in variables}}


async def _in_fresh_session(request: Callable[[], Awaitable[T]]) -> T:
    try:
        return await request()
    except SessionExpired:
        return await request()
