"""What is known of a value before a run. Anything may also be null, so null is left out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from typing import Literal

from flowtool.values import Json

_ARTICLES = {"bool": "true or false", "number": "a number", "string": "text", "list": "a list", "map": "a map"}
_SCHEMA_KINDS = {
    "boolean": "bool",
    "integer": "number",
    "number": "number",
    "string": "string",
    "array": "list",
    "object": "map",
}
_VALUE_KINDS = {bool: "bool", int: "number", float: "number", str: "string", list: "list", dict: "map"}
_DEEPEST = 12


@dataclass(frozen=True, eq=False)
class Shape:
    kinds: frozenset[str]
    item: "Shape | None" = None
    """Of a list. None where nothing is known, as for `rest`."""
    fields: "Mapping[str, Shape]" = field(default_factory=dict)
    rest: "Shape | None" = None
    """Of a map's other values."""
    others: Literal["any", "unlikely", "none"] = "any"
    """Whether a map has keys beyond its `fields`."""
    values: tuple[str, ...] = ()
    """The only texts that it can be, if they are known."""

    def may_be(self, *kinds: str) -> bool:
        return not self.kinds or not self.kinds.isdisjoint(kinds)

    def is_a(self, kind: str) -> bool:
        return self.kinds == {kind}

    def map_value(self) -> "Shape":
        return union([*self.fields.values(), NULL if self.others == "none" else self.rest or ANY])

    def __str__(self) -> str:
        return " or ".join(words for kind, words in _ARTICLES.items() if kind in self.kinds)


def of_kinds(kinds: Iterable[str]) -> Shape:
    return Shape(frozenset(kinds))


ANY = of_kinds(_ARTICLES)
NULL = of_kinds(())
BOOL, NUMBER, TEXT, LIST, MAP = (of_kinds([kind]) for kind in _ARTICLES)


def list_of(item: Shape) -> Shape:
    return Shape(LIST.kinds, item=item)


def map_of(value: Shape) -> Shape:
    return Shape(MAP.kinds, rest=value)


def record(fields: Mapping[str, Shape]) -> Shape:
    return Shape(MAP.kinds, fields=fields, others="none")


def of_literal(value: object) -> Shape:
    """Only its kind: a constant in a file is there to be changed."""
    if value is None:
        return NULL
    return of_kinds([_VALUE_KINDS[type(value)]]) if type(value) in _VALUE_KINDS else ANY


def union(shapes: Iterable[Shape]) -> Shape:
    return reduce(lambda one, other: _either(one, other, 0), shapes, NULL)


@lru_cache(maxsize=4096)  # shapes share their parts, which would otherwise be joined again and again
def _either(one: Shape, other: Shape, depth: int) -> Shape:
    if one is other or not other.kinds:
        return one
    if not one.kinds:
        return other
    if depth > 4 or one is ANY or other is ANY:
        return ANY

    def join(parts: Iterable[Shape | None]) -> Shape:
        return reduce(lambda left, right: _either(left, right, depth + 1), (each or ANY for each in parts), NULL)

    lists, maps, texts = ([each for each in (one, other) if kind in each.kinds] for kind in ("list", "map", "string"))
    open_maps = [each for each in maps if each.others != "none"]
    names = dict.fromkeys(name for each in maps for name in each.fields)
    if len(names) > 200:
        return of_kinds(one.kinds | other.kinds)
    return Shape(
        one.kinds | other.kinds,
        join(each.item for each in lists),
        {
            name: join(each.fields.get(name, each.rest) for each in maps if name in each.fields or each in open_maps)
            for name in names
        },
        join(each.rest for each in open_maps),
        min((each.others for each in open_maps), default="none"),  # "any" sorts first
        tuple(dict.fromkeys(value for each in texts for value in each.values)) * all(each.values for each in texts),
    )


def of_schema(schema: Json) -> Shape:
    """The schema may be a stranger's, so whatever is odd in it only makes the shape wider."""
    return _SchemaReader(schema).read(schema, 0)


class _SchemaReader:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._read: dict[int, Shape] = {}

    def read(self, schema: Json, depth: int) -> Shape:
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return ANY
        if id(schema) not in self._read:
            self._read[id(schema)] = ANY  # what a schema that refers to itself sees
            self._read[id(schema)] = self._shape(schema, depth + 1)
        return self._read[id(schema)]

    def _shape(self, schema: dict[str, Json], depth: int) -> Shape:
        types, options = schema.get("type"), schema.get("anyOf") or schema.get("oneOf")
        choices = [schema["const"]] if "const" in schema else schema.get("enum")
        if isinstance(choices, list):
            kinds = union(map(of_literal, choices)).kinds
            return Shape(kinds, values=tuple(each for each in choices if isinstance(each, str)))
        if types is None and "properties" not in schema:
            if isinstance(reference := schema.get("$ref"), str):
                return self.read(self._target(reference), depth)
            return union(self.read(each, depth) for each in options) if isinstance(options, list) else ANY
        names = [*map(str, types)] if isinstance(types, list) else [str(types)] if types else _SCHEMA_KINDS
        shape = of_kinds(_SCHEMA_KINDS[name] for name in names if name in _SCHEMA_KINDS)
        if "list" in shape.kinds and "prefixItems" not in schema:
            shape = replace(shape, item=self.read(schema.get("items"), depth))
        return self._with_fields(shape, schema, depth) if "map" in shape.kinds else shape

    def _with_fields(self, shape: Shape, schema: dict[str, Json], depth: int) -> Shape:
        listed, required, extra = schema.get("properties"), schema.get("required"), schema.get("additionalProperties")
        fields = {name: self.read(each, depth) for name, each in listed.items()} if isinstance(listed, dict) else {}
        if schema.keys() & {"patternProperties", "allOf", "anyOf", "oneOf", "$ref", "if", "dependentSchemas"}:
            return replace(shape, fields=fields)
        others: Json = "none" if extra is False else "unlikely" if fields and extra is None else "any"
        unlisted = [name for name in map(str, required) if name not in fields] if isinstance(required, list) else []
        return replace(shape, fields=fields | dict.fromkeys(unlisted, ANY), rest=self.read(extra, depth), others=others)

    def _target(self, reference: str) -> Json:
        start, *path = reference.split("/")
        target = self._root if start == "#" else None
        for name in path:
            target = target.get(name) if isinstance(target, dict) else None
        return target
