"""Carries out the operations that touch nothing: expressions, lists and pure steps."""

import logging
from collections.abc import Callable, Coroutine
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from flowtool.engine import operations as ops
from flowtool.engine.scope import Failure, Position
from flowtool.errors import FlowError
from flowtool.language.template import Template
from flowtool.language.text.validation import fill_keys
from flowtool.runtime.effort import TooHeavy, work
from flowtool.runtime.environment import Environment
from flowtool.runtime.execution import rulings
from flowtool.runtime.execution.context import StepContext
from flowtool.runtime.execution.fingerprint import Fingerprints
from flowtool.runtime.execution.inspection import at_line_of, holds, inspect
from flowtool.runtime.execution.lists import joined
from flowtool.runtime.execution.memo import FORGET, Memo
from flowtool.runtime.execution.view import RunFacts, View
from flowtool.runtime.outputs.writer import OutputWriter, put_value
from flowtool.runtime.records import Output, Record
from flowtool.runtime.secrecy.discretion import discreetly
from flowtool.runtime.secrecy.masking import MASK
from flowtool.step import Keys, Step, Text
from flowtool.values import Json, as_text, clip, encode

log = logging.getLogger("flowtool")

_MESSAGE_LENGTH = 2500


class Executor:
    """One for each run. A method that is given a record fills it in, or raises."""

    def __init__(self, environment: Environment, facts: RunFacts, memo: Memo) -> None:
        self.environment = environment
        self.facts = facts
        self.outputs = facts.outputs
        self.memo = memo
        self.fingerprints = Fingerprints()

    def compute(self, key: str, operation: ops.Operation, quick: bool) -> Record:
        record = Record(key, 0, "succeeded")
        view = View(self.facts, operation.position.scope, quick)
        method = partial(_METHODS[type(operation)], self)
        try:
            if kept := discreetly(
                view, partial(method, record, operation), lambda masked: method(_twin(key), operation, masked)
            ):
                return kept
            if type(operation) in _RESHAPING:
                self._add_shown_copy(record, operation, view)
            return record
        except TooHeavy:
            raise
        except Exception as error:
            return self.failed(record, operation.position, error)

    def _add_shown_copy(self, record: Record, operation: ops.Operation, exact_view: View) -> None:
        """Work it out again for showing, as no mask can find a secret that has been cut or changed."""
        output, artifacts = record.output, self.outputs.artifacts
        if not (artifacts.has_secrets and output) or exact_view.masked:
            return
        twin, view = _twin(record.key), View(self.facts, operation.position.scope, exact_view.quick)
        view.for_showing(item_by_item=isinstance(operation, ops.Expand))  # so each is shown as the one acted on
        with suppress(FlowError):
            _METHODS[type(operation)](self, twin, operation, view)
        for part in ("data", "body", "fields"):
            if exact := getattr(output, part):
                shown = getattr(twin.output, part, None) or artifacts.put(b"{}" if part == "fields" else encode(MASK))
                setattr(output, part, artifacts.shown_as(exact, shown.masked or shown))

    def failed(self, record: Record, position: Position, error: Exception) -> Record:
        record.status, record.error = "failed", self.failure(position, error)
        return record

    def failure(self, position: Position, error: Exception) -> Failure:
        if not isinstance(error, FlowError):
            log.debug("unexpected error in %s", position.path, exc_info=error)
            error = FlowError("internal_error", f"{type(error).__name__}: {error}")
        message = clip(self.outputs.artifacts.masker.text(error.message), _MESSAGE_LENGTH)
        return position.failure(error.code, message, error.line)

    def step(self, turn: ops.Execute, keys: Json) -> Step:
        def bind(template: Json) -> Callable[..., Coroutine[Any, Any, Json]]:
            if not isinstance(template, Template):
                raise ValueError("is an expression, so it must be written in the file")

            def evaluate(variables: dict[str, Json], view: View) -> Json:
                view.update(variables)
                return view.fill(template.render)

            return lambda **variables: work(
                lambda quick: discreetly(View(self.facts, turn.position.scope, quick), partial(evaluate, variables))
            )

        return fill_keys(turn.action.kind, keys, bind)

    def conclude(self, record: Record, turn: ops.Execute, writer: OutputWriter, quick: bool) -> None:
        """Store the step's output and, unless it has failed already, test it."""
        node, parse = turn.node, turn.settings.parse
        record.output = record.output or writer.close(record.key, parse, quick)
        if record.status == "succeeded" and (parse or node.output_schema or node.retry_until or node.check):
            self._test(record, turn.position, bool(parse), node.output_schema, quick)

    def _test(
        self, record: Record, position: Position, parses: bool, schema: Json, quick: bool, checks: bool = True
    ) -> None:
        output = record.output
        assert output
        self.outputs.records[record.key] = record  # the tests read it as `steps.ID`
        test = partial(inspect, record.key, output, position, parses, schema, checks)
        # Parsing and the schema always go by the exact output, and quote it.
        again = partial(inspect, record.key, output, position, False, None, checks) if _holds_secret(output) else test
        discreetly(View(self.facts, position.scope, quick), test, again)

    def _kept(self, record: Record, definition: bytes, templates: list[Template], view: View) -> Record | None:
        """Pure work is simply done again, unless it could come out differently."""
        if not any(template.varies for template in templates):
            return None
        record.fingerprint = self.fingerprints.of(definition, templates, view)
        return None if view.masked else self.memo.take(record.key, record.fingerprint)

    def _execute(self, record: Record, turn: ops.Execute, view: View) -> Record | None:
        if turn.when and not view.masked and not discreetly(view, partial(holds, turn.when)):
            record.status = "skipped"
            return None
        keys = turn.action.keys
        if keys.varies and (kept := self._kept(record, turn.node.digest, [keys], view)):
            return kept
        is_twin = view.masked
        if turn.action.remembers:  # state is never private
            view.for_showing()
        context = StepContext(self.environment, self.facts, record, turn)
        running = self.step(turn, view.fill(keys.render)).run(context)
        try:
            running.send(None)
        except StopIteration:
            record.output = context.output.close(record.key, turn.settings.parse, view.quick)
        else:
            running.close()
            raise FlowError("broken_plugin", f"the step type `{turn.node.type}` says that it is pure, but waits")
        if not is_twin:
            self._add_shown_copy(record, turn, view)  # before the tests, whose errors quote it
            self.conclude(record, turn, context.output, view.quick)
        return None

    def _inspect(self, record: Record, operation: ops.Inspect, view: View) -> None:
        source = self.outputs.of(operation.output) or Output(put_value(self.outputs, record.key, None, True))
        has_no_text = source.is_structured or not source.size
        parse = None if operation.recovers and has_no_text else operation.parse
        if parse:
            writer, artifacts = OutputWriter(self.outputs), self.outputs.artifacts
            text = partial(self.outputs.text, operation.output or record.key, source, quick=view.quick)
            writer.set_data(text(False) or "")
            record.output = replace(writer.close(record.key, parse, view.quick), fields=source.fields)
            if record.output.body and _holds_secret(source):  # no mask finds one that an expression has changed
                shown = artifacts.put((text(True) or "").encode())
                record.output.body = artifacts.shown_as(record.output.body, shown.masked or shown)
        else:
            record.output = replace(source)
        self._test(record, operation.position, bool(parse), operation.schema, view.quick, not operation.recovers)

    def _choose(self, record: Record, operation: ops.Choose, view: View) -> Record | None:
        if kept := self._kept(record, b"", operation.conditions, view):
            return kept
        wants_all = operation.all is not None and holds(operation.all, view)
        record.control = []
        for number, condition in enumerate(operation.conditions):
            if holds(condition, view):
                record.control.append(number)
                if not wants_all:
                    break
        return None

    def _settle(self, record: Record, operation: ops.Settle, view: View) -> None:
        values = view.fill(operation.settings.template.render)
        fill_keys(operation.settings.model, values)
        record.control = values

    def _expand(self, record: Record, operation: ops.Expand, view: View) -> Record | None:
        if not operation.filter and (kept := self._kept(record, b"", [operation.items], view)):
            return kept
        items = view.fill(operation.items.render)
        if not isinstance(items, list):
            hint = ". For a map, use its `keys()` or `values()`" if isinstance(items, dict) else ""
            shown = clip(encode(items).decode(), 80)
            raise FlowError("not_a_list", f"`for_each` needs a list, but got {shown}{hint}")
        if len(items) > (most := self.outputs.limits.items):
            raise FlowError("too_large", f"`for_each` got {len(items):,} items; {most:,} is the most (limits.items)")
        record.control = len(items)
        if operation.filter and not view.vouching:
            if view.quick and len(items) > 1000:
                raise TooHeavy
            record.control = []
            for index, item in enumerate(items):
                view.update({operation.item_name: item, "index": index})
                if holds(operation.filter, view):
                    record.control.append(index)
        record.output = Output(put_value(self.outputs, record.key, items, view.quick))
        return None

    def _evaluate(self, record: Record, operation: ops.Evaluate, view: View) -> Record | None:
        if operation.leaves_run:
            view.for_showing()
        elif kept := self._kept(record, b"", [operation.template], view):
            return kept
        value = view.fill(operation.template.render)
        if operation.as_inputs is not None:
            if not isinstance(value, dict):
                raise FlowError("bad_value", f"`inputs` must be a map, not {clip(as_text(value), 80)}")
            with suppress(FlowError) if view.vouching else nullcontext():  # a mask may not fit the schema
                value = operation.as_inputs.bind(value)
        record.output = Output(put_value(self.outputs, record.key, value, view.quick))
        return None

    def _mask(self, record: Record, operation: ops.Mask, view: View) -> None:
        output = self.outputs.of(operation.output)
        if output and _holds_secret(output):
            value = self.outputs.value(operation.output, True, view.quick)
            output = Output(put_value(self.outputs, record.key, value, view.quick))
        record.output = output and replace(output, fields=None)

    def _recall(self, record: Record, operation: ops.Recall, view: View) -> None:
        frame = operation.position.scope.frame
        workflow, view.quick = frame.workflow, False  # the journal is read on this thread
        key = _state_key(workflow.state_key, view.for_showing()) if workflow.state_key else ""
        values, origin = self.facts.recall(workflow.name or workflow.digest, key, frame.caller is None)
        put = self.outputs.artifacts.put
        record.output = Output(put(encode(values)), fields=put(encode(origin | {"read": list(workflow.state_read)})))

    def _raise(self, record: Record, operation: ops.Raise, view: View) -> None:
        raise FlowError("stopped", as_text(view.for_showing().fill(operation.message.render)))

    def _collect(self, record: Record, operation: ops.Collect, view: View) -> None:
        record.output = Output(joined(operation.outputs, view))
        if operation.failures is not None:
            failures = [
                {"index": index, "error": {"code": error.code, "message": error.message}}
                for index, error in operation.failures
            ]
            record.output.fields = self.outputs.artifacts.put(encode({"failures": failures}))

    def _collect_rounds(self, record: Record, operation: ops.CollectRounds, view: View) -> None:
        last = self.outputs.of(operation.outputs[-1]) or Output(put_value(self.outputs, record.key, None, True))
        record.output = replace(last, fields=joined(operation.outputs, view, b'{"rounds":', b"}"))

    def _forget(self, record: Record, operation: ops.Forget, view: View) -> None:
        position = operation.position
        ids = [node.id for node in position.node.inner_nodes()] if position.node else []
        record.fingerprint = FORGET
        record.control = {
            "path": position.path,
            "prefix": position.scope.prefix,
            "ids": ids,
            "is_final": operation.is_final,
        }


