"""Connections to the configured MCP servers."""

from flowtool.runtime.downstream.pool import Downstream

__all__ = ["Downstream"]
