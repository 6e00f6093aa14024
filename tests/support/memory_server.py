"""A stand-in for the memory MCP server. An entity that mentions `flaky` is refused once, and `cursed` always."""

from collections import Counter
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("memory", log_level="CRITICAL")
graph = {}
attempts = Counter()


@server.tool()
def create_entities(entities: list[dict[str, Any]]) -> dict[str, Any]:
    for entity in entities:
        attempts[entity["name"]] += 1
        text = " ".join(entity["observations"])
        if "cursed" in text or ("flaky" in text and attempts[entity["name"]] == 1):
            raise ToolError("the graph is busy")
        graph.setdefault(entity["name"], entity)
    return {"entities": entities}


@server.tool()
def open_nodes(names: list[str]) -> dict[str, Any]:
    return {"entities": [graph[name] for name in names if name in graph], "relations": []}


if __name__ == "__main__":
    server.run()
