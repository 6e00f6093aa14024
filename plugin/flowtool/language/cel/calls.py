"""Decides which function or macro a call means, and checks its arguments' number and form."""

from flowtool.language.cel import habits
from flowtool.language.cel.errors import ExpressionError
from flowtool.language.cel.functions import FUNCTIONS, NAMESPACES
from flowtool.language.cel.tokens import Token
from flowtool.language.cel.tree import Call, Macro, Name, Node, field_of


def resolve(source: str, receiver: Node | None, word: Token, arguments: tuple[Node, ...], end: int) -> Node:
    start, name = receiver.start if receiver else word.start, word.text
    if isinstance(receiver, Name) and receiver.name in NAMESPACES and f"{receiver.name}.{name}" in FUNCTIONS:
        name = f"{receiver.name}.{name}"
    elif receiver:
        arguments = (receiver, *arguments)
    function = FUNCTIONS.get(name)
    if function is None:
        raise habits.unknown_function(source, receiver, word)
    if len(arguments) not in function.arity:
        meant = FUNCTIONS["sortBy"] if (name, len(arguments)) == ("sort", 3) else function
        raise ExpressionError(
            "unknown_function", f"Wrong number of arguments: write {meant.signature}", start=word.start
        )
    if name == "has" and not field_of(arguments[0]):
        raise ExpressionError("bad_expression", "has() takes a field, as in has(a.b); or write key in a")
    if not function.variables:
        return Call(start, end, name, arguments)

    if name == "cel.bind":
        arguments = (arguments[1], arguments[0], arguments[2])
    target, *rest = arguments
    count = min(function.variables, len(rest) - 1)
    variables = tuple(node.name for node in rest[:count] if isinstance(node, Name))
    if len(set(variables)) < count:
        raise ExpressionError("bad_expression", f"Each variable needs its own name: {function.signature}")
    return Macro(start, end, name, target, variables, tuple(rest[count:]))
