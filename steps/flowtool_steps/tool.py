"""The `tool` step."""

import base64
import mimetypes
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

import msgspec
from pydantic import Field

from flowtool.step import (
    Context,
    FlowError,
    Json,
    Outline,
    Output,
    Problem,
    Step,
    StepError,
    Surroundings,
    Text,
    ToolInfo,
    ToolReply,
    ToolServers,
    Words,
    as_text,
    clip,
    fixed,
    has_expression,
    listing,
)
from flowtool.step.spelling import misspelling
from flowtool.step.tools import split_tool_name
from flowtool_steps.pagination import LATE_KEYS, Cursor, Page, Paginate, collect_pages
from flowtool_steps.tool_call import call_tool


class Tool(Step):
    """Calls a tool of a server in `mcp_servers`. Its structured content, or else its text, is the output."""

    outputs: ClassVar[Mapping[str, Json]] = {
        "files": {
            "type": "array",
            "items": {"type": "string"},
            "description": "The paths of its images and other blobs.",
        }
    }
    secret_keys = ("args",)
    late_keys = LATE_KEYS
    other_names = ("mcp", "mcp_tool", "tool_call", "call_tool")
    other_keys: ClassVar[Words] = {"args": "with arguments params parameters input inputs", "tool": "tool_name"}

    tool: Text
    """`SERVER.TOOL`."""

    args: dict[str, Json] = Field(default_factory=dict)
    """The tool's arguments. A null one is left out, unless the tool's schema allows null there."""

    paginate: Paginate | None = None
    """Calls the tool once for each page. `next` gives the arguments that change, as a map."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        if not (info := _known_tool(written, surroundings)):
            return Outline()
        if written.get("paginate") is not None:  # `next` may add arguments, and `items` picks the data
            loose = {key: value for key, value in info.input_schema.items() if key != "required"}
            return Outline({"type": "array"}, only_reads=info.idempotent, wants={"args": (f"`{info.name}`", loose)})
        # A text result in Python's wrapper is unwrapped, so the schema does not describe it.
        is_wrapped = isinstance(info.output_schema, dict) and [*info.output_schema.get("properties", ())] == ["result"]
        wants = {"args": (f"`{info.name}`", info.input_schema)}
        return Outline(None if is_wrapped else info.output_schema, only_reads=info.idempotent, wants=wants)

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterable[Problem]:
        name, paginate = written.get("tool"), written.get("paginate")
        if isinstance(name, str) and not has_expression(name):
            yield from _name_problems(name, written, surroundings)
        if isinstance(paginate, dict) and paginate.get("next") is None:
            message = 'paginate needs `next`, the arguments for the next page, such as {"cursor": page.next}'
            yield Problem("missing_key", message, ("paginate",))

    @classmethod
    async def is_idempotent(cls, keys: Mapping[str, Json], tools: ToolServers) -> bool:
        name = keys.get("tool")
        if not isinstance(name, str) or has_expression(name):
            return False
        return (await tools.describe(name)).idempotent

    @classmethod
    def powers(cls, keys: Mapping[str, Json]) -> Iterable[str]:
        yield f"tool:{fixed(keys['tool']) or '*'}"

    @classmethod
    def summary(cls, written: Mapping[str, Json]) -> str:
        return " ".join(as_text(written[key]) for key in ("tool", "args") if key in written)

    def imitate(self, context: Context) -> None:
        context.output.fields.setdefault("files", [])

    async def run(self, context: Context) -> None:
        output = context.output
        output.fields["files"] = []
        schema = (await context.tools.describe(self.tool)).input_schema
        args = context.as_typed("args", self.args, schema)

        async def call(arguments: Mapping[str, Json]) -> tuple[str, Json]:
            # The pages so far are not kept with a question, so a paged step waits in memory.
            reply = await call_tool(context, self.tool, _sendable(arguments, schema), hold=bool(self.paginate))
            text, data = _unpack(reply, output)
            if not self.paginate:
                output.write(text.encode())
                if data is not None:
                    output.set_data(data)
            if reply.is_error:
                reason = text or ("it gave no reason" if data is None else as_text(data))
                raise StepError("tool_error", f"{self.tool} failed: {reason}")
            return text, data

        async def fetch(cursor: Cursor | None) -> Page:
            if isinstance(cursor, str):
                raise StepError(
                    "bad_page",
                    'paginate.next must give a map of tool arguments, such as {"cursor": page.next}',
                )
            text, data = await call({**args, **(cursor or {})})
            return Page(_parse_page(text) if data is None else data)

        if self.paginate:
            await collect_pages(self.paginate, fetch, output)
        else:
            await call(args)


def _known_tool(written: Mapping[str, Json], surroundings: Surroundings) -> ToolInfo | None:
    try:
        server, tool = split_tool_name(as_text(written.get("tool")), surroundings.servers)
        return (surroundings.known_tools(server) or {}).get(tool)
    except FlowError:
        return None


def _name_problems(name: str, written: Mapping[str, Json], surroundings: Surroundings) -> Iterator[Problem]:
    def renaming(full_name: str) -> list[dict[str, Json]]:
        return [{"op": "replace", "path": "/tool", "value": full_name}]

    try:
        server, tool = split_tool_name(name, surroundings.servers)
    except FlowError as error:
        if isinstance(apart := written.get("server"), str):
            repair = [*renaming(f"{apart}.{name}"), {"op": "remove", "path": "/server"}]
            yield Problem(error.code, f"there is no `server` key: write `tool: {apart}.{name}`", ("server",), repair)
            return
        # Hosts show a tool as mcp__git__git_log, git/git_log or git:git_log.
        parts = re.fullmatch(r"(?:mcp__|mcp\.)?(.+?)(?:__|[/:.])(.+)", name)
        here = parts and misspelling(parts[1], surroundings.servers)
        yield Problem(error.code, error.message, ("tool",), renaming(f"{here}.{parts[2]}") if parts and here else None)
        return
    try:
        tools = surroundings.known_tools(server)
    except FlowError as error:
        yield Problem(error.code, error.message, ("tool",), warning=True)
        return
    if tools is not None and tool not in tools:
        here = misspelling(tool, tools) or misspelling(f"{server}_{tool}", tools)
        message = f"server '{server}' has no tool '{clip(tool, 80)}'; its tools: {listing(tools, 60)}"
        yield Problem("unknown_tool", message, ("tool",), renaming(f"{server}.{here}") if here else None)


def _sendable(arguments: Mapping[str, Json], schema: Json) -> dict[str, Json]:
    properties = schema.get("properties") or {}
    return {
        name: value
        for name, value in arguments.items()
        if value is not None or _allows_null(properties.get(name, False), schema)
    }


def _allows_null(schema: Json, root: Json, depth: int = 0) -> bool:
    if not isinstance(schema, dict) or depth > 8:
        return schema is True
    if schema.get("nullable") is True:
        return True
    if "$ref" in schema:
        folder, _, name = schema["$ref"].removeprefix("#/").partition("/")
        return _allows_null(root.get(folder, {}).get(name), root, depth + 1)
    kinds = schema.get("type", "null")
    choices = schema.get("anyOf") or schema.get("oneOf") or [True]
    return (
        "null" in kinds
        and None in schema.get("enum", [schema.get("const")])
        and any(_allows_null(each, root, depth + 1) for each in choices)
        and all(_allows_null(each, root, depth + 1) for each in schema.get("allOf", ()))
    )


def _unpack(reply: ToolReply, output: Output) -> tuple[str, Json]:
    """The reply's text and structured content. Its images, audio and blobs go to `files`."""
    texts = []
    for block in reply.content:
        part = block.get("resource", block)
        if (encoded := part.get("data", part.get("blob"))) is None:
            texts.append(part.get("text", part.get("uri", "")))
        else:
            output.fields["files"].append(output.attach(_decode(encoded), _suffix(part.get("mimeType", ""))))
    text = "\n".join(texts)
    # Python servers repeat a text result in this wrapper, which would hide the JSON that the text holds.
    return text, None if reply.structured == {"result": text} else reply.structured


def _decode(encoded: str) -> bytes:
    try:
        return base64.b64decode(encoded + "==")
    except ValueError:
        raise StepError("tool_error", "the tool's reply holds a file that is not valid base64") from None


def _suffix(media_type: str) -> str:
    kind = media_type.partition(";")[0].strip()
    subtype = kind.rpartition("/")[2]
    return mimetypes.guess_extension(kind) or (f".{subtype}" if subtype.isalnum() else ".bin")


def _parse_page(text: str) -> Json:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        raise StepError("bad_page", f"a page must be JSON, but the tool gave: {clip(text, 200)}") from None
