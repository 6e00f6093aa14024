"""An answer's schema as a flat form, which is all that a host's dialog or a prompt can show."""

from collections.abc import Mapping
from contextlib import suppress

from flowtool.values import Json, decode

_SHOWN = {
    "string": ("enum", "minLength", "maxLength"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "boolean": (),
}
_WHOLE = "answer"


class Form:
    def __init__(self, schema: Json) -> None:
        schema = schema if isinstance(schema, dict) else {}
        self._is_whole = not (schema.get("type") == "object" and schema.get("properties"))
        self._schemas: dict[str, Json] = {_WHOLE: schema} if self._is_whole else schema["properties"]
        self.required: list[str] = [_WHOLE] if self._is_whole else schema.get("required", [])
        self.fields = {name: _field(each) for name, each in self._schemas.items()}

    def json_schema(self) -> dict[str, Json]:
        return {"type": "object", "properties": self.fields, "required": self.required}

    def answer(self, filled: Mapping[str, Json]) -> Json:
        values = {
            name: value if _is_plain(self._schemas.get(name)) else _from_text(value)
            for name, value in filled.items()
            if value not in (None, "") or name in self.required
        }
        return values.get(_WHOLE) if self._is_whole else values


def _is_plain(schema: Json) -> bool:
    return isinstance(schema, dict) and _type(schema) in _SHOWN


def _type(schema: dict[str, Json]) -> str | None:
    if isinstance(schema.get("type"), str):
        return str(schema["type"])
    return "string" if schema.get("enum") and all(isinstance(each, str) for each in schema["enum"]) else None


def _field(schema: Json) -> dict[str, Json]:
    schema = schema if isinstance(schema, dict) else {}
    kind = _type(schema)
    if kind is None or kind not in _SHOWN:
        return {"type": "string", "description": f"{schema.get('description', '')} (JSON)".strip()}
    return {"type": kind} | {
        key: schema[key] for key in ("title", "description", "default", *_SHOWN[kind]) if key in schema
    }


def _from_text(value: Json) -> Json:
    with suppress(ValueError, TypeError):
        return decode(value)
    return value
