"""Step types and keys in plain words."""

from collections.abc import Mapping
from functools import cache

import msgspec

from flowtool.errors import FlowError
from flowtool.language import syntax
from flowtool.language.registry import step_type
from flowtool.service.reference.schemas import ROLE, alternatives, type_schemas, written_schema
from flowtool.values import Json, as_text

_WORDS = {"string": "text", "integer": "whole number", "object": "map", "array": "list"}
_PLURALS = {"step": "steps", "map": "maps", "number": "numbers", "whole number": "whole numbers", "list": "lists"}
_NO_DEFAULT: tuple[Json, ...] = (None, "", [], {})
_LOOP_FIELDS = {"rounds": {"type": "array", "description": "The output of each round."}}


class Key(msgspec.Struct, omit_defaults=True):
    name: str
    type: str
    required: bool = False
    default: Json = None
    description: str = ""
    keys: list["Key"] = []
    """Of its map, or of each map in its list."""


class StepType(msgspec.Struct, omit_defaults=True):
    name: str
    description: str
    keys: list[Key] = []
    adds: list[Key] = []
    """Its own fields under `steps.ID`."""
    secrets_in: list[str] = []
    broken: str = ""
    """Why it can't be used."""


@cache
def step_types() -> list[StepType]:
    return [_step_type(name, schema) for name, schema in type_schemas().items()]


@cache
def file_keys() -> list[Key]:
    return sorted(_keys(written_schema(syntax.File)), key=lambda key: not key.required)


@cache
def step_keys() -> list[Key]:
    return sorted(_keys(written_schema(syntax.Common)), key=lambda key: not key.required)


def flattened(keys: list[Key], prefix: str = "") -> list[tuple[str, Key]]:
    """Nested keys too, each with its dotted path."""
    return [each for key in keys for each in [(prefix + key.name, key), *flattened(key.keys, f"{prefix}{key.name}.")]]


def _step_type(name: str, schema: dict[str, Json] | FlowError) -> StepType:
    if isinstance(schema, FlowError):
        return StepType(name, "Installed, but broken.", broken=schema.message)
    kind = step_type(name)
    outputs: Mapping[str, Json] = _LOOP_FIELDS if kind is syntax.Loop else getattr(kind, "outputs", {})
    return StepType(
        name,
        " ".join(schema.get("description", "").split()),
        sorted(_keys(schema), key=lambda key: not key.required),
        _keys({"properties": outputs}),
        list(getattr(kind, "secret_keys", ())),
    )


def _keys(schema: Json) -> list[Key]:
    keys = []
    for form in alternatives(schema):
        for name, inner in form.get("properties", {}).items():
            keys.append(_key(name, inner if isinstance(inner, dict) else {}, name in form.get("required", ())))
        if "items" in form:
            keys += _keys(form["items"])
    return keys


def _key(name: str, schema: dict[str, Json], required: bool) -> Key:
    default = None if schema.get("default") in _NO_DEFAULT else schema["default"]
    return Key(name, _in_words(schema), required, default, schema.get("description", ""), _keys(schema))


def _in_words(schema: Json) -> str:
    if isinstance(schema, dict) and ROLE in schema:
        return str(schema[ROLE])
    *others, last = dict.fromkeys(word for form in alternatives(schema) for word in _words(form)) or ["null"]
    return f"{', '.join(others)} or {last}" if others else last


def _words(form: dict[str, Json]) -> list[str]:
    if ROLE in form:
        return [form[ROLE]]
    if "enum" in form or "const" in form:
        return [f"`{as_text(each)}`" for each in form.get("enum") or [form.get("const")]]
    types = form.get("type", "any")
    held = form.get("items") or form.get("additionalProperties")
    inner = _in_words(held) if held else "any"
    holding = "" if inner == "any" or " or " in inner else f" of {_PLURALS.get(inner, inner)}"
    names = [types] if isinstance(types, str) else types
    return [_WORDS.get(name, name) + holding for name in names if name != "null"]
