"""The types that a step's keys are declared with."""

import re
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationInfo, WithJsonSchema

from flowtool.values import Json, as_text

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d) ?", re.IGNORECASE)
_OPENING = re.compile(r"(?<!\$)\$\{\{")
_LONGEST = 100 * 365 * 86400

NULL_FOR_TEXT = "is null where text is wanted; default(x, '') gives a fallback"


class Keys(BaseModel):
    """A map with known keys. A key's docstring is its description in the reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def has_expression(value: Json) -> bool:
    """Whether a value, as written in the file, holds a `${{ }}` at any depth."""
    if isinstance(value, str):
        return _OPENING.search(value) is not None
    if isinstance(value, dict):
        return any(map(has_expression, value.values()))
    return isinstance(value, list) and any(map(has_expression, value))


def _text(value: Json) -> str:
    if value is None:
        raise ValueError(NULL_FOR_TEXT)
    return as_text(value)


def seconds(value: Json) -> float:
    text = as_text(value).strip()
    if re.fullmatch(r"\d+(\.\d+)?(e-\d+)?", text):
        total = float(text)
    elif text and not _AMOUNT.sub("", text):
        total = sum(float(amount) * _SECONDS[unit.lower()] for amount, unit in _AMOUNT.findall(text))
    else:
        raise ValueError("must be a duration such as 500ms, 30s, 5m, 1h30m or 2d, or a number of seconds")
    if total > _LONGEST:
        raise ValueError("must be at most 100 years")
    return total


def _bind(value: Json, info: ValidationInfo) -> Json:
    """The runtime passes, as pydantic's context, the function that ties an expression to the step's scope."""
    return info.context(value) if info.context else value


Text: TypeAlias = Annotated[str, BeforeValidator(_text)]
"""Text as it is, null an error, and anything else as JSON."""

Duration: TypeAlias = Annotated[float, BeforeValidator(seconds), WithJsonSchema({"type": ["string", "number"]})]
"""Seconds, written as `90` or `1m30s`."""

Expression: TypeAlias = Annotated[Callable[..., Awaitable[Json]], PlainValidator(_bind), WithJsonSchema({})]
"""A key that the step evaluates itself, as `await self.items(page=page)`. List it in `late_keys`."""
