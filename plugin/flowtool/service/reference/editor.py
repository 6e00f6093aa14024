"""One JSON Schema of a workflow file, for editors. Where it can't tell, it accepts: `flowtool check` decides."""

from flowtool.errors import FlowError
from flowtool.language import syntax
from flowtool.service.reference.schemas import ROLE, alternatives, type_schemas, written_schema
from flowtool.values import Json

_COMPUTED = {"$ref": "#/definitions/computed"}
_NOTES = ("description", "default")
_NUMERAL = {"type": "string", "pattern": r"^\s*[-+]?[0-9._]+([eE][-+]?[0-9]+)?\s*$"}
_TRUTH = "|".join(
    "".join(f"[{letter}{letter.upper()}]" for letter in word)
    for word in ("true", "false", "yes", "no", "on", "off", "t", "f", "y", "n")
)
_ALSO_READ_AS: dict[str, list[Json]] = {
    "string": [{"type": ["number", "boolean"]}],
    "integer": [_NUMERAL],
    "number": [_NUMERAL],
    "boolean": [{"type": "string", "pattern": f"^({_TRUTH}|0|1)$"}, {"type": "integer", "minimum": 0, "maximum": 1}],
}


def editor_schema() -> dict[str, Json]:
    step, types = _form(written_schema(syntax.Common)), type_schemas()
    usable = {name: _form(schema) for name, schema in types.items() if not isinstance(schema, FlowError)}
    step["properties"]["type"] = {
        "description": "What the step does.",
        "anyOf": [{"const": name, "description": usable.get(name, {}).get("description", "")} for name in types],
    }
    # Each type closes the map, as only it knows which other keys there may be.
    del step["additionalProperties"]
    common = dict.fromkeys(step["properties"], True)
    step["allOf"] = [
        {
            "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
            "then": own | {"properties": own.get("properties", {}) | common},
        }
        for name, own in usable.items()
    ]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",  # the newest that all the usual editors know
        "title": "flowtool workflow",
        **_form(written_schema(syntax.File)),
        "definitions": {"step": step, "computed": {"type": "string", "pattern": r"\$\{\{"}},
    }


def _value(schema: Json) -> Json:
    """Each way to write a value of this schema."""
    if not isinstance(schema, dict):
        return schema
    if schema.get(ROLE) == "step":
        return {"$ref": "#/definitions/step"}
    notes = {key: schema[key] for key in _NOTES if schema.get(key) is not None}
    declared = [{key: value for key, value in form.items() if key not in _NOTES} for form in alternatives(schema)]
    if not all(form.keys() - {ROLE} for form in declared):
        return notes
    forms = [*map(_form, declared), *(each for form in declared for each in _other_forms(form))]
    holds_steps = any(form.get("items") == {ROLE: "step"} for form in declared)
    return notes | {"anyOf": forms if holds_steps else [*forms, _COMPUTED]}


def _form(declared: dict[str, Json]) -> dict[str, Json]:
    # A `format` would refuse spellings that the key's own reader takes.
    form = {key: value for key, value in declared.items() if key not in (ROLE, "format")}
    for key in form.keys() & {"items", "additionalProperties"}:
        form[key] = _value(form[key])
    for key in form.keys() & {"properties", "patternProperties"}:
        form[key] = {name: _value(inner) for name, inner in form[key].items()}
    return form


def _other_forms(declared: dict[str, Json]) -> list[Json]:
    if declared.get(ROLE) == "text":
        return [{"type": ["number", "boolean", "array", "object"]}]
    return [] if "enum" in declared else _ALSO_READ_AS.get(str(declared.get("type")), [])
