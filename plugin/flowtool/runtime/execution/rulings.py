"""The operations by which a judge or a person rules on an output or a budget."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from flowtool.engine import operations as ops
from flowtool.engine.scope import Ref
from flowtool.runtime.execution.memo import name_of
from flowtool.runtime.execution.view import View
from flowtool.runtime.outputs.writer import put_value
from flowtool.runtime.records import Asked, Output, Record
from flowtool.values import Json, clip

if TYPE_CHECKING:
    from flowtool.runtime.execution.executor import Executor


def consult(executor: "Executor", record: Record, operation: ops.Consult, view: View) -> None:
    shown = executor.outputs.value(operation.details, True, view.quick)
    details = None if shown is None else put_value(executor.outputs, record.key, shown, view.quick)
    record.status = "waiting"
    record.asked = Asked(operation.kind, operation.message, operation.schema, person=True, details=details)


def peek(executor: "Executor", record: Record, operation: ops.Peek, view: View) -> None:
    record.control = _small(executor.outputs.value(operation.output, True, view.quick))


def overrule(executor: "Executor", record: Record, operation: ops.Overrule, view: View) -> None:
    if source := executor.outputs.records.get(operation.output or ""):
        record.output, record.fingerprint, record.notes = source.output, source.fingerprint, source.notes
        record.undoes_since, record.acted = source.undoes_since, source.acted
    if not (source and source.fingerprint and name_of(source.key) == operation.position.path):
        record.fingerprint = _fingerprint_of_output(executor, operation, view)
    if operation.answer:
        record.personal = True
        record.answered_by = executor.outputs.records[operation.answer].answered_by
        answer = executor.outputs.value(operation.answer, False, view.quick)
        if "output" in answer and operation.error is None:
            data = put_value(executor.outputs, record.key, answer["output"], view.quick)
            record.output = Output(data, fields=record.output.fields if record.output else None)
    if operation.error:
        record.status, record.error = "failed", operation.error
    else:
        record.ruling = operation.ruling


def find_ruling(executor: "Executor", record: Record, operation: ops.FindRuling, view: View) -> Record | None:
    earlier = executor.memo.take(operation.position.path, _fingerprint_of_output(executor, operation, view))
    if earlier is None or not executor.outputs.is_intact(earlier):
        return None
    return replace(earlier, key=record.key)


def _fingerprint_of_output(executor: "Executor", operation: ops.Overrule | ops.FindRuling, view: View) -> str:
    """For a ruling on a step that has no record of its own to keep."""
    position = operation.position
    assert position.node
    scope = position.scope.inner(position.path, {":output": Ref(operation.output) if operation.output else None})
    return executor.fingerprints.of(position.node.digest, [], View(executor.facts, scope, view.quick))


def _small(value: Json, depth: int = 2) -> Json:
    if isinstance(value, dict):
        return {key: _small(each, depth - 1) for key, each in value.items() if key != "output"} if depth else None
    if isinstance(value, list):
        return [_small(each, depth - 1) for each in value[:2000]] if depth else None
    return clip(value, 2000) if isinstance(value, str) else value
