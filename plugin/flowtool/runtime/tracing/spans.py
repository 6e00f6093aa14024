"""The spans of a run.

A step that executes has a live span, which is current while it runs. The run, its waits and the steps that hold others
can outlive any process, so their spans are made from the receipts when the run ends. Their ids are derived from the
run, and so can be named as parents before then, by any process.
"""

import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from hashlib import sha256
from weakref import WeakKeyDictionary

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Tracer, TracerProvider
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import NonRecordingSpan, Span, SpanContext, StatusCode, TraceFlags
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from flowtool import __version__
from flowtool.engine.operations import Execute
from flowtool.engine.run import Receipt, Run
from flowtool.engine.scope import Failure
from flowtool.language.model import Action, Node
from flowtool.runtime.execution.replay import Replay
from flowtool.runtime.records import Record
from flowtool.runtime.tracing.nesting import Nesting

_PURE_SPANS = 1000
"""A pure step takes less time than its span does, and a run may have a million."""
_SPANS_AT_A_TIME = 500

_W3C = TraceContextTextMapPropagator()
_wanted: ContextVar[SpanContext | None] = ContextVar("wanted", default=None)


class _Ids(RandomIdGenerator):
    def generate_span_id(self) -> int:
        return wanted.span_id if (wanted := _wanted.get()) else super().generate_span_id()

    def generate_trace_id(self) -> int:
        return wanted.trace_id if (wanted := _wanted.get()) else super().generate_trace_id()


def recording() -> "Spans | None":
    provider = trace.get_tracer_provider()
    return _recording_to(provider) if isinstance(provider, TracerProvider) else None


@cache
def _recording_to(provider: TracerProvider) -> "Spans | None":
    tracer = provider.get_tracer("flowtool", __version__)
    return Spans(provider, tracer) if isinstance(tracer, Tracer) else None


class _RunTrace:
    """The place of one run in its trace. After a retry, the run has a new one."""

    def __init__(self, run: Replay, tracer: Tracer) -> None:
        self.row = row = run.run
        self.name = f"invoke_workflow {row.workflow}"
        self.receipts = run.interpreter.run.receipts
        self.nesting = Nesting(run.workflow, self.receipts)
        self.caller = _extract(row.trace)
        outer = trace.get_current_span(self.caller).get_span_context()
        self._trace_id = outer.trace_id if outer.is_valid else _derived(16, row.id, row.started)
        self._began = self.receipts[0].started if self.receipts else time.time()
        decision = tracer.sampler.should_sample(self.caller, self._trace_id, self.name).decision
        self.is_sampled = decision is Decision.RECORD_AND_SAMPLE

    def ids(self, number: int | None) -> SpanContext:
        """Of that receipt's span; with None, of the run's."""
        flags = TraceFlags(TraceFlags.SAMPLED if self.is_sampled else TraceFlags.DEFAULT)
        return SpanContext(self._trace_id, _derived(8, self.row.id, self._began, number), False, flags)

    def within(self, number: int | None) -> Context:
        return trace.set_span_in_context(NonRecordingSpan(self.ids(number)), Context())

    def around(self, number: int | None) -> Context:
        return self.within(None if number is None else self.nesting.holders[number])

    def describe(self, node: Node, path: str) -> tuple[str, dict[str, str | int]]:
        attributes = {"flowtool.run.id": self.row.id, "flowtool.step.path": path, "flowtool.step.type": node.type}
        return f"{node.type} {node.id}", dict(attributes)


