"""The `http` step. Only `step` and `auth` load with it; the rest, and httpx, wait until a step runs."""

from flowtool_steps.http.step import Http

__all__ = ["Http"]
