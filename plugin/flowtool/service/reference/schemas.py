"""The JSON Schema of a class of keys as they are written in a file, with their descriptions and no references."""

import ast
import inspect
from contextlib import suppress
from functools import cache
from itertools import pairwise
from textwrap import dedent
from threading import Lock
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from flowtool.errors import FlowError
from flowtool.language import syntax
from flowtool.language.registry import step_type, type_names
from flowtool.step import Duration, Expression
from flowtool.values import Json

ROLE = "x-role"
"""What the language makes of a value, where its JSON type doesn't tell: `step`, `condition`, `expression`,
`duration`, or `text` for a key that turns any value into text."""

_PARSING = Lock()
"""Before Python 3.11.8, two threads that parse source at once can fail with a SystemError."""
_DURATION = TypeAdapter(Duration).json_schema()


@cache
def written_schema(model: type[BaseModel]) -> dict[str, Json]:
    schema = model.model_json_schema(schema_generator=_AsWritten, ref_template="{model}")
    inlined: dict[str, Json] = _inlined(schema, schema.pop("$defs", {}))
    return inlined


def type_schemas() -> dict[str, dict[str, Json] | FlowError]:
    """Each installed step type's own keys, or why they can't be had."""
    return {name: _type_schema(name) for name in type_names()}


def alternatives(schema: Json) -> list[dict[str, Json]]:
    """The forms that a value may take."""
    if not isinstance(schema, dict):
        return [{}]
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return [each for member in members for each in alternatives(member)]
    return [schema]


def _type_schema(name: str) -> dict[str, Json] | FlowError:
    try:
        return written_schema(step_type(name))
    except FlowError as error:
        return error
    except Exception as error:  # a plug-in's key may be of a type that has no JSON Schema
        return FlowError("broken_plugin", f"the step type `{name}` can't be described: {error!r}")


class _AsWritten(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> Any:
        if "default_factory" in schema and not schema.get("default_factory_takes_data"):
            return schema["default_factory"]()  # type: ignore[call-arg]
        return super().get_default_value(schema)

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        generated = super().generate_inner(schema)
        return generated | {ROLE: "duration"} if generated == _DURATION else generated

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        generated = super().function_before_schema(schema)
        if generated == {"type": "string"}:
            return generated | {ROLE: "text"}
        with suppress(Exception):  # only by trying can one tell that a bare value stands for a map of one key
            [key] = schema["function"]["function"]("")  # type: ignore[call-arg]
            return {"anyOf": [self.resolve_ref_schema(generated)["properties"][key], generated]}
        return generated

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        generated, model = super().model_schema(schema), schema["cls"]
        generated.pop("title", None)
        docstrings = {name: text for owner in reversed(model.__mro__) for name, text in _docstrings(owner).items()}
        hints = {}
        with suppress(NameError):
            hints = get_type_hints(model, include_extras=True)
        for name, field in model.model_fields.items():
            key = generated.get("properties", {}).get(field.alias or name, {})
            if name in docstrings:
                key.setdefault("description", docstrings[name])
            _mark_role(key, hints.get(name))
        return generated


def _mark_role(key: dict[str, Json], hint: Any) -> None:
    def may_be(alias: Any) -> bool:
        return all(each in _members(hint) for each in _members(alias))

    if may_be(syntax.Steps):
        for form in alternatives(key):
            if form.get("type") == "array":
                form["items"] = {ROLE: "step"}
    elif may_be(syntax.Condition):
        key[ROLE] = "condition"
    elif may_be(Expression):
        key[ROLE] = "expression"


def _members(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


@cache
def _docstrings(owner: type) -> dict[str, str]:
    """Read here, on demand: pydantic would read them at every start."""
    if owner is BaseModel:
        return {}
    try:
        with _PARSING:  # `getsource` parses too
            [definition] = ast.parse(dedent(inspect.getsource(owner))).body
    except (OSError, TypeError, SyntaxError):
        return {}
    found = {}
    for pair in pairwise(getattr(definition, "body", ())):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
    return found


def _inlined(schema: Json, definitions: dict[str, Json]) -> Json:
    if isinstance(schema, list):
        return [_inlined(each, definitions) for each in schema]
    if not isinstance(schema, dict):
        return schema
    name = schema.get("$ref")
    if not (isinstance(name, str) and name in definitions):
        return {key: _inlined(value, definitions) for key, value in schema.items()}
    # Inside itself, a recursive class is any value.
    target = _inlined(definitions[name], definitions | {name: {}})
    return target | {key: value for key, value in schema.items() if key != "$ref"}
