"""JSON Schemas that users write: checking them, checking values by them, and spelling by them."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from flowtool.language.check.words import SCHEMA_KEYS, SCHEMA_TYPES
from flowtool.language.text.issues import choices, dotted
from flowtool.language.text.repairs import Patch, put, rename
from flowtool.language.text.source import Reading
from flowtool.step.spelling import meant
from flowtool.values import Json, Location, as_text, clip

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

_ONE_SCHEMA = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_LIST_OF_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")
_MAP_OF_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_KEYWORDS = (
    *"type description default enum const required format pattern minimum maximum title examples".split(),  # noqa: SIM905
    *_ONE_SCHEMA,
    *_LIST_OF_SCHEMAS,
    *_MAP_OF_SCHEMAS,
    *"""exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
    minProperties maxProperties minContains maxContains dependentRequired unevaluatedItems
    unevaluatedProperties contentEncoding contentMediaType contentSchema deprecated readOnly writeOnly
    $ref $id $schema $anchor $comment""".split(),  # noqa: SIM905
)
TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_OPTIONAL = "An input with `required: false` or a `default` is optional"


class Schema:
    def __init__(self, json: Json) -> None:
        self.json = json

    @cached_property
    def _validator(self) -> "Validator":
        import jsonschema_rs

        return jsonschema_rs.validator_for(self.json, retriever=_refuse_to_fetch, validate_formats=True)

    def defect(self) -> tuple[Location, str] | None:
        """Where and why this is not a usable schema."""
        try:
            self._validator  # noqa: B018
        except Exception as error:  # the library's errors share no base class
            reason = getattr(error, "message", str(error))
            return tuple(getattr(error, "instance_path", ())), clip(reason, 200)
        return None

    def errors(self, value: Json) -> "Iterator[ValidationError]":
        return self._validator.iter_errors(value)

    def misfits(self, value: Json, name: str) -> list[str]:
        """The first few ways in which the value, called `name`, does not fit."""
        if self._validator.is_valid(value):
            return []
        return [
            f"`{dotted((name, *error.instance_path)).lstrip('.')}`: {shorten(error.message)}".removeprefix("``: ")
            for error in islice(self.errors(value), 5)
        ]


def shorten(message: str) -> str:
    """The library puts the whole value first and the reason last."""
    return message if len(message) <= 240 else f"{message[:100]}…{message[-120:]}"


def _refuse_to_fetch(address: str) -> Json:
    raise ValueError(f"`$ref` may point only inside the schema, not to {address}")


def read_schema(written: Json, at: Location, reading: Reading) -> Schema:
    """A bare type name stands for `{type: NAME}`. A bad schema is reported, and then admits anything."""
    before = len(reading.issues)
    schema = Schema(_tidy(written, at, reading))
    if len(reading.issues) == before and (defect := schema.defect()):
        reading.report("bad_schema", f"not a valid JSON Schema: {defect[1]}", (*at, *defect[0]))
    return schema if len(reading.issues) == before else Schema({})


def _tidy(written: Json, at: Location, reading: Reading) -> Json:
    type_at = at if isinstance(written, str) else (*at, "type")
    if isinstance(written, str):
        written = {"type": written}
    if not isinstance(written, dict):
        return written
    schema = dict(written)
    if "type" in schema:
        types = schema["type"]
        schema["type"] = list(map(as_text, types)) if isinstance(types, list) else as_text(types)
        for name in sorted(types_of(schema).difference(TYPES)):
            advice, repair = _advice_on_type(name, None if isinstance(types, list) else type_at)
            reading.report("bad_schema", f"`{name}` is not a type. {advice}", type_at, repair=repair)
    for key, value in written.items():
        here = (*at, key)
        if key in _ONE_SCHEMA:
            schema[key] = _tidy(value, here, reading)
        elif key in _LIST_OF_SCHEMAS and isinstance(value, list):
            schema[key] = [_tidy(each, (*here, index), reading) for index, each in enumerate(value)]
        elif key in _MAP_OF_SCHEMAS and isinstance(value, dict):
            schema[key] = {name: _tidy(each, (*here, name), reading) for name, each in value.items()}
        elif key == "required" and not isinstance(value, list):
            problem = "`required` is true or false on an input itself, and elsewhere a list of a map's `properties`"
            reading.report("bad_schema", problem, here)
        elif key not in _KEYWORDS and not key.startswith("x-"):
            advice, repair = _advice_on_key(written, here)
            reading.report("unknown_key", f"`{key}` is not a JSON Schema key. {advice}", here, repair=repair)
    text = {"type": "string"}
    samples = {"default": schema, "const": schema, "enum": {"items": schema}, "examples": {"items": schema}}
    wanted = {"description": text, "title": text, "pattern": text, "required": {"items": text}, **samples}
    return respell(schema, {"properties": wanted}, at, reading.spellings)


def _advice_on_type(name: str, at: Location | None) -> tuple[str, Patch | None]:
    """`at` is None where the name is one of several."""
    if name.endswith("?"):
        return _OPTIONAL, None
    if name.endswith("[]"):
        return f"Write {{type: array, items: {name.removesuffix('[]')}}}", None
    if at and (ours := meant(name, TYPES, SCHEMA_TYPES)):
        return f"Write `{ours}`", [put(at, ours)]
    return choices(name, TYPES), None


def _advice_on_key(schema: dict[str, Json], at: Location) -> tuple[str, Patch | None]:
    key = str(at[-1])
    if ours := meant(key, [each for each in _KEYWORDS if each not in schema], SCHEMA_KEYS):
        return f"Write `{ours}`", [rename(at, ours)]
    if key == "optional":
        return _OPTIONAL, None
    if key == "nullable":
        return 'Add null to its types, as in type: [string, "null"]', None
    if "type" not in schema and (schema[key] in TYPES or isinstance(schema[key], dict)):
        return f"Fields go under `properties`: {{type: object, properties: {{{key}: …}}}}", None
    return choices(key, _KEYWORDS), None


def types_of(schema: Json) -> set[str]:
    """The JSON types that a schema names; none if it admits any."""
    found: set[str] = set()
    for option in _options(schema, schema):
        types = option.get("type", [])
        found.update([types] if isinstance(types, str) else types)
    return found


def respell(value: Json, schema: Json, at: Location, spellings: Mapping[Location, str], root: Json = None) -> Json:
    """Turn each number or boolean for which the schema wants text into that text, as it was typed."""
    root = root or schema
    options = list(_options(schema, root))
    if isinstance(value, dict):
        return {key: respell(inner, _member(options, key), (*at, key), spellings, root) for key, inner in value.items()}
    if isinstance(value, list):
        items = {"anyOf": [option.get("items") for option in options]}
        return [respell(inner, items, (*at, index), spellings, root) for index, inner in enumerate(value)]
    if isinstance(value, bool | int | float):
        types = types_of({"anyOf": options})
        own = {"boolean"} if isinstance(value, bool) else {"integer", "number"}
        if "string" in types and not types & own:
            return spellings.get(at) or as_text(value)
    return value


def _member(options: list[dict[str, Json]], key: str) -> Json:
    return {"anyOf": [each.get("properties", {}).get(key, each.get("additionalProperties")) for each in options]}


def _options(schema: Json, root: Json, depth: int = 0) -> Iterator[dict[str, Json]]:
    """The schema and its alternatives, with references into `$defs` followed."""
    if not isinstance(schema, dict) or depth > 8:
        return
    yield schema
    if isinstance(reference := schema.get("$ref"), str):
        yield from _options(root.get("$defs", {}).get(reference.rpartition("/")[2]), root, depth + 1)
    for key in ("anyOf", "oneOf", "allOf"):
        for option in schema[key] if isinstance(schema.get(key), list) else ():
            yield from _options(option, root, depth + 1)
