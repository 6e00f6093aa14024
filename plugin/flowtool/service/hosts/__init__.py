"""The assistants that flowtool can be added to, and their own lists of MCP servers."""
