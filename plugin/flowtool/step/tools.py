"""The configured MCP servers, as a step sees them."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from flowtool.errors import FlowError
from flowtool.values import Json, clip, listing


@dataclass(frozen=True)
class ToolInfo:
    name: str
    """`SERVER.TOOL`."""
    description: str
    input_schema: Json
    output_schema: Json
    idempotent: bool
    """Annotated read-only or idempotent."""


@dataclass(frozen=True)
class ToolReply:
    content: list[dict[str, Json]] = field(default_factory=list)
    """The content blocks, as the protocol spells them."""
    structured: Json = None
    is_error: bool = False
    needs_input: Json = None
    """From a stateless server that can't answer yet: `{questions: {KEY: {message, schema}}, state}`."""


@dataclass(frozen=True)
class ToolCaller:
    """Who makes a call, and how the server reaches them meanwhile."""

    run: str
    on_progress: Callable[[str], None]
    on_question: Callable[[str, Json], Awaitable[Json]]
    """Given a session server's message and schema, gives the answer. Null declines."""


class StateRefused(FlowError):
    """A stateless server no longer accepts the `state` that it gave: it has expired, or the server is new."""


class ToolServers(Protocol):
    async def list_tools(self, server: str) -> Mapping[str, ToolInfo]:
        """The server's tools by their own names. Connects if need be."""

    async def describe(self, name: str) -> ToolInfo:
        """The tool `SERVER.TOOL`, or an error that lists what there is."""

    async def call(
        self,
        name: str,
        arguments: Mapping[str, Json],
        caller: ToolCaller,
        *,
        answers: Mapping[str, Json] | None = None,
        state: str | None = None,
    ) -> ToolReply:
        """Call `SERVER.TOOL` on a warm connection, with no time limit of its own.

        `answers` and `state` take up a call that gave `needs_input`. Raises code `server_lost`, once for
        each run, if the connection that the run was using has died.
        """


def split_tool_name(name: str, servers: Collection[str]) -> tuple[str, str]:
    """`SERVER.TOOL` as its two parts, either of which may hold dots."""
    if "." not in name.strip("."):
        raise FlowError(
            "bad_tool_name",
            f"'{clip(name, 80)}' is not of the form SERVER.TOOL; configured servers: {listing(servers)}",
        )
    server = max((each for each in servers if name[:-1].startswith(f"{each}.")), key=len, default=None)
    if server is None:
        raise unknown_server(name.partition(".")[0], servers)
    return server, name[len(server) + 1 :]


def unknown_server(name: str, servers: Collection[str]) -> FlowError:
    return FlowError(
        "unknown_server",
        f"no server '{clip(name, 80)}' is in mcp_servers; configured servers: {listing(servers)}",
    )


def unknown_tool(server: str, name: str, tools: Collection[str]) -> FlowError:
    message = f"server '{server}' has no tool '{clip(name, 80)}'; its tools: {listing(tools, 60)}"
    return FlowError("unknown_tool", message)
