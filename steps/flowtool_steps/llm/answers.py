"""How a model is asked for data that fits a JSON Schema."""

from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import NativeOutput, PromptedOutput, StructuredDict, ToolOutput

from flowtool.step import Json, as_text

_MODES: dict[str, Any] = {"native": NativeOutput, "tool": ToolOutput, "prompted": PromptedOutput}


def output_type(schema: Json, mode: str | None) -> Any:
    """With no mode, the one that pydantic-ai knows to suit the model."""
    if schema is None:
        return str
    whole = schema
    if _is_wrapped(schema):
        inner = dict(schema) if isinstance(schema, dict) else {}
        shared = {"$defs": inner.pop("$defs")} if "$defs" in inner else {}
        whole = {"type": "object", "properties": {"value": inner}, "required": ["value"], **shared}
    try:
        kind = StructuredDict(dict(whole), name="answer")
        TypeAdapter(kind).json_schema()
    except Exception:  # a `$ref` that pydantic can't follow, such as a recursive one, fails in several ways
        return _described(schema)
    if _is_closed(whole):
        return _MODES[mode](kind) if mode else kind
    return _MODES[mode](kind, strict=False) if mode in ("native", "tool") else _described(schema)


def _described(schema: Json) -> Any:
    """In words, which no provider rewrites. It is not wrapped, as that would misdirect its `$ref`s."""
    subject = "It has one key, `value`, which" if _is_wrapped(schema) else "It"
    anything = StructuredDict({"type": "object", "additionalProperties": True}, name="answer")
    return PromptedOutput(anything, description=f"{subject} must fit this JSON Schema: {as_text(schema)}")


def _is_closed(schema: Json) -> bool:
    """Whether it spells out every key and type. A provider's strict mode allows no others, and empties a map."""
    if not isinstance(schema, dict):
        return False
    types, keys = schema.get("type", ()), schema.get("properties", {})
    options = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    has_more_keys = schema.get("additionalProperties", not keys) is not False or "patternProperties" in schema
    if "object" in types and (has_more_keys or set(schema.get("required", ())) - keys.keys()):
        return False
    items = [schema.get("items")] if "array" in types else []
    inner = [*options, *items, *keys.values(), *schema.get("$defs", {}).values()]
    return bool(types or options or schema.keys() & {"enum", "const", "$ref"}) and all(map(_is_closed, inner))


def unwrapped(schema: Json, output: Json) -> Json:
    return output.get("value") if schema is not None and _is_wrapped(schema) else output


def _is_wrapped(schema: Json) -> bool:
    """Providers take only an object at the top."""
    return not isinstance(schema, dict) or schema.get("type") != "object"
