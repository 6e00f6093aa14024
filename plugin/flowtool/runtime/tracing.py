"""OpenTelemetry spans for runs and steps."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from flowtool.engine.operations import Execute
from flowtool.runtime.records import Record

if TYPE_CHECKING:
    from flowtool.runtime.local.replay import Replay


def parent() -> str | None:
    """The W3C traceparent of the call in hand, to be stored with a new run."""
    return None


async def traced(run: "Replay", turn: Execute, do: Callable[[], Awaitable[Record]]) -> Record:
    """One turn of a step that is not pure."""
    return await do()


def carrier() -> dict[str, str]:
    """The variables by which a child process joins the trace of the step in hand."""
    return {}


def run_ended(run: "Replay", status: str) -> None:
    """Called once, by the process that ends the run."""
