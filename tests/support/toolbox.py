"""An MCP server for the tests of the `tool` step.

`toolbox.py stdio ERA` serves one era, `sessions` or `stateless`. `toolbox.py http FD TOKEN` serves on a
listening socket, at `/sessions`, `/stateless` and `/sse`.
"""

import asyncio
import base64
import json
import os
import socket
import subprocess
import sys
from collections import Counter, defaultdict
from typing import Any

from mcp import MCPError, stdio_server, types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.runner import serve_loop

PICTURE = b"\x89PNG\r\n\x1a\n\x00\xff"
COLOUR = {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]}

server = MCPServer("toolbox", log_level="CRITICAL")
counts = Counter()
events = defaultdict(asyncio.Event)


def is_stateless(ctx):
    return ctx.protocol_version >= "2026"


@server.tool()
def echo(text: str = "unset", maybe: str | None = "unset", value: Any = "unset") -> dict[str, Any]:
    return {"text": text, "maybe": maybe, "value": value}


@server.tool()
def about(ctx: Context) -> dict[str, Any]:
    return {
        "era": "stateless" if is_stateless(ctx) else "sessions",
        "pid": os.getpid(),
        "cwd": os.getcwd(),
        "argv": sys.argv[3:],
        "env": {name: value for name, value in os.environ.items() if name.startswith("TOOLBOX_")},
    }


@server.tool()
def say(text: str) -> str:
    return text


@server.tool(structured_output=False)
def large(size: int):
    return "x" * size


@server.tool()
def refuse(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


@server.tool()
def media() -> types.CallToolResult:
    data = base64.b64encode(PICTURE).decode()
    blob = types.BlobResourceContents(uri="file:///a.pdf", blob=data, mime_type="application/pdf")
    note = types.TextResourceContents(uri="file:///a.txt", text="a note")
    return types.CallToolResult(
        content=[
            types.TextContent(text="a caption"),
            types.ImageContent(data=data, mime_type="image/png"),
            types.AudioContent(data=data, mime_type="audio/mpeg"),
            types.EmbeddedResource(resource=blob),
            types.EmbeddedResource(resource=note),
        ]
    )


@server.tool()
def numbers(up_to: int, after: int = 0) -> str:
    page = list(range(after + 1, up_to + 1))[:2]
    return json.dumps({"numbers": page, "last": page[-1] if page[-1] < up_to else None})


@server.tool()
def count(key: str) -> dict[str, int]:
    counts[key] += 1
    return {"count": counts[key]}


@server.tool()
async def meet(ctx: Context, mine: str, theirs: str) -> str:
    """Marks one event, and ends once another is marked. A cancel marks `cancelled MINE`."""
    events[mine].set()
    await ctx.report_progress(1, 2, f"{mine} is waiting")
    try:
        await events[theirs].wait()
    except asyncio.CancelledError:
        events[f"cancelled {mine}"].set()
        raise
    return f"{mine} met {theirs}"


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
async def gather(key: str, size: int) -> str:
    """Ends once `size` calls are in flight together."""
    counts[key] += 1
    if counts[key] == size:
        events[key].set()
    await events[key].wait()
    return key


@server.tool()
async def paint(ctx: Context, things: list[str], together: int = 1) -> dict[str, Any] | types.InputRequiredResult:
    """Asks for the colour of each thing in turn, and counts how often it was begun."""
    if ctx.request_state is None:
        counts[things[0]] += 1
    if together > 1:
        await gather(f"painters {together}", together)
    colours = json.loads(ctx.request_state or "[]")
    if ctx.input_responses:
        colours.append(colour_in(ctx.input_responses["colour"]))
    for thing in things[len(colours) :]:
        message = f"What colour is the {thing}?"
        if is_stateless(ctx):
            form = types.ElicitRequestFormParams(message=message, requested_schema=COLOUR)
            request = types.ElicitRequest(params=form)
            return types.InputRequiredResult(input_requests={"colour": request}, request_state=json.dumps(colours))
        colours.append(colour_in(await ctx.session.elicit_form(message, COLOUR, ctx.request_id)))
    return {"colours": dict(zip(things, colours, strict=True)), "begun": counts[things[0]]}


@server.tool()
async def ask_until(ctx: Context, event: str) -> str:
    """Asks a question, and gives it up at the event."""
    asking = asyncio.create_task(ctx.session.elicit_form("Anyone there?", COLOUR, ctx.request_id))
    await events[event].wait()
    asking.cancel()
    return "went on alone"


@server.tool()
async def ask_twice(ctx: Context) -> dict[str, Any]:
    asking = (ctx.session.elicit_form(message, COLOUR, ctx.request_id) for message in ("Walls?", "Roof?"))
    return {"answers": [str(each) for each in await asyncio.gather(*asking, return_exceptions=True)]}


@server.tool()
async def ask_after_cancel(ctx: Context) -> str:
    """Its work outlives the call, and asks at the event `ask now`."""

    async def work():
        await events["ask now"].wait()
        try:
            await ctx.session.elicit_form("Still there?", COLOUR)
        except MCPError:
            events["was refused"].set()

    return (await asyncio.gather(asyncio.shield(work()), meet(ctx, "stubborn", "never")))[1]


def colour_in(response):
    return response.content["colour"] if response.action == "accept" else response.action


@server.tool()
async def learn(ctx: Context, name: str, kind: str, announce: bool) -> str:
    """Adds or replaces a tool that gives back its argument, whose type is `kind`."""

    def repeat(value) -> dict[str, Any]:
        return {"value": value}

    repeat.__annotations__["value"] = {"string": str, "number": float}[kind]
    if any(tool.name == name for tool in await server.list_tools()):
        server.remove_tool(name)
    server.add_tool(repeat, name)
    if announce and is_stateless(ctx):
        await ctx.notify_tools_changed()
    elif announce:
        await ctx.session.send_notification(types.ToolListChangedNotification(), ctx.request_id)
    return name


@server.tool()
def start_child() -> dict[str, int]:
    return {"pid": subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL).pid}


