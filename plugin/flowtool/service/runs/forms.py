"""An answer's schema as a flat form, which is all that a host's dialog, a prompt or a page can show."""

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
        schema = _as_map(schema)
        self.is_whole = not (schema.get("type") == "object" and schema.get("properties"))
        """Whether one field stands for all of the answer."""
        self.required: list[str] = [_WHOLE] if self.is_whole else schema.get("required", [])
        self.schemas = {
            name: _as_map(each) if name in self.required else _without_null(_as_map(each))
            for name, each in ({_WHOLE: schema} if self.is_whole else schema["properties"]).items()
        }
        self.fields = {name: _field(each) for name, each in self.schemas.items()}

    def json_schema(self) -> dict[str, Json]:
        return {"type": "object", "properties": self.fields, "required": self.required}

    def answer(self, filled: Mapping[str, Json]) -> Json:
        """From the values of `fields`, where JSON comes as text."""
        given = {name: value for name, value in filled.items() if value not in (None, "") or name in self.required}
        typed_as_json = {name for name in given if plain_type(self.schemas.get(name, {})) is None}
        return self.completed(given | {name: from_text(given[name]) for name in typed_as_json})

    def completed(self, values: dict[str, Json]) -> Json:
        """The answer, with the default of each field that has no value."""
        defaults = {name: each["default"] for name, each in self.schemas.items() if "default" in each}
        return (defaults | values).get(_WHOLE) if self.is_whole else defaults | values


def plain_type(schema: dict[str, Json]) -> str | None:
    """None for what must be typed as JSON."""
    if isinstance(kind := schema.get("type"), str):
        return kind if kind in _SHOWN else None
    return "string" if schema.get("enum") and all(isinstance(each, str) for each in schema["enum"]) else None


def from_text(value: Json) -> Json:
    """What does not parse stays text, for the schema to take or to refuse by name."""
    with suppress(ValueError, TypeError, RecursionError):
        return decode(value)
    return value


def _as_map(schema: Json) -> dict[str, Json]:
    return schema if isinstance(schema, dict) else {}


def _without_null(schema: dict[str, Json]) -> dict[str, Json]:
    """A field that may be left empty needs no other way to say nothing."""
    schema = {key: value for key, value in schema.items() if (key, value) != ("default", None)}
    if len(forms := [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]) == 1:
        schema = _as_map(forms[0]) | schema
    if isinstance(kinds := schema.get("type"), list) and len(others := set(kinds) - {"null"}) == 1:
        schema["type"] = others.pop()
    if "enum" in schema:
        schema["enum"] = [each for each in schema["enum"] if each is not None]
    return schema


def _field(schema: dict[str, Json]) -> dict[str, Json]:
    if (kind := plain_type(schema)) is None:
        return {"type": "string", "description": f"{schema.get('description', '')} (JSON)".strip()}
    return {"type": kind} | {
        key: schema[key] for key in ("title", "description", "default", *_SHOWN[kind]) if key in schema
    }
