"""Turns pydantic's errors into messages about the keys as they were written."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from flowtool.errors import FlowError
from flowtool.language.text.issues import choices, dotted
from flowtool.language.text.repairs import Patch
from flowtool.language.text.source import Reading
from flowtool.step import has_expression
from flowtool.step.keys import NULL_FOR_TEXT
from flowtool.values import Json, Location, clip, encode

M = TypeVar("M", bound=BaseModel)
_Error = tuple[Location, Mapping[str, Any]]

_WANTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "byte": "a size such as 64MiB or 1GB",
    "list": "a list",
    "dict": "a map",
    "model": "a map",
}


@dataclass(frozen=True)
class _Mistake:
    code: str
    at: Location
    message: str
    wanted: str | None = None
    """Set where the value is of the wrong kind altogether."""
    value: Json = None


def check_keys(
    model: type[M],
    written: Json,
    at: Location,
    reading: Reading,
    *,
    expressions: bool = False,
    also_known: Collection[str] = (),
) -> M | None:
    """Report what doesn't fit. With `expressions`, a value that holds one is taken on trust."""
    try:
        return model.model_validate(written)
    except ValidationError as error:
        for mistake in _mistakes(_errors(error), written, (), expressions):
            if mistake.message == NULL_FOR_TEXT:  # that advice is for an expression's result
                mistake = replace(mistake, message="is empty: give it a value, or write '' for empty text")
            if expressions:  # a workflow, not a config
                message, repair = _advised(mistake, model, at, reading, also_known)
            else:
                message, repair = _explain(mistake, model, at), None
            reading.report(mistake.code, message, (*at, *mistake.at), repair=repair)
        return None


def _advised(
    mistake: _Mistake, model: type[BaseModel], base: Location, reading: Reading, also_known: Collection[str]
) -> tuple[str, Patch | None]:
    from flowtool.language.check import keys

    at, message = (*base, *mistake.at), _statement(mistake, base)
    if mistake.code == "unknown_key":
        inner = mistake.at[:-1]
        known = keys_at(model, inner) if inner else [*keys_at(model, ()), *also_known]
        advice = keys.on_key(reading.document.value_at(at[:-1]), at, known, None if inner else model)
    elif mistake.code == "missing_key" and mistake.at == ("type",):
        advice = keys.on_missing_type(reading.document.value_at(base), base)
    else:
        advice = keys.on_value(mistake.value, mistake.wanted or "", at)
    return f"{message}. {advice.text}" if advice.text else message, advice.repair


def fill_keys(model: type[M], values: Json, bind: Callable[[Json], Json] | None = None) -> M:
    """Validate keys whose expressions have been filled in."""
    try:
        return model.model_validate(values, context=bind)
    except ValidationError as error:
        mistakes = list(_mistakes(_errors(error), values, (), expressions=False))
        raise FlowError("bad_value", "; ".join(_explain(each, model) for each in mistakes[:5])) from None


def _errors(error: ValidationError) -> list[_Error]:
    return [(detail["loc"], detail) for detail in error.errors(include_url=False)]


def _mistakes(errors: Sequence[_Error], value: Json, at: Location, expressions: bool) -> Iterator[_Mistake]:
    if expressions and isinstance(value, str) and has_expression(value):
        return
    inside: dict[str | int, list[_Error]] = defaultdict(list)
    for location, detail in errors:
        if not location:
            yield _bad_value(detail, value, at)
        elif len(location) == 1 and detail["type"] == "missing":
            yield _Mistake("missing_key", (*at, *location), "is required")
        elif len(location) == 1 and detail["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            yield _Mistake("unknown_key", (*at, *location), "is not a known key")
        else:
            inside[location[0]].append((location[1:], detail))
    # A part of an error's location that is not in the value names one alternative of a union.
    alternatives = []
    for part, group in inside.items():
        if (isinstance(value, dict) and part in value) or (isinstance(value, list) and isinstance(part, int)):
            yield from _mistakes(group, value[part], (*at, part), expressions)  # type: ignore[index]
        else:
            alternatives.append(list(_mistakes(group, value, at, expressions)))
    if alternatives and all(alternatives):
        near = [each for each in alternatives if each[0].at != at or not each[0].wanted]
        wanted = " or ".join(dict.fromkeys(each[0].wanted or "" for each in alternatives))
        yield from near[0] if near else [_wrong_kind(wanted, value, at)]


def _bad_value(detail: Mapping[str, Any], value: Json, at: Location) -> _Mistake:
    if detail["type"] == "literal_error":
        return _wrong_kind(detail["ctx"]["expected"].replace("'", "`"), value, at)
    if wanted := _WANTED.get(detail["type"].partition("_")[0]):
        return _wrong_kind(wanted, value, at)
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return _Mistake("bad_value", at, message)


def _wrong_kind(wanted: str, value: Json, at: Location) -> _Mistake:
    shown = clip(encode(value, enc_hook=str).decode(), 60)
    return _Mistake("bad_value", at, f"must be {wanted}, not {shown}", wanted, value)


def _statement(mistake: _Mistake, base: Location) -> str:
    name = dotted(mistake.at or base[-1:])
    return f"`{name}` {mistake.message}" if name else f"the value {mistake.message}"


def _explain(mistake: _Mistake, model: type[BaseModel], base: Location = ()) -> str:
    message = _statement(mistake, base)
    if mistake.code != "unknown_key":
        return message
    return f"{message}. {choices(str(mistake.at[-1]), keys_at(model, mistake.at[:-1]))}"


def keys_at(annotation: Any, at: Location) -> list[str]:
    """The keys that the model allows in the map at `at`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
        if not at:
            return list(fields)
        return keys_at(fields[str(at[0])].annotation, at[1:]) if at[0] in fields else []
    inner = at[1:] if getattr(annotation, "__origin__", None) in (list, dict) else at
    return [key for argument in get_args(annotation) for key in keys_at(argument, inner)]
