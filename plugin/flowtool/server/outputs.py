"""A workflow tool's output schema. Clients hold every reply to it, whatever state the run is in."""

from collections.abc import Iterator
from itertools import count

from flowtool.language.schemas import Schema
from flowtool.runtime.secrecy.masking import MASK
from flowtool.service.replies import RUN_STATUSES, Reply
from flowtool.values import Json, encode

_LABELS = ("title", "description")
_PLAIN_KEYS = (*_LABELS, "type", "enum", "const", "required")
_DEEPEST = 12
_MOST_PARTS = 500
_ANY = {"anyOf": [{"type": name} for name in ("object", "array", "string", "number", "boolean", "null")]}


def reply_schema(result: Json) -> dict[str, Json]:
    """Nothing is required: a refusal has no run, and only a run that has succeeded has a result.

    The other fields are the same for every tool, and are left to explain themselves.
    """
    properties = {
        "run": {"type": "string"},
        "status": {"type": "string", "enum": RUN_STATUSES},
        "result": _portable(result, result, (), count()),
    }
    return {"type": "object", "properties": properties}


def conforming(reply: Reply, result_schema: Json) -> Reply:
    """A result fitted its schema before its secrets were masked. If it no longer does, it goes as a preview."""
    if MASK.encode() not in encode(reply.get("result")) or not Schema(reply_schema(result_schema)).misfits(reply, ""):
        return reply
    from flowtool.runtime.outputs.previews import preview

    rest = {key: value for key, value in reply.items() if key != "result"}
    advice = "With its secrets masked, the result does not fit its schema. Take it with workflow_read."
    return rest | {"result_preview": preview(reply["result"]), "next": advice}


def _portable(schema: Json, root: Json, above: tuple[int, ...], parts: Iterator[int]) -> dict[str, Json]:
    """The shape alone, which admits all that the schema does.

    Some clients compile every tool's schema as they list it, and drop the whole server over one pattern, format or
    reference that their dialect lacks.
    """
    if not isinstance(schema, dict) or id(schema) in above or len(above) > _DEEPEST or next(parts) > _MOST_PARTS:
        return _ANY

    def inner(part: Json) -> dict[str, Json]:
        return _portable(part, root, (*above, id(schema)), parts)

    kept = {key: schema[key] for key in _PLAIN_KEYS if key in schema and schema[key] != []}
    if "properties" in schema:
        kept["properties"] = {name: inner(each) for name, each in schema["properties"].items()}
    if isinstance(schema.get("additionalProperties"), dict) and "patternProperties" not in schema:
        kept["additionalProperties"] = inner(schema["additionalProperties"])
    if isinstance(schema.get("items"), dict) and "prefixItems" not in schema:
        kept["items"] = inner(schema["items"])
    if isinstance(kept.get("type"), list):
        kept["anyOf"] = [{"type": name} for name in kept.pop("type")]
    elif options := schema.get("anyOf") or schema.get("oneOf"):
        kept["anyOf"] = list(map(inner, options))
    if kept.keys() - _LABELS:
        return kept
    return inner(_referred(schema.get("$ref"), root)) | kept


def _referred(reference: str | None, root: Json) -> Json:
    section, _, name = (reference or "").removeprefix("#/").partition("/")
    return root.get(section, {}).get(name) if section in ("$defs", "definitions") else None
