# The MCP servers and the model that the examples in workflows/ call. Each starts only when a step needs it.
mcp_servers:
  browser:
    command: npx
    args: [-y, "@playwright/mcp@0.0.88", --headless, --isolated]
  git:
    command: mcp-server-git
  memory:
    command: npx
    args: [-y, "@modelcontextprotocol/server-memory"]
models:
  default: claude-code # a `default` in your own config.yaml wins
