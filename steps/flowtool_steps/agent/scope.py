"""What the entries of an agent's `tools` stand for."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from flowtool.step import Callee, FlowError, Json, Problem, Surroundings, has_expression
from flowtool.step.tools import split_tool_name
from flowtool_steps.tool.names import unlisted_problems


class BuiltIn(NamedTuple):
    keys: str
    """Those that an agent may set. The others would reach past what the tool is for."""
    power: str | None
    advice: str = ""
    """For the model, after the type's own description."""
    only_reads: bool = False


BUILT_INS = {
    "read_file": BuiltIn("path encoding", "read:*", "You get its text. Paths start from the project's folder.", True),
    "list_files": BuiltIn("glob", "read:*", "Such as `docs/**/*.{md,txt}`, from the project's folder.", True),
    "write_file": BuiltIn("path content append", "write:*", "Paths start from the project's folder."),
    "script": BuiltIn("run shell stdin", "script", "`run` is a list of a program and its arguments, or the source."),
    "http": BuiltIn("url method query headers json form body", "http:*", "The body is `json`, `form` or `body`."),
    "ask": BuiltIn(
        "message schema", None, "`schema` is the JSON Schema of the answer, which is text by default.", True
    ),
}
MCP = Callee("tool")


def entries(keys: Mapping[str, Json]) -> list[str]:
    """Of keys that may hold anything."""
    tools = keys.get("tools")
    named = [each for each in tools if isinstance(each, str)] if isinstance(tools, list) else []
    return [each for each in dict.fromkeys(named) if not has_expression(each)]


def callee(entry: str) -> Callee:
    return MCP if "." in entry or "*" in entry else Callee(entry, is_workflow=entry not in BUILT_INS)


def power(entry: str) -> str | None:
    return f"tool:{entry}" if callee(entry) == MCP else BUILT_INS[entry].power if entry in BUILT_INS else None


def fits(name: str, pattern: str) -> bool:
    """Only `*` is special, as in powers."""
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))


def problems(written: Mapping[str, Json], surroundings: Surroundings) -> Iterator[Problem]:
    tools = written.get("tools")
    if has_expression(tools):
        yield Problem("bad_value", "`tools` sets what the agent may do, so it can't hold an expression", ("tools",))
    for index, entry in enumerate(tools if isinstance(tools, list) else ()):
        if entry in entries(written) and callee(entry) == MCP:
            yield from _pattern_problems(entry, index, surroundings)


def _pattern_problems(entry: str, index: int, surroundings: Surroundings) -> Iterator[Problem]:
    at = ("tools", index)
    try:
        server, pattern = split_tool_name(entry, surroundings.servers)
    except FlowError as error:
        yield Problem(error.code, error.message, at)
    else:
        yield from unlisted_problems(server, pattern, at, surroundings, fits)
