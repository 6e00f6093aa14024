"""Short ways to build the nodes of a Python syntax tree."""

import ast
from collections.abc import Iterable, Sequence
from typing import Any

# compile() wants a position on every node, and ast.fix_missing_locations is slow.
AT: dict[str, Any] = {"lineno": 1, "col_offset": 0}
_LOAD, _STORE = ast.Load(), ast.Store()


def constant(value: Any) -> ast.expr:
    return ast.Constant(value, **AT)


def load(name: str) -> ast.expr:
    return ast.Name(name, _LOAD, **AT)


def store(name: str) -> ast.Name:
    return ast.Name(name, _STORE, **AT)


def subscript(target: ast.expr, key: Any) -> ast.expr:
    return ast.Subscript(target, constant(key), _LOAD, **AT)


def call(function: ast.expr, *arguments: ast.expr) -> ast.expr:
    return ast.Call(function, list(arguments), [], **AT)


def function(parameters: Iterable[str], body: ast.expr) -> ast.expr:
    names = [ast.arg(name, **AT) for name in parameters]
    return ast.Lambda(ast.arguments([], names, None, [], [], None, []), body, **AT)


def compare(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> ast.expr:
    return ast.Compare(left, [operator], [right], **AT)


def list_of(items: Iterable[ast.expr]) -> ast.expr:
    return ast.List(list(items), _LOAD, **AT)


def pair(first: ast.expr, second: ast.expr) -> ast.expr:
    return ast.Tuple([first, second], _LOAD, **AT)


def comprehension(element: ast.expr, names: Sequence[str], tests: list[ast.expr]) -> ast.expr:
    """`lambda chunk: [element for names in chunk if tests]`"""
    target = ast.Tuple([*map(store, names)], _STORE, **AT) if len(names) > 1 else store(names[0])
    loop = ast.comprehension(target, load("chunk"), tests, 0)
    return function(["chunk"], ast.ListComp(element, [loop], **AT))
