# The MCP servers that the examples in workflows/ call. Each starts only when a step needs it.
mcp_servers:
  git:
    command: mcp-server-git
  memory:
    command: npx
    args: [-y, "@modelcontextprotocol/server-memory"]
