"""Errors that show no secret, though they come of exact values, where no mask finds one that is cut or changed."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from flowtool.errors import FlowError
from flowtool.language.template import Template
from flowtool.runtime.execution.view import View
from flowtool.runtime.secrecy.masking import LEFT_OUT, Masker

T = TypeVar("T")

_QUOTE_NO_EXACT_VALUE = ("verify_failed", "until_not_met", "expression_timeout")


class _Discreet(FlowError):
    """Its message has been seen to already."""


def discreetly(view: View, use: Callable[[View], T], again: Callable[[View], object] | None = None) -> T:
    """If `use` fails, the message is that of the same failure on masked values, by `again` or else by `use`."""
    try:
        return use(view)
    except FlowError as error:
        is_safe = isinstance(error, _Discreet) or error.code in _QUOTE_NO_EXACT_VALUE
        if is_safe or view.masked or not view.facts.outputs.artifacts.has_secrets:
            raise
        shown = _Discreet(error.code, LEFT_OUT)
        shown.line = error.line
    try:
        (again or use)(View(view.facts, view.scope, view.quick, masked=True))
    except FlowError as masked:
        if (masked.code, masked.line) == (shown.code, shown.line):
            shown.message = masked.message
    raise shown


def without_pieces(message: str, templates: Iterable[Template], view: View) -> str:
    """Masks in it whatever would be masked if the templates were filled in for showing."""
    view.for_showing(item_by_item=True)
    for template in templates:
        with suppress(FlowError):
            view.fill(template.render)
    return Masker(view.vouching.withheld).text(message) if view.vouching else message
