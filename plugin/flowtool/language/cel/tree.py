"""The syntax tree. `source[node.start : node.end]` is a node's text."""

from typing import TypeAlias

from msgspec import Struct


class Node(Struct, frozen=True):
    start: int
    end: int


class Literal(Node, frozen=True):
    value: str | int | float | bool | bytes | None


class Name(Node, frozen=True):
    name: str


class Select(Node, frozen=True):
    target: Node
    field: str


class Index(Node, frozen=True):
    target: Node
    index: Node


class ListOf(Node, frozen=True):
    items: tuple[Node, ...]


class MapOf(Node, frozen=True):
    keys: tuple[Node, ...]
    values: tuple[Node, ...]


class Unary(Node, frozen=True):
    operator: str
    operand: Node


class Chain(Node, frozen=True):
    """Operators of one precedence, left to right: `a + b - c` has two operators and three operands."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]


class Conditional(Node, frozen=True):
    condition: Node
    then: Node
    otherwise: Node


class Call(Node, frozen=True):
    """`f(x, y)` and `x.f(y)` alike. The name includes its namespace: `math.abs`."""

    name: str
    arguments: tuple[Node, ...]


class Macro(Node, frozen=True):
    """`target.name(variables, body)` or `cel.bind(variable, target, body)`. Only the body sees them."""

    name: str
    target: Node
    variables: tuple[str, ...]
    body: tuple[Node, ...]


Path: TypeAlias = tuple[str, ...]


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Select(target=only) | Unary(operand=only):
            return (only,)
        case Chain(operands=parts) | Call(arguments=parts) | ListOf(items=parts):
            return parts
        case Index():
            return node.target, node.index
        case Macro():
            return node.target, *node.body
        case MapOf():
            return node.keys + node.values
        case Conditional():
            return node.condition, node.then, node.otherwise
    return ()


def field_of(node: Node) -> tuple[Node, str] | None:
    """The target and the field of `a.b` or `a['b']`."""
    if isinstance(node, Select):
        return node.target, node.field
    if isinstance(node, Index) and isinstance(node.index, Literal) and isinstance(node.index.value, str):
        return node.target, node.index.value
    return None


def path_of(node: Node) -> Path | None:
    """A name and the fields after it, if the node is no more than that."""
    fields: Path = ()
    while step := field_of(node):
        node, fields = step[0], (step[1], *fields)
    return (node.name, *fields) if isinstance(node, Name) else None
