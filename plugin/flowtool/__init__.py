"""flowtool publishes workflow files as MCP tools."""

__version__ = "0.1.0"
