"""The `tool` step."""

from flowtool_steps.tool.step import Tool

__all__ = ["Tool"]
