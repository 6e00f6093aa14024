"""What the checker can tell of a `SERVER.TOOL`."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping

from flowtool.step import FlowError, Json, Problem, Surroundings, ToolInfo, as_text
from flowtool.step.spelling import misspelling
from flowtool.step.tools import split_tool_name, unknown_tool

_AT = ("tool",)


def known_tool(written: Mapping[str, Json], surroundings: Surroundings) -> ToolInfo | None:
    try:
        server, tool = split_tool_name(as_text(written.get("tool")), surroundings.servers)
        return (surroundings.known_tools(server) or {}).get(tool)
    except FlowError:
        return None


def name_problems(name: str, written: Mapping[str, Json], surroundings: Surroundings) -> Iterator[Problem]:
    try:
        server, tool = split_tool_name(name, surroundings.servers)
    except FlowError as error:
        yield _server_problem(error, name, written, surroundings)
    else:
        yield from unlisted_problems(server, tool, _AT, surroundings)


def unlisted_problems(
    server: str,
    tool: str,
    at: tuple[str | int, ...],
    surroundings: Surroundings,
    fits: Callable[[str, str], bool] = operator.eq,
) -> Iterator[Problem]:
    """Unless one of the server's tools fits `tool`."""
    try:
        tools = surroundings.known_tools(server)
    except FlowError as error:
        yield Problem(error.code, error.message, at, warning=True)
        return
    if tools is not None and not any(fits(name, tool) for name in tools):
        meant = misspelling(tool, tools) or misspelling(f"{server}_{tool}", tools)
        unknown = unknown_tool(server, tool, tools)
        yield Problem(unknown.code, unknown.message, at, [_renaming(at, server, meant)] if meant else None)


def _server_problem(error: FlowError, name: str, written: Mapping[str, Json], surroundings: Surroundings) -> Problem:
    if isinstance(server := written.get("server"), str):
        repair = [_renaming(_AT, server, name), {"op": "remove", "path": "/server"}]
        return Problem(error.code, f"there is no `server` key: write `tool: {server}.{name}`", ("server",), repair)
    # Hosts show a tool as mcp__git__git_log, git/git_log or git:git_log.
    parts = re.fullmatch(r"(?:mcp__|mcp\.)?(.+?)(?:__|[/:.])(.+)", name)
    meant = parts and misspelling(parts[1], surroundings.servers)
    return Problem(error.code, error.message, _AT, [_renaming(_AT, meant, parts[2])] if parts and meant else None)


def _renaming(at: tuple[str | int, ...], server: str, tool: str) -> dict[str, Json]:
    return {"op": "replace", "path": "".join(f"/{part}" for part in at), "value": f"{server}.{tool}"}
