"""The entries of macros, whose arguments are not simply evaluated. The lowering gives them their meaning."""

from flowtool.language.cel.functions.table import FUNCTIONS, Function


def _macro(form: str, returns: str, arity: range, variables: int, description: str) -> None:
    name = form.partition("(")[0].removeprefix("items.")
    FUNCTIONS[name] = Function(name, f"{form} -> {returns}", description, arity, returns, variables)


_macro("has(a.field)", "bool", range(1, 2), 0, "Whether a map has the field.")
_macro("default(a.b.c, fallback)", "any", range(2, 3), 0, "The fallback if any part is missing or null.")
_macro("cel.bind(x, value, result)", "any", range(3, 4), 1, "The result, with x standing for the value.")
_macro("items.all(i?, x, test)", "bool", range(3, 5), 2, "Whether every item passes.")
_macro("items.exists(i?, x, test)", "bool", range(3, 5), 2, "Whether any item passes.")
_macro("items.existsOne(i?, x, test)", "bool", range(3, 5), 2, "Whether exactly one item passes.")
_macro("items.exists_one(i?, x, test)", "bool", range(3, 5), 2, "The same as existsOne.")
_macro("items.filter(x, test)", "list", range(3, 4), 1, "The items, or a map's keys, that pass.")
_macro("items.map(x, test?, value)", "list", range(3, 5), 1, "A value for each item that passes.")
_macro("items.sortBy(x, key)", "list", range(3, 4), 1, "The items by rising key; ties keep their order.")
_macro("items.groupBy(x, key)", "map", range(3, 4), 1, "A list of items under each key, taken as text.")
_macro(
    "items.transformList(i, x, test?, value)",
    "list",
    range(4, 6),
    2,
    "A value for each index and item, or each key and value.",
)
_macro("items.transformMap(i, x, test?, value)", "map", range(4, 6), 2, "The same keys with new values.")
_macro(
    "items.transformMapEntry(i, x, test?, entry)",
    "map",
    range(4, 6),
    2,
    "One map from the small map that each item gives; no key may repeat.",
)
