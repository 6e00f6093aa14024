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
        described = f"It must fit this JSON Schema: {as_text(whole)}"
        return PromptedOutput(StructuredDict({"type": "object"}, name="answer"), description=described)
    return _MODES[mode](kind) if mode else kind


def unwrapped(schema: Json, output: Json) -> Json:
    return output.get("value") if schema is not None and _is_wrapped(schema) else output


def _is_wrapped(schema: Json) -> bool:
    """Providers take only an object at the top."""
    return not isinstance(schema, dict) or schema.get("type") != "object"
