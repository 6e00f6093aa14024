"""Starts the server, calls one workflow as an MCP client, and compares the bytes moved with the bytes returned."""

import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters

REPOSITORY = Path(__file__).resolve().parents[1]


async def call_hotspots(home):
    arguments = ["-m", "flowtool", "serve", "--project", str(REPOSITORY)]
    server = StdioServerParameters(command=sys.executable, args=arguments, env={"FLOWTOOL_HOME": home})
    async with Client(server) as client:
        names = [tool.name for tool in (await client.list_tools()).tools if not tool.name.startswith("workflow_")]
        print(f"Each file in workflows/ is a tool:\n  {', '.join(names)}\n")
        print("Calling hotspots(limit=5) on this repository's history:")
        reply = await client.call_tool("hotspots", {"limit": 5})
        if reply.is_error:
            return reply, []
        status = await client.call_tool("workflow_status", {"run": reply.structured_content["run"], "steps": True})
        return reply, status.structured_content["steps"]


def show_hotspots(hotspots):
    print("  commits  added  deleted  file")
    for each in hotspots:
        place = f"  ({each['most_edited'][:40]})" if each["most_edited"] else ""
        print(f"  {each['commits']:7}  {each['added']:5}  {each['deleted']:7}  {each['file']}{place}")


def show_traffic(receipts, returned):
    # The items of a `for_each` have receipts too, and their step's counts them already.
    steps = [receipt for receipt in receipts if "[" not in receipt["id"]]
    print("\nWhat its steps passed on, from the run's receipts:")
    for step in steps:
        print(f"  {step['id']:10}{step['type']:8}{step['bytes']:11,} bytes{step['seconds'] * 1000:7.0f} ms")
    moved = sum(step["bytes"] for step in steps)
    print(f"\nMoved between steps:  {moved:9,} bytes")
    print(f"Returned to the model:{returned:9,} bytes ({returned / moved:.1%})")


def main():
    with TemporaryDirectory() as home:
        reply, receipts = asyncio.run(call_hotspots(home))
    text = reply.content[0].text
    if reply.is_error:
        sys.exit(f"The call failed: {text}")
    show_hotspots(reply.structured_content["result"]["hotspots"])
    show_traffic(receipts, len(text.encode()))


if __name__ == "__main__":
    main()
