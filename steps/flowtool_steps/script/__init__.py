"""The `script` step."""

from flowtool_steps.script.step import Script

__all__ = ["Script"]