class _StateKey(Keys):
    state_key: Text


def _state_key(template: Template, view: View) -> str:
    filled = view.fill(template.render)
    try:
        return fill_keys(_StateKey, {"state_key": filled}).state_key
    except FlowError as error:
        raise at_line_of(template, error) from None


def _twin(key: str) -> Record:
    """For the same work on masked values."""
    return Record(f"{key}:shown", 0, "succeeded")


def _holds_secret(output: Output) -> bool:
    return any(blob and blob.masked for blob in (output.data, output.body))


_RESHAPING = (ops.Evaluate, ops.Expand, ops.Collect, ops.CollectRounds)
_METHODS: dict[type[ops.Operation], Callable[[Executor, Record, Any, View], Record | None]] = {
    ops.Execute: Executor._execute,
    ops.Inspect: Executor._inspect,
    ops.Choose: Executor._choose,
    ops.Settle: Executor._settle,
    ops.Expand: Executor._expand,
    ops.Evaluate: Executor._evaluate,
    ops.Mask: Executor._mask,
    ops.Recall: Executor._recall,
    ops.Consult: rulings.consult,
    ops.Peek: rulings.peek,
    ops.Overrule: rulings.overrule,
    ops.FindRuling: rulings.find_ruling,
    ops.Forget: Executor._forget,
    ops.Raise: Executor._raise,
    ops.Collect: Executor._collect,
    ops.CollectRounds: Executor._collect_rounds,
}
