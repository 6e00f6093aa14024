"""What users can do, written once. The MCP server and the CLI are thin faces on it."""
