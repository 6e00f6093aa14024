"""The keys of the `tool` step."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from pydantic import Field

from flowtool.step import (
    Context,
    Json,
    Outline,
    Problem,
    Step,
    StepError,
    Surroundings,
    Text,
    ToolServers,
    Words,
    as_text,
    fixed,
    has_expression,
)
from flowtool_steps.pagination import LATE_KEYS, Cursor, Page, Paginate, collect_pages
from flowtool_steps.tool.arguments import without_unwanted_nulls
from flowtool_steps.tool.call import call_tool
from flowtool_steps.tool.names import known_tool, name_problems
from flowtool_steps.tool.replies import parse_page, unpack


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

    args: dict[str, Json] = Field(default={})
    """The tool's arguments. A null one is left out, unless the tool's schema allows null there."""

    paginate: Paginate | None = None
    """Calls the tool once for each page. `next` gives the arguments that change, as a map."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        if not (info := known_tool(written, surroundings)):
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
            yield from name_problems(name, written, surroundings)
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
            sent = without_unwanted_nulls(arguments, schema)
            # The pages so far are not kept with a question, so a paged step waits in memory.
            reply = await call_tool(context, self.tool, sent, hold=bool(self.paginate))
            text, data = unpack(reply, output)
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
            return Page(parse_page(text) if data is None else data)

        if self.paginate:
            await collect_pages(self.paginate, fetch, output)
        else:
            await call(args)
