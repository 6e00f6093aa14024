"""A bare MCP server that does each job in plain Python. Its `echo` is also everyone's downstream tool."""

import asyncio
import gc
import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from mcp import Client, StdioServerParameters, stdio_server, types
from mcp.server import Server


async def echo(n):
    return n


async def scripts(program, count):
    for n in range(count):
        journal().execute("INSERT INTO log VALUES (?)", (n,))
        done = run(program)
    return done.returncode


async def script_items(program, count, at_once):
    with ThreadPoolExecutor(at_once) as pool:
        return len(list(pool.map(run, [program] * count)))


async def tools(n, count):
    client, _ = downstream()
    for _ in range(count):
        n = (await (await client).call_tool("echo", {"n": n})).structured_content["n"]
    return n


async def filter_rows(path, lowest):
    """With no second pipe to poll, no second copy of the text, and no search for cycles among the rows."""
    gc.disable()
    try:
        text = subprocess.check_output(["cat", path], stdin=subprocess.DEVNULL, bufsize=0).decode()
        return len([row for row in json.loads(text) if row["score"] >= lowest])
    finally:
        gc.enable()


def run(*argv):
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=True)


@cache
def journal():
    database = sqlite3.connect("journal.db", isolation_level=None)
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log(n)")
    return database


@cache
def downstream():
    """A future of a warm client, and the task that holds it open."""
    connected = asyncio.Future()

    async def hold():
        itself = StdioServerParameters(command=sys.executable, args=["-P", __file__])
        async with Client(itself, validate_tool_results=False) as client:
            connected.set_result(client)
            await asyncio.Future()

    return connected, asyncio.create_task(hold())


TOOLS = {tool.__name__: tool for tool in (echo, scripts, script_items, tools, filter_rows)}
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


async def list_tools(context, params):
    return types.ListToolsResult(tools=[types.Tool(name=name, input_schema=SCHEMA) for name in TOOLS])


async def call_tool(context, params):
    result = {"n": await TOOLS[params.name](**params.arguments)}
    return types.CallToolResult(content=[types.TextContent(text=json.dumps(result))], structured_content=result)


async def main():
    server = Server("floor", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(main())
