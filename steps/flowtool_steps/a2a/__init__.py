"""The `a2a` step. Only `step` loads with it; the rest, and the SDK, wait until a step runs."""

from flowtool_steps.a2a.step import A2a

__all__ = ["A2a"]
