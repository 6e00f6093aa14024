"""Holds a run's ending against what its case expects."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from flowtool.errors import FlowError
from flowtool.language.cel import compile_expression
from flowtool.language.template import Template
from flowtool.language.text.issues import dotted
from flowtool.runtime.execution.inspection import holds
from flowtool.runtime.execution.view import View
from flowtool.service.replies import Reply
from flowtool.service.testing.cases import Case
from flowtool.service.testing.syntax import ExpectedError
from flowtool.service.testing.targets import find_target
from flowtool.values import Json, Location, as_text, clip, encode

_DIFFERENCES_SHOWN = 10
_VALUE_LENGTH = 500
_ABSENT = object()


def failures(case: Case, ending: View) -> list[Reply]:
    expect = case.expect
    status = expect.status or ("failed" if expect.error else "succeeded")
    if ending["status"] != status:  # all else would fail for the same reason
        return [_mismatch(case, ("status",), status, ending["status"])]
    found = list(_error_failures(case, expect.error, ending["error"])) if expect.error else []
    if expect.has_result:
        differences = _differences(expect.result, ending["result"], ("result",))
        found += [_mismatch(case, *each) for each in islice(differences, _DIFFERENCES_SHOWN)]
    for check, at in case.checks:
        if problem := _check_problem(check, ending):
            found.append({"code": "check_failed", "line": case.reading.line(at), "message": problem})
    return found


def _error_failures(case: Case, expected: ExpectedError, error: Reply) -> Iterator[Reply]:
    if expected.code not in (None, error["code"]):
        yield _mismatch(case, ("error", "code"), expected.code, error["code"])
    step = None if expected.step is None else find_target(case.workflow, expected.step)
    if step and not step.paths.fullmatch(error.get("step", "")):
        yield _mismatch(case, ("error", "step"), expected.step, error.get("step"))
    if expected.message is not None and expected.message not in error["message"]:
        yield _mismatch(case, ("error", "message"), expected.message, error["message"])


def _differences(expected: Json, actual: Json, at: Location) -> Iterator[tuple[Location, Json, Json]]:
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key in expected | actual:
            yield from _differences(expected.get(key, _ABSENT), actual.get(key, _ABSENT), (*at, key))
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from _differences(pair[0], pair[1], (*at, index))
    elif expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
        yield at, expected, actual


def _mismatch(case: Case, at: Location, expected: Json, actual: Json) -> Reply:
    message = f"{dotted(at)}: expected {_shown(expected)}, got {_shown(actual)}"
    values = {name: value for name, value in (("expected", expected), ("actual", actual)) if value is not _ABSENT}
    return {"code": "mismatch", "line": case.line("expect", *at), "message": message, "path": dotted(at), **values}


def _check_problem(check: Template, ending: View) -> str | None:
    try:
        if holds(check, ending):
            return None
    except FlowError as error:
        return error.message
    return "\n".join([f"`{as_text(check.written).strip()}` does not hold", *_values_read(check, ending)])


def _values_read(check: Template, ending: View) -> Iterator[str]:
    for name, *members in check.references:
        source = name + "".join(f".{each}" if each.isidentifier() else f"[{each!r}]" for each in members)
        with suppress(FlowError):
            yield f"{source} is {_shown(ending.fill(compile_expression(source).evaluate))}"


def _shown(value: Json) -> str:
    return "nothing" if value is _ABSENT else clip(encode(value).decode(), _VALUE_LENGTH)
