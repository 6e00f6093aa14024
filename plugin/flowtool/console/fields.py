"""A schema as the fields of a page's form, and what was typed there as values."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from flowtool.service.forms import Form
from flowtool.values import Json, as_text, decode, encode

_BOUNDS = {"minimum": "at least {}", "maximum": "at most {}", "maxLength": "at most {} characters"}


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
    def __init__(self, schema: Json) -> None:
        schema = schema if isinstance(schema, dict) else {}
        self._form = Form(schema)
        self._is_empty = schema.get("properties") == {} and schema.get("additionalProperties") is False
        self._is_whole = not (schema.get("type") == "object" and schema.get("properties"))
        self._schemas = {"answer": schema} if self._is_whole else schema["properties"]

    def shown(self, values: Mapping[str, Json] | None = None) -> list[Field]:
        return [self._field(name, (values or {}).get(name)) for name in self._names()]

    def read(self, typed: Mapping[str, str]) -> Json:
        """What does not parse stays text, for the schema to refuse by name."""
        filled: dict[str, Json] = {}
        for name in self._names():
            text, kind = typed.get(name, ""), self._kind(name)
            if text or (kind == "string" and name in typed):
                filled[name] = text
            if text and kind in ("integer", "number", "boolean"):
                with suppress(ValueError):
                    filled[name] = decode(text)
        return {} if self._is_empty else self._form.answer(filled)

    def _names(self) -> list[str]:
        return [] if self._is_empty else list(self._form.fields)

    def _schema(self, name: str) -> dict[str, Json]:
        return schema if isinstance(schema := self._schemas.get(name), dict) else {}

    def _kind(self, name: str) -> str:
        field = self._form.fields[name]
        return str(field["type"]) if field["type"] == self._schema(name).get("type") or "enum" in field else "json"

    def _field(self, name: str, value: Json) -> Field:
        schema, kind = self._schema(name), self._kind(name)

        def spelt(value: Json) -> str:
            return "" if value is None else encode(value).decode() if kind == "json" else as_text(value)

        notes = [wording.format(schema[key]) for key, wording in _BOUNDS.items() if key in schema]
        if kind == "json":
            notes.insert(0, {"array": "a list, as JSON", "object": "a map, as JSON"}.get(str(schema.get("type")), ""))
            notes[0] = notes[0] or "text, or any JSON"
        description, note = str(schema.get("description", "")).strip(), ", ".join(notes)
        return Field(
            name,
            kind,
            str(schema.get("title") or name),
            f"{description} ({note})" if description and note else description or note[:1].upper() + note[1:],
            name in self._form.required and (bool(schema) or not self._is_whole),
            ["true", "false"] if kind == "boolean" else list(map(spelt, schema.get("enum", ()))),
            spelt(schema.get("default")),
            spelt(value),
        )
