"""The `tool` step."""

import base64
import mimetypes
from collections.abc import Iterable, Mapping
from typing import ClassVar

import msgspec
from pydantic import Field

from flowtool.step import (
    Context,
    FlowError,
    Json,
    Output,
    Problem,
    Step,
    StepError,
    Surroundings,
    Text,
    ToolReply,
    ToolServers,
    as_text,
    clip,
    has_expression,
)
from flowtool.step.tools import split_tool_name
from flowtool_steps.pagination import LATE_KEYS, Cursor, Page, Paginate, collect_pages
from flowtool_steps.tool_call import call_tool


class Tool(Step):
    """Calls a tool of a server in `mcp_servers`. Its structured content, or else its text, is the output."""

    outputs: ClassVar[Mapping[str, Json]] = {"files": {"type": "array", "items": {"type": "string"}}}
    secret_keys = ("args",)
    late_keys = LATE_KEYS

    tool: Text
    """`SERVER.TOOL`."""

    args: dict[str, Json] = Field(default_factory=dict)
    """The tool's arguments. A null one is left out, unless the tool's schema allows null there."""

    paginate: Paginate | None = None
    """Calls the tool once for each page. `next` gives the arguments that change, as a map."""

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterable[Problem]:
        name, paginate = written.get("tool"), written.get("paginate")
        if isinstance(name, str) and not has_expression(name):
            try:
                split_tool_name(name, surroundings.servers)
            except FlowError as error:
                yield Problem(error.code, error.message, ("tool",))
        if isinstance(paginate, dict) and paginate.get("next") is None:
            message = 'paginate needs `next`, the arguments for the next page, such as {"cursor": page.next}'
            yield Problem("missing_key", message, ("paginate",))

    @classmethod
    async def is_idempotent(cls, keys: Mapping[str, Json], tools: ToolServers) -> bool:
        name = keys.get("tool")
        if not isinstance(name, str) or has_expression(name):
            return False
        return (await tools.describe(name)).idempotent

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
