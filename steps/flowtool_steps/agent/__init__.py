"""The `agent` step."""

from flowtool_steps.agent.step import Agent

__all__ = ["Agent"]
