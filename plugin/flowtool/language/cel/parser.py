"""Source text to a tree."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

from msgspec.structs import replace

from flowtool.language.cel import grammar, habits
from flowtool.language.cel.calls import resolve
from flowtool.language.cel.errors import ExpressionError
from flowtool.language.cel.kinds import NUMBERS
from flowtool.language.cel.tokens import Token, tokenize, value_of
from flowtool.language.cel.tree import (
    Chain,
    Conditional,
    Index,
    ListOf,
    Literal,
    MapOf,
    Name,
    Node,
    Select,
    Unary,
    children,
)

# For what nests without brackets: `a.b().c()`, `!!a`, `a ? b : c ? d : e`.
MAX_HEIGHT = 100

# A rule's parts: nodes, lists of them, and lark's tokens, each with ours as its `value`.
Parts: TypeAlias = list[Any]

_source: ContextVar[str] = ContextVar("source")


def parse(source: str) -> Node:
    if not source.isascii() and source.encode(errors="replace").decode() != source:
        raise ExpressionError("bad_expression", "A lone surrogate is not a character")
    tokens = tokenize(source)
    held = _source.set(source)
    try:
        tree: Node = grammar.load(_Rules)(tokens)
    except grammar.Unexpected as unexpected:
        raise habits.syntax_error(source, tokens, unexpected.position) from None
    finally:
        _source.reset(held)
    if len(tokens) > MAX_HEIGHT:
        _check_height(tree)
    return tree


def _check_height(tree: Node) -> None:
    level = [tree]
    for _ in range(MAX_HEIGHT):
        level = [child for node in level for child in children(node)]
    if level:
        raise ExpressionError("too_deep", f"An expression may stack {MAX_HEIGHT} operations at most")


def _first(parts: Parts) -> Any:
    return parts[0]


def _closed(chain: Node | Parts) -> Node:
    """A chain grows as a list, so that a long one takes linear time, until its parent closes it."""
    if isinstance(chain, list):
        return Chain(chain[0].start, chain[-1].end, tuple(chain[1::2]), tuple(chain[::2]))
    return chain


def _with_operator(parts: Parts) -> Parts:
    chain = parts[0] if isinstance(parts[0], list) else [parts[0]]
    chain.append(parts[1].value.text)
    return chain


def _with_operand(parts: Parts) -> Node | Parts:
    if len(parts) == 1:
        return _closed(parts[0])
    chain: Parts = _with_operator(parts) if len(parts) == 3 else parts[0]
    chain.append(_closed(parts[-1]))
    return chain


def _conditional(parts: Parts) -> Node:
    first = _closed(parts[0])
    if len(parts) == 1:
        return first
    return Conditional(first.start, parts[4].end, first, _closed(parts[2]), parts[4])


def _unary(parts: Parts) -> Any:
    if len(parts) == 1:
        return parts[0]
    sign, operand = parts[0].value, parts[1]
    if sign.text == "-" and isinstance(operand, Literal) and type(operand.value) in NUMBERS:
        number: Any = operand.value
        if number >= 0:
            return Literal(sign.start, operand.end, -number)
    return Unary(sign.start, operand.end, sign.text, operand)


def _literal(parts: Parts) -> Node:
    token: Token = parts[0].value
    return Literal(token.start, token.end, value_of(token, _source.get()))


def _name(parts: Parts) -> Node:
    token: Token = parts[0].value
    habits.check_name(_source.get(), token)
    return Name(token.start, token.end, token.text)


def _select(parts: Parts) -> Node:
    target, field = parts[0], parts[2].value
    return Select(target.start, field.end, target, field.text.strip("`"))


def _index(parts: Parts) -> Node:
    return Index(parts[0].start, parts[3].value.end, parts[0], parts[2])


def _inside(parts: Parts) -> tuple[Node, ...]:
    """What stands between the brackets that end a rule."""
    return parts[-2] if isinstance(parts[-2], tuple) else ()


def _function(parts: Parts) -> Node:
    return resolve(_source.get(), None, parts[0].value, _inside(parts), parts[-1].value.end)


def _method(parts: Parts) -> Node:
    return resolve(_source.get(), parts[0], parts[2].value, _inside(parts), parts[-1].value.end)


def _parenthesized(parts: Parts) -> Any:
    return replace(parts[1], start=parts[0].value.start, end=parts[2].value.end)


def _list(parts: Parts) -> Node:
    return ListOf(parts[0].value.start, parts[-1].value.end, _inside(parts))


def _map(parts: Parts) -> Node:
    entries = _inside(parts)
    return MapOf(parts[0].value.start, parts[-1].value.end, entries[::2], entries[1::2])


def _separated(parts: Parts) -> tuple[Node, ...]:
    return tuple(parts[::2])


def _refusing(message: str) -> Callable[[Parts], None]:
    def refuse(_: Parts) -> None:
        raise ExpressionError("bad_expression", message)

    return refuse


class _Rules:
    """What each rule of the grammar builds."""

    expr = _conditional
    conditionalor = conditionaland = relation = addition = multiplication = _with_operand
    relation_lt = relation_le = relation_gt = relation_ge = _with_operator
    relation_eq = relation_ne = relation_in = addition_add = addition_sub = _with_operator
    multiplication_mul = multiplication_div = multiplication_mod = _with_operator
    unary = _unary
    unary_not = unary_neg = member = primary = _first
    member_dot, member_dot_arg, member_index = _select, _method, _index
    literal, ident, ident_arg = _literal, _name, _function
    paren_expr, list_lit, map_lit = _parenthesized, _list, _map
    exprlist = mapinits = _separated
    member_object = _refusing("There are no message types: write a map, {'key': value}")
    dot_ident = dot_ident_arg = _refusing("A field needs a value before its dot, as in inputs.name")
