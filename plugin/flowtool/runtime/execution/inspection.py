"""The tests that an output must pass: `parse`, `output_schema`, `retry.until` and `verify`."""

from flowtool.engine.scope import Outcome, Position
from flowtool.errors import FlowError
from flowtool.language.schemas import Schema
from flowtool.language.template import Template
from flowtool.runtime.effort import QUICK_BYTES, TooHeavy
from flowtool.runtime.execution.view import View
from flowtool.runtime.records import Output
from flowtool.values import as_text, clip, encode


def holds(condition: Template, view: View) -> bool:
    value = view.fill(condition.render)
    if not isinstance(value, bool):
        shown = clip(encode(value).decode(), 80)
        problem = f"`{as_text(condition.written).strip()}` must be true or false, but is {shown}"
        raise at_line_of(condition, FlowError("not_a_condition", problem))
    return value


def inspect(
    key: str, output: Output, position: Position, parses: bool, schema: Schema | None, checks: bool, view: View
) -> None:
    outputs, node = view.facts.outputs, position.node
    if schema and not output.is_structured:
        output.format = "json"
    if schema or (parses and output.size <= outputs.limits.read_bytes):
        if view.quick and output.size > QUICK_BYTES:
            raise TooHeavy
        data = outputs.data(key, output, False, view.quick)
        if schema and (misfits := schema.misfits(data, "data" if node else "result")):
            raise FlowError("schema_mismatch", f"the output does not fit output_schema: {'; '.join(misfits)}")
    if node is None or not checks:
        return
    view.own = node.id, Outcome("succeeded", key)
    if node.retry_until and not holds(node.retry_until, view):
        raise _unmet("until_not_met", node.retry_until, key, view)
    if node.check and not holds(node.check, view):
        raise _unmet("verify_failed", node.check, key, view)


def _unmet(code: str, condition: Template, key: str, view: View) -> FlowError:
    outputs = view.facts.outputs
    message = f"`{as_text(condition.written).strip()}` does not hold"
    if (output := outputs.of(key)) and output.size <= QUICK_BYTES:
        message += f". The output: {clip(outputs.text(key, output, True, False) or '(none)', 200)}"
    return at_line_of(condition, FlowError(code, message))


def at_line_of(template: Template, error: FlowError) -> FlowError:
    error.line = template.sites[0].line if template.sites else None
    return error
