"""Sets up the OpenTelemetry SDK from its standard variables, with a filter on all that leaves the process."""

import logging
import os
import sys
from collections.abc import Callable, Collection, Sequence

from opentelemetry import trace
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter, SpanExportResult

from flowtool import __version__

log = logging.getLogger("flowtool")

_QUEUE_SPANS = 32_768
_TIMEOUT_SECONDS = 3
"""Less than the standard's 10, since a command waits for it on its way out when the collector is down."""

_HARMLESS = (
    "flowtool.",
    "error.type",
    "mcp.",
    "jsonrpc.",
    "rpc.",
    "server.",
    "operation.cost",
    "gen_ai.operation.name",
    "gen_ai.provider.name",
    "gen_ai.request.",
    "gen_ai.response.",
    "gen_ai.usage.",
    "gen_ai.agent.name",
    "gen_ai.prompt.name",
    "gen_ai.tool.name",
    "gen_ai.workflow.name",
)


def install(exporters: Collection[str], redact: Callable[[str], str]) -> None:
    """The provider flushes itself when the process exits. One that the program has set already stays."""
    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return
    own = Resource.create({"service.name": "flowtool", "service.version": __version__})
    provider = TracerProvider(resource=own.merge(OTELResourceDetector().detect()))
    queue = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUE_SPANS
    for name in exporters:
        provider.add_span_processor(BatchSpanProcessor(_Filtered(_exporter(name), redact), max_queue_size=queue))
    trace.set_tracer_provider(provider)


def _exporter(name: str) -> SpanExporter:
    if name == "console":
        return ConsoleSpanExporter(out=sys.stderr)  # standard output may be the protocol's
    if name != "otlp":
        raise ValueError(f"OTEL_TRACES_EXPORTER takes otlp, console or none, not `{name}`")
    if (protocol := _setting("PROTOCOL") or "http/protobuf") != "http/protobuf":
        raise ValueError(f"the OTLP protocol must be http/protobuf (usually on port 4318), not `{protocol}`")
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    return OTLPSpanExporter(timeout=None if _setting("TIMEOUT") else _TIMEOUT_SECONDS)


def _setting(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")


class _Filtered(SpanExporter):
    """Libraries put error messages, prompts and arguments in their spans. Only names, codes and counts get through."""

    def __init__(self, exporter: SpanExporter, redact: Callable[[str], str]) -> None:
        self._exporter = exporter
        self._redact = redact
        self._is_failing = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = self._exporter.export(list(map(self._filtered, spans)))
        was_failing, self._is_failing = self._is_failing, result is SpanExportResult.FAILURE
        if self._is_failing and not was_failing:
            log.warning("the OTLP endpoint did not take the traces: check OTEL_EXPORTER_OTLP_ENDPOINT and _HEADERS")
        return result

    def shutdown(self) -> None:
        self._exporter.shutdown()

    def _filtered(self, span: ReadableSpan) -> ReadableSpan:
        attributes = {
            key: self._redact(value) if isinstance(value, str) else value
            for key, value in (span.attributes or {}).items()
            if key.startswith(_HARMLESS)
        }
        return ReadableSpan(
            self._redact(span.name),
            span.context,
            span.parent,
            span.resource,
            attributes,
            kind=span.kind,
            status=trace.Status(span.status.status_code),
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=span.instrumentation_scope,
        )
