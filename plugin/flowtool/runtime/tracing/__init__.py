"""OpenTelemetry spans for runs and steps. Until they are switched on, nothing of OpenTelemetry is loaded."""

import logging
import os
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flowtool.engine.operations import Execute
    from flowtool.runtime.environment import Environment
    from flowtool.runtime.execution.replay import Replay
    from flowtool.runtime.records import Record
    from flowtool.runtime.tracing.spans import Spans

log = logging.getLogger("flowtool")

_redactors: dict[object, Callable[[str], str]] = {}
"""For each project that this process has open, what hides its secrets."""


def start(environment: "Environment") -> "Spans | None":
    """A server calls this first, so that the MCP library's spans are exported from its first request on."""
    if spans := _spans():
        _redactors[environment.places.state] = environment.secrets.redact
    return spans


def parent() -> str | None:
    """The W3C traceparent of the call in hand, to be stored with a new run."""
    spans = _spans()
    return spans.current().get("traceparent", os.environ.get("TRACEPARENT")) if spans else None


def joined(headers: Mapping[str, str]) -> AbstractContextManager[object]:
    """Within this, the call in hand is part of the trace that a request's headers name."""
    spans = _spans()
    return spans.joined(headers.get("traceparent")) if spans else nullcontext()


async def traced(run: "Replay", turn: "Execute", do: "Callable[[], Awaitable[Record]]") -> "Record":
    """One turn of a step that is not pure."""
    spans = start(run.environment)
    return await (spans.execute(run, turn, do) if spans else do())


def carrier() -> dict[str, str]:
    """The variables by which a child process joins the trace of the step in hand."""
    spans = _spans()
    return {name.upper(): value for name, value in spans.current().items()} if spans else {}


def run_ended(run: "Replay", status: str) -> None:
    """Called once, by the process that ends the run."""
    if spans := start(run.environment):
        spans.conclude(run, status)


def _spans() -> "Spans | None":
    """A program that embeds flowtool may have set the SDK up itself, at any time."""
    if not _is_exporting() and "opentelemetry.sdk.trace" not in sys.modules:
        return None
    from flowtool.runtime.tracing.spans import recording

    return recording()


@cache
def _is_exporting() -> bool:
    settings = os.environ
    has_endpoint = settings.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or settings.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    wanted = settings.get("OTEL_TRACES_EXPORTER") or ("otlp" if has_endpoint else "none")
    exporters = {name.strip() for name in wanted.lower().split(",")} - {"none", ""}
    if not exporters or settings.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return False
    try:
        from flowtool.runtime.tracing.export import install

        install(exporters, _redact)
    except ImportError:
        log.warning("no traces are sent: the OTEL_* variables need flowtool installed with its extra, `otel`")
    except Exception as error:  # a bad setting must not stop the runs
        log.warning("no traces are sent: %s", error)
    else:
        return True
    return False


def _redact(text: str) -> str:
    for redact in list(_redactors.values()):
        text = redact(text)
    return text