@server.tool()
def crash(last_words: str):
    print(last_words, file=sys.stderr, flush=True)
    os._exit(3)


async def list_tools_in_pages(ctx, params):
    tools, start = await server.list_tools(), int(params.cursor or 0)
    more = start + 5 < len(tools)
    return types.ListToolsResult(tools=tools[start : start + 5], next_cursor=str(start + 5) if more else None)


async def serve_stdio_sessions():
    async with stdio_server() as streams:
        await serve_loop(server._lowlevel_server, *streams, lifespan_state=None)


def serve_http(descriptor, token):
    import uvicorn
    from starlette.responses import PlainTextResponse

    streamable, sse = server.streamable_http_app(), server.sse_app()

    async def app(scope, receive, send):
        headers, path = dict(scope.get("headers", ())), scope.get("path")
        if scope["type"] == "lifespan":
            handler = streamable
        elif headers.get(b"authorization") != f"Bearer {token}".encode():
            handler = PlainTextResponse("who are you?", 401)
        elif path == "/sessions" and headers.get(b"mcp-method") == b"server/discover":
            handler = PlainTextResponse("initialize first", 400)
        elif path in ("/sessions", "/stateless"):
            handler, scope = streamable, {**scope, "path": "/mcp"}
        else:
            handler = sse
        await handler(scope, receive, send)

    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    server._lowlevel_server.add_request_handler("tools/list", types.PaginatedRequestParams, list_tools_in_pages)
    match sys.argv[1:]:
        case ["http", descriptor, token]:
            serve_http(int(descriptor), token)
        case ["stdio", "sessions", *_]:
            asyncio.run(serve_stdio_sessions())
        case ["stdio", "stateless", *_]:
            server.run()
