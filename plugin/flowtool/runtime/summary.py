"""How a run ended, small enough for a reply."""

from collections.abc import Sequence
from functools import partial

from flowtool.engine.interpreter import Interpreter
from flowtool.engine.run import Receipt
from flowtool.engine.scope import Failure, Outcome, Position
from flowtool.errors import FlowError
from flowtool.runtime.effort import work
from flowtool.runtime.executor import Executor
from flowtool.runtime.outputs import Outputs
from flowtool.values import REPLY_BYTES, Json, as_text, clip, cut, encode, is_shallow

_ENVELOPE_BYTES = 400
_WARNINGS = 5
_CLEANUP_STEPS = 10
_HEAD_BYTES = 1500


async def summarize(outcome: Outcome, interpreter: Interpreter, executor: Executor) -> tuple[str, dict[str, Json]]:
    """The run's status, and the rest of its reply."""
    run, error = interpreter.run, outcome.error
    ending = _warnings_json(run.warnings)
    if outcome.status == "succeeded":
        try:
            result = await work(partial(_result_json, executor.outputs, outcome.output, len(encode(ending))))
            return "succeeded", result | ending
        except FlowError as unreadable:
            last = interpreter.scope.frame.workflow.body.steps.nodes[-1]
            error = executor.failure(Position(last, last.id, interpreter.scope), unreadable)
    if cleanup := {each.path: each.outcome.status for each in run.ended if each.outcome and _cleaned_up(each)}:
        ending["cleanup"] = {clip(path, 100): status for path, status in list(cleanup.items())[:_CLEANUP_STEPS]}
    if error is None:
        return outcome.status, ending
    attempts = next((each.attempts for each in reversed(run.ended) if each.path == error.step), 1)
    return "failed", {"error": error_json(error) | ({"attempts": attempts} if attempts > 1 else {}), **ending}


def _cleaned_up(receipt: Receipt) -> bool:
    """Whether it is a step of an error handler or `finally`, and ran."""
    has_run = receipt.outcome is not None and receipt.outcome.status != "skipped"
    return has_run and not receipt.is_item and not {"on_error", "finally"}.isdisjoint(receipt.node.at)


def error_json(failure: Failure, length: int = 2500) -> dict[str, Json]:
    error = {
        "code": failure.code,
        "message": cut(failure.message, length),
        "file": failure.file,
        "line": failure.line,
    }
    return {key: value for key, value in {"step": failure.step.removesuffix("/"), **error}.items() if value}


def _warnings_json(warnings: Sequence[Failure]) -> dict[str, Json]:
    shown = [error_json(each, 250) for each in warnings[:_WARNINGS]]
    more = {"more_warnings": len(warnings) - _WARNINGS} if len(warnings) > _WARNINGS else {}
    return {"warnings": shown, **more} if shown else {}


def _result_json(outputs: Outputs, key: str | None, taken: int, quick: bool) -> dict[str, Json]:
    """The result itself if it fits in a reply beside `taken` bytes, and else a preview."""
    output = outputs.of(key)
    room = REPLY_BYTES - _ENVELOPE_BYTES - taken
    if output and (blob := output.data or output.body):
        is_text = not output.is_structured
        if blob.size > (2 * room if is_text else outputs.limits.read_bytes):
            with outputs.artifacts.open(blob.masked or blob) as file:
                head = file.read(_HEAD_BYTES).decode(output.encoding, errors="replace")
            return {"result_preview": _preview(blob.size, "text" if is_text else "too large to read", head)}
    value = outputs.value(key, masked=True, quick=quick)
    return {"result": value} if len(encode(value)) <= room and is_shallow(value) else {"result_preview": preview(value)}


def preview(value: Json) -> dict[str, Json]:
    content = encode(value)
    head = value[:_HEAD_BYTES] if isinstance(value, str) else content[:_HEAD_BYTES].decode(errors="ignore")
    return _preview(len(content), cut(shape(value), 1000), head)


def _preview(size: int, described: str, head: str) -> dict[str, Json]:
    return {"bytes": size, "shape": described, "head": cut(head + "…", _HEAD_BYTES // 3)}


def shape(value: Json, depth: int = 0) -> str:
    if isinstance(value, list):
        return f"list({len(value)})" + (f" of {shape(value[0], depth + 1)}" if value and depth < 3 else "")
    if isinstance(value, dict):
        if depth >= 3 or len(value) > 30:
            inner = f" of {shape(next(iter(value.values())), depth + 1)}" if depth < 3 else ""
            return f"map({len(value)}){inner}"
        return "{" + ", ".join(f"{clip(key, 40)}: {shape(each, depth + 1)}" for key, each in value.items()) + "}"
    if value is None or isinstance(value, bool):
        return as_text(value) if value is None else "boolean"
    return "text" if isinstance(value, str) else "number"
