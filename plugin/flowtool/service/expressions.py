"""Expressions that may come with or without their `${{ }}`."""

from contextlib import suppress

from flowtool.errors import FlowError
from flowtool.language.cel import Expression, compile_expression
from flowtool.language.text.issues import choices
from flowtool.step.pieces import Unclosed, split

_QUERY_NAMES = ("result", "steps", "inputs")


def unbraced(text: str) -> str:
    with suppress(Unclosed):
        match [piece for piece in split(text.strip()) if piece.text]:
            case [only] if only.is_expression:
                return only.text.strip()
    return text.strip()


def compile_query(source: str) -> Expression:
    """Over what a run has stored."""
    expression = compile_expression(unbraced(source))
    for name, *_ in expression.references:
        if name not in _QUERY_NAMES:
            raise FlowError("unknown_name", f"`{name}` is not in scope. {choices(name, _QUERY_NAMES)}")
    return expression
