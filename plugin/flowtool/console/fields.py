"""A schema as the fields of a page's form, and what was typed there as values."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from flowtool.service.browsing.story import Given
from flowtool.service.runs.forms import Form, from_text, plain_type
from flowtool.values import Json, as_text, encode

_BOUNDS = {"minimum": "at least {}", "maximum": "at most {}", "maxLength": "at most {} characters"}
_JSON_NOTES = {"array": "a list, as JSON", "object": "a map, as JSON"}


class Field(NamedTuple):
    name: str
    kind: str
    """`string`, `integer`, `number`, `boolean` or `json`."""
    label: str
    hint: str
    required: bool
    options: list[str]
    default: str
    """Shown in an empty field, which then counts as left out."""
    value: str


class Fields:
    def __init__(self, schema: Json, redact: Callable[[str], str], earlier: Given | None) -> None:
        """`earlier` fills the fields in."""
        self._form, self._redact = Form(schema), redact
        self._takes_nothing = (
            isinstance(schema, dict) and schema.get("properties") == {} and schema.get("additionalProperties") is False
        )
        self._schemas = {} if self._takes_nothing else self._form.schemas
        required = {name: each for name, each in self._schemas.items() if name in self._form.required}
        defaults = {name: each["default"] for name, each in required.items() if "default" in each}
        self._filled = earlier or Given(defaults, defaults)

    def shown(self) -> list[Field]:
        return list(map(self._field, self._schemas))

    def read(self, typed: Mapping[str, str]) -> dict[str, Json]:
        """Less the fields that were left empty. One that was left as it was shown gives its exact value, mask or no."""
        values = {}
        for name in filter(typed.__contains__, self._schemas):
            text, is_text = typed[name], self._kind(name) == "string"
            chosen = [each for each in self._schemas[name].get("enum", ()) if self._spelt(name, each) == text]
            if name in self._filled.exact and text == self._spelt(name, self._filled.masked.get(name)):
                values[name] = self._filled.exact[name]
            elif text or (is_text and name in self._form.required):
                values[name] = chosen[0] if len(chosen) == 1 else text if is_text else from_text(text)
        return values

    def answer(self, typed: Mapping[str, str]) -> Json:
        return {} if self._takes_nothing else self._form.completed(self.read(typed))

    def _kind(self, name: str) -> str:
        return plain_type(self._schemas[name]) or "json"

    def _spelt(self, name: str, value: Json) -> str:
        """As a browser sends it back."""
        text = "" if value is None else encode(value).decode() if self._kind(name) == "json" else as_text(value)
        return re.sub(r"\r\n?", "\n", self._redact(text))

    def _field(self, name: str) -> Field:
        schema, kind = self._schemas[name], self._kind(name)
        options = [True, False] if kind == "boolean" else schema.get("enum", ())
        return Field(
            name,
            kind,
            label=str(schema.get("title") or name),
            hint=_hint(schema, is_json=kind == "json" and not options),
            required=name in self._form.required and (bool(schema) or not self._form.is_whole),
            options=[self._spelt(name, each) for each in options],
            default=self._spelt(name, schema.get("default")),
            value=self._spelt(name, self._filled.masked.get(name)),
        )


def _hint(schema: dict[str, Json], *, is_json: bool) -> str:
    notes = [_JSON_NOTES.get(str(schema.get("type")), "text, or any JSON")] if is_json else []
    notes += [wording.format(schema[key]) for key, wording in _BOUNDS.items() if key in schema]
    description, note = str(schema.get("description", "")).strip(), ", ".join(notes)
    return f"{description} ({note})" if description and note else description or note[:1].upper() + note[1:]
