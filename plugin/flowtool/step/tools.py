"""The configured MCP servers, as a step sees them."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from flowtool.values import Json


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
    """From a stateless server: what it asks for before it can answer."""


class ToolServers(Protocol):
    async def list_tools(self, server: str) -> Mapping[str, ToolInfo]:
        """The server's tools by their own names. Connects if need be."""

    async def describe(self, name: str) -> ToolInfo:
        """The tool `SERVER.TOOL`, or an error that lists what there is."""

    async def call(
        self,
        name: str,
        arguments: Mapping[str, Json],
        *,
        on_progress: Callable[[str], None],
        on_question: Callable[[str, Json], Awaitable[Json]],
    ) -> ToolReply:
        """Call `SERVER.TOOL` on a warm connection, with no time limit of its own."""
