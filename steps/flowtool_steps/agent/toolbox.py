"""The tools that an agent is offered, and what a call of each becomes."""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256

from flowtool.step import Callee, Context, FlowError, Json, StepError, ToolInfo, as_text, listing
from flowtool_steps.agent import scope

_NAME_LENGTH = 64
_QUERY = """\
Reads part of an earlier call's result, such as one that came as a `result_preview`. `expression` is CEL over \
`result`, `data` (it parsed as JSON), `text` and `lines`. Examples: `lines.slice(0, 200)`, \
`lines.filter(l, l.contains('error'))`, `text.substring(0, 15000)`, `data.items.map(i, i.name)`, `size(data)`."""


@dataclass(frozen=True)
class Tool:
    name: str
    """As `tools` and `guardrails` spell it."""
    description: str
    schema: Json
    callee: Callee | None = None
    """What the engine runs for it."""
    answer: Callable[..., Awaitable[str]] | None = None
    """For a tool that the step answers itself. Its arguments are text."""

    def keys(self, arguments: dict[str, Json]) -> Json:
        """For its callee. Whatever else is wrong with them, the callee will say."""
        assert self.callee
        if self.callee == scope.MCP:
            return {"tool": self.name, "args": arguments}
        if not self.callee.is_workflow and (unknown := arguments.keys() - self.schema["properties"].keys()):
            known = listing(self.schema["properties"])
            raise StepError("unknown_key", f"{self.name} takes no {listing(sorted(unknown))}. It takes: {known}")
        return arguments


def own_tool(name: str, description: str, answer: Callable[..., Awaitable[str]], *needed: str, **optional: str) -> Tool:
    fields = {each: {"type": "string"} for each in needed}
    fields |= {each: {"type": "string", "description": text} for each, text in optional.items()}
    schema = {"type": "object", "properties": fields, "required": list(needed), "additionalProperties": False}
    return Tool(name, description, schema, answer=answer)


async def gather(context: Context, entries: Sequence[str], own: Sequence[Tool]) -> dict[str, Tool]:
    """By the names that the model calls them."""

    async def query(call: str, expression: str) -> str:
        return as_text(await context.turns.query(call, expression))

    tools = [*own, *([own_tool("query_result", _QUERY, query, "call", "expression")] if entries else ())]
    listed: dict[str, Tool] = {}
    for entry in entries:
        if (callee := scope.callee(entry)) == scope.MCP:
            for info in await _downstream(context, entry):
                listed[info.name] = Tool(info.name, info.description, info.input_schema, callee)
        else:
            description, schema = context.turns.describe(callee)
            if built_in := scope.BUILT_INS.get(entry):
                description, schema = f"{description} {built_in.advice}", _narrowed(schema, built_in.keys.split())
            listed[entry] = Tool(entry, description, schema, callee)
    named: dict[str, Tool] = {}
    for tool in (*tools, *listed.values()):
        named[_wire_name(tool.name, [*named, "final_result"])] = tool
    return named


async def _downstream(context: Context, pattern: str) -> list[ToolInfo]:
    """Less those that the policy denies."""
    matching = [each for each in (await _tools_of(context, pattern)).values() if scope.fits(each.name, pattern)]
    if not matching:
        raise StepError("unknown_tool", f"no tool fits `{pattern}`")
    allowed = []
    for each in matching:
        try:
            allowed.append(await context.tools.describe(each.name))
        except FlowError as error:
            if error.code != "denied":
                raise
    return allowed


async def _tools_of(context: Context, pattern: str) -> Mapping[str, ToolInfo]:
    """A server's name may hold dots, and the longest one wins."""
    server = pattern.rpartition(".")[0]
    while "." in server:
        try:
            return await context.tools.list_tools(server)
        except FlowError as error:
            if error.code != "unknown_server":
                raise
        server = server.rpartition(".")[0]
    return await context.tools.list_tools(server)


def _narrowed(schema: Json, keys: list[str]) -> Json:
    fields = {
        key: {name: value for name, value in schema["properties"][key].items() if name != "title"} for key in keys
    }
    shared = {name: each for name, each in schema.get("$defs", {}).items() if f'/{name}"' in as_text(fields)}
    narrowed = {"type": "object", "properties": fields, "required": schema.get("required", [])}
    return narrowed | {"additionalProperties": False} | ({"$defs": shared} if shared else {})


def _wire_name(name: str, taken: Collection[str]) -> str:
    """One that every provider accepts."""
    plain = re.sub(r"[^A-Za-z0-9_-]|^(?=[\d-])", "_", name.replace(".", "__"))
    if len(plain) <= _NAME_LENGTH and plain not in taken:
        return plain
    return f"{plain[: _NAME_LENGTH - 9]}_{sha256(name.encode()).hexdigest()[:8]}"
