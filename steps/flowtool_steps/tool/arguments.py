"""A tool's arguments, as its schema takes them."""

from collections.abc import Mapping

from flowtool.step import Json


def without_unwanted_nulls(arguments: Mapping[str, Json], schema: Json) -> dict[str, Json]:
    properties = schema.get("properties") or {}
    return {
        name: value
        for name, value in arguments.items()
        if value is not None or _allows_null(properties.get(name, False), schema)
    }


def _allows_null(schema: Json, root: Json, depth: int = 0) -> bool:
    if not isinstance(schema, dict) or depth > 8:
        return schema is True
    if schema.get("nullable") is True:
        return True
    if "$ref" in schema:
        folder, _, name = schema["$ref"].removeprefix("#/").partition("/")
        return _allows_null(root.get(folder, {}).get(name), root, depth + 1)
    kinds = schema.get("type", "null")
    choices = schema.get("anyOf") or schema.get("oneOf") or [True]
    return (
        "null" in kinds
        and None in schema.get("enum", [schema.get("const")])
        and any(_allows_null(each, root, depth + 1) for each in choices)
        and all(_allows_null(each, root, depth + 1) for each in schema.get("allOf", ()))
    )
