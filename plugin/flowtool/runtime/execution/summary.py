"""How a run ended, small enough for a reply."""

from collections.abc import Sequence
from functools import partial

from flowtool.engine.interpreter import Interpreter
from flowtool.engine.run import Receipt
from flowtool.engine.scope import Failure, Outcome, Position
from flowtool.errors import FlowError
from flowtool.runtime.effort import work
from flowtool.runtime.execution.executor import Executor
from flowtool.runtime.outputs.previews import result_json
from flowtool.step import Usage
from flowtool.values import REPLY_BYTES, Json, clip, cut, decode, encode

_ENVELOPE_BYTES = 400
_WARNINGS = 5
_CLEANUP_STEPS = 10


async def summarize(outcome: Outcome, interpreter: Interpreter, executor: Executor) -> tuple[str, dict[str, Json]]:
    """The run's status, and the rest of its reply."""
    if outcome.status != "succeeded":
        return outcome.status, failed_ending(outcome.error, interpreter)
    ending = _any_ending(interpreter)
    room = REPLY_BYTES - _ENVELOPE_BYTES - len(encode(ending))
    try:
        return "succeeded", await work(partial(result_json, executor.outputs, outcome.output, room)) | ending
    except FlowError as unreadable:
        last = interpreter.scope.frame.workflow.body.steps.nodes[-1]
        error = executor.failure(Position(last, last.id, interpreter.scope), unreadable)
        return "failed", failed_ending(error, interpreter)


def failed_ending(error: Failure | None, interpreter: Interpreter) -> dict[str, Json]:
    """With no error, it was cancelled."""
    ended, ending = interpreter.run.ended, _any_ending(interpreter)
    if cleanup := {each.path: each.outcome.status for each in ended if each.outcome and _cleaned_up(each)}:
        ending["cleanup"] = {clip(path, 100): status for path, status in list(cleanup.items())[:_CLEANUP_STEPS]}
    if error is None:
        return ending
    attempts = next((each.attempts for each in reversed(ended) if each.path == error.step), 1)
    return {"error": error_json(error) | ({"attempts": attempts} if attempts > 1 else {}), **ending}


def unkept_ending(error: FlowError, interpreter: Interpreter, executor: Executor) -> dict[str, Json]:
    """Of a run whose state could not be kept. Raises the error again unless it is the run's own."""
    if error.code not in ("state_conflict", "too_large"):
        raise error
    return failed_ending(executor.failure(Position(None, "", interpreter.scope), error), interpreter)


def can_retry(status: str, ending: bytes | None) -> bool:
    return status in ("failed", "cancelled") and "cleanup" not in decode(ending or b"{}")


def _any_ending(interpreter: Interpreter) -> dict[str, Json]:
    run = interpreter.run
    return _warnings_json(run.warnings) | ({"usage": usage_json(run.usage)} if run.usage.turns else {})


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


def usage_json(usage: Usage) -> dict[str, Json]:
    """A cost of null is unknown."""
    counts = {name: getattr(usage, name) for name in ("tokens", "input_tokens", "output_tokens", "turns", "tool_calls")}
    return counts | {"cost": usage.cost and round(usage.cost, 6), "models": list(usage.models[:5])}
