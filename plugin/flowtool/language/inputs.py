"""A workflow's inputs: their declaration, and the arguments of a call."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from flowtool.errors import FlowError
from flowtool.language.schemas import Schema, read_schema
from flowtool.language.text.issues import choices
from flowtool.language.text.repairs import put
from flowtool.language.text.source import Reading
from flowtool.values import Json

# Hosts drop, or refuse every tool over, a property with any other name.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")
_BESIDE_PROPERTIES = {"required", "additionalProperties"}


@dataclass(frozen=True)
class Input:
    schema: Schema
    required: bool

    @property
    def default(self) -> Json:
        return self.schema.json.get("default")


class Inputs(dict[str, Input]):
    def json_schema(self) -> dict[str, Json]:
        properties = {name: _rooted(each.schema.json, f"#/properties/{name}") for name, each in self.items()}
        schema: dict[str, Json] = {"type": "object", "properties": properties, "additionalProperties": False}
        if required := [name for name, each in self.items() if each.required]:
            schema["required"] = required
        return schema

    def bind(self, arguments: Mapping[str, Json]) -> dict[str, Json]:
        """The arguments with defaults added. Null for an optional input means that it was left out."""
        problems = [f"`{name}` is not an input. {choices(name, self)}" for name in arguments if name not in self]
        values = {}
        for name, each in self.items():
            value = arguments.get(name)
            misfits = each.schema.misfits(value, name) if name in arguments else [f"`{name}` is required"]
            if misfits and value is None and not each.required:
                value = each.default
            elif misfits:
                problems += misfits
            elif isinstance(value, float) and each.schema.json.get("type") == "integer":
                value = int(value)
            values[name] = value
        if problems:
            raise FlowError("bad_arguments", "; ".join(problems[:10]))
        return values


def read_inputs(written: Json, reading: Reading) -> Inputs:
    inputs, before = Inputs(), len(reading.issues)
    for name, declared in written.items() if isinstance(written, dict) else ():
        at = ("inputs", name)
        if not _NAME.fullmatch(name):
            problem = f"`{name}` can't name an input: use up to 64 ASCII letters, digits and `_`"
            reading.report("bad_name", problem, at)
        if not isinstance(declared, str | dict):
            problem = f"`{name}` needs a type, such as `string`, or a JSON Schema"
            reading.report("bad_schema", problem, at)
            declared = {}
        if isinstance(declared, str):
            inputs[name] = Input(read_schema(declared, at, reading), required=True)
            continue
        declared = dict(declared)
        # A list under `required` is the schema's own key, about an object's properties.
        required = declared.pop("required") if isinstance(declared.get("required"), bool) else True
        schema = read_schema(declared, at, reading)
        inputs[name] = each = Input(schema, required and "default" not in declared)
        if each.default is not None and (misfits := schema.misfits(each.default, name)):
            reading.report("bad_value", f"the default does not fit: {misfits[0]}", (*at, "default"))
    # Only after an issue, as two inputs may well be named `type` and `properties`.
    if len(reading.issues) > before and (fields := _fields_of_whole_schema(written)):
        del reading.issues[before:]
        problem = "`inputs` is not one JSON Schema: it maps each name to its own, as in `inputs: {since: string}`"
        reading.report("bad_value", problem, ("inputs",), repair=[put(("inputs",), fields)])
        return Inputs({name: Input(Schema({}), required=False) for name in fields})
    return inputs


def _fields_of_whole_schema(written: Json) -> dict[str, Json]:
    """The inputs, if they were written as an MCP tool's `inputSchema` is."""
    match written:
        case {"type": "object", "properties": dict(fields), **rest} if rest.keys() <= _BESIDE_PROPERTIES:
            required = rest.get("required")
            return {
                name: each
                if isinstance(required, list) and name in required
                else {"required": False, **(each if isinstance(each, dict) else {"type": each})}
                for name, each in fields.items()
            }
    return {}


def _rooted(schema: Json, root: str) -> Json:
    """The schema with its own references made to hold where it is one property among others."""
    if isinstance(schema, list):
        return [_rooted(each, root) for each in schema]
    if not isinstance(schema, dict):
        return schema
    rooted = {key: _rooted(value, root) for key, value in schema.items()}
    if isinstance(reference := schema.get("$ref"), str) and re.match(r"#(/|$)", reference):
        rooted["$ref"] = root + reference[1:]
    return rooted