class Spans:
    def __init__(self, provider: TracerProvider, tracer: Tracer) -> None:
        self._provider = provider
        self._tracer = tracer
        tracer.id_generator = _Ids()
        self._traces: WeakKeyDictionary[Run, _RunTrace] = WeakKeyDictionary()

    def current(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        _W3C.inject(headers)
        return headers

    def joined(self, traceparent: str | None) -> AbstractContextManager[object]:
        return trace.use_span(trace.get_current_span(_extract(traceparent)))

    async def execute(self, run: Replay, turn: Execute, do: Callable[[], Awaitable[Record]]) -> Record:
        if not _executes(turn.node):
            return await do()
        place = self._trace_of(run)
        number = place.nesting.find(turn.position.path)
        name, attributes = place.describe(turn.node, turn.position.path)
        if number is not None:
            attributes["flowtool.step.attempt"] = place.receipts[number].attempts
        name, parent = (f"{name} turn", place.within(number)) if _holds(turn.node) else (name, place.around(number))
        with self._tracer.start_as_current_span(
            name, parent, attributes=attributes, record_exception=False, set_status_on_exception=False
        ) as span:
            _mark(span, "cancelled", None)
            record = await do()
            _mark(span, record.status, record.error)
            if record.kept:
                span.set_attribute("flowtool.step.reused", True)
            return record

    def conclude(self, run: Replay, status: str) -> None:
        place, outcome = self._trace_of(run), run.interpreter.outcome
        if not place.is_sampled:
            return
        attributes = {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": place.row.workflow}
        span = self._start(place.name, place.ids(None), place.caller, place.row.started)
        span.set_attributes({**attributes, "flowtool.run.id": place.row.id})
        _mark(span, status, outcome.error if outcome else None)
        span.end()
        if len(place.receipts) <= _SPANS_AT_A_TIME:
            self._record_receipts(place)
        else:  # the process waits for this thread before its last flush
            threading.Thread(target=self._record_receipts, args=(place,), daemon=False).start()

    def _record_receipts(self, place: _RunTrace) -> None:
        place.nesting.catch_up()
        count = pure = 0
        for number, receipt in enumerate(place.receipts):
            is_leaf = not _holds(receipt.node) and (receipt.is_item or not receipt.node.for_each)
            if is_leaf and (_executes(receipt.node) or (_is_pure(receipt.node) and (pure := pure + 1) > _PURE_SPANS)):
                continue
            self._record(place, number, receipt)
            if (count := count + 1) > _SPANS_AT_A_TIME:  # or else the exporter's queue would overflow
                count = 0
                self._provider.force_flush()

    def _record(self, place: _RunTrace, number: int, receipt: Receipt) -> None:
        name, attributes = place.describe(receipt.node, receipt.path)
        if receipt.items is not None:
            attributes["flowtool.step.items"] = receipt.items
        span = self._start(name, place.ids(number), place.around(number), receipt.started)
        span.set_attributes(attributes)
        outcome = receipt.outcome
        _mark(span, outcome.status if outcome else "cancelled", outcome.error if outcome else None)
        span.end(int((receipt.ended or receipt.started) * 1e9))

    def _start(self, name: str, ids: SpanContext, parent: Context, at: float) -> Span:
        token = _wanted.set(ids)
        try:
            return self._tracer.start_span(name, parent, start_time=int(at * 1e9))
        finally:
            _wanted.reset(token)

    def _trace_of(self, run: Replay) -> _RunTrace:
        if run.interpreter.run not in self._traces:
            self._traces[run.interpreter.run] = _RunTrace(run, self._tracer)
        return self._traces[run.interpreter.run]


def _mark(span: Span, status: str, error: Failure | None) -> None:
    """An error's message can quote the data, so only its code is given."""
    span.set_attribute("flowtool.status", status)
    if status == "failed":
        span.set_attribute("error.type", error.code if error else "_OTHER")
        span.set_status(StatusCode.ERROR)


def _executes(node: Node) -> bool:
    return isinstance(node.body, Action) and not (node.body.kind.pure or node.body.kind.waits)


def _holds(node: Node) -> bool:
    """Whether other steps run within it: those of a block, a judge, or an agent's calls."""
    return not isinstance(node.body, Action) or node.body.takes_turns or node.judge is not None


def _is_pure(node: Node) -> bool:
    return isinstance(node.body, Action) and node.body.kind.pure


def _extract(traceparent: str | None) -> Context:
    return _W3C.extract({"traceparent": traceparent or ""}, Context())


def _derived(size: int, *parts: object) -> int:
    return int.from_bytes(sha256(repr(parts).encode()).digest()[:size])
