"""What may be shown of a value that an expression made from data with a secret in it.

Evaluating on the masked data alone could pick another item, or count differently. So the exact value is shown, masked,
if the masked data has each of its words. A word that it lacks may be a secret that was cut or changed.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from flowtool.errors import FlowError
from flowtool.language.cel import Budget, Expression, tree
from flowtool.runtime.secrecy.masked_expressions import masked_expression
from flowtool.runtime.secrecy.masking import MASK, Masker
from flowtool.values import Json, as_text, encode

_WORD = re.compile(r"[^\s,]+")
_TELLING = 4
"""A shorter piece of a secret tells little alone, and turns up in other text by chance."""


class Vouching:
    def __init__(
        self, masker: Masker, exact: Mapping[str, Any], masked: Mapping[str, Any], keeps_shape: bool, is_trusted: bool
    ) -> None:
        """`exact` and `masked` are the same scope."""
        self._masker = masker
        self._exact = exact
        self._masked = masked
        self._keeps_shape = keeps_shape
        self._is_trusted = is_trusted
        self.withheld: set[str] = set()
        """What it has kept back that the masker would not find."""

    def evaluate(self, expression: Expression, budget: Budget) -> Json:
        sources = [(_read(self._exact, path), _read(self._masked, path)) for path in expression.references]
        value = expression.compute(self._exact, budget)
        if all(exact is masked for exact, masked in sources):
            return value
        twin = None
        with suppress(FlowError):
            twin = masked_expression(self._masker, expression).compute(self._masked, budget)
            if self._masker.mask(encode(value)) == encode(twin):
                return twin
        # What goes over all of the sources comes last, as each of many items may read the same large one.
        with suppress(FlowError):  # a whole step, of which a field can't be read
            if not _takes_a_whole_step(expression) and all(exact == masked for exact, masked in sources):
                return value
        value = self._masker.value(value)
        unknown: set[str | float] = {each for each in _numbers(value) - _numbers(twin) if self._may_be_secret(each)}
        unknown |= _words(value) - {word for word in _words(twin) if len(word) >= _TELLING}
        if unknown:
            known = [[masked for _, masked in sources], [*_literals(expression.tree)], MASK]
            unknown -= _words(known) | _numbers(known)
        self.withheld |= {text for text in map(as_text, unknown) if len(text) >= _TELLING}
        if self._keeps_shape and isinstance(value, list) and not _is_alike(value, twin):
            return _without(value, None, unknown)
        return twin if unknown and twin is not None and _is_a_copy(expression) else _without(value, twin, unknown)

    def _may_be_secret(self, number: float) -> bool:
        """Whether a secret has its digits, as far as a double keeps them."""
        if not self._is_trusted:  # any number may stand for one of its letters
            return True
        digits = _digits(repr(number).partition("e")[0].removesuffix(".0")).lstrip("0")[:14]
        return len(digits) >= _TELLING and any(digits in _digits(secret) for secret in self._masker.secrets)


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _takes_a_whole_step(expression: Expression) -> bool:
    """Two copies of a step may compare equal, yet differ in a field that it does not list, such as `text`."""
    return any(path[0] == "steps" and not path[2:] for path in expression.references)


def _is_a_copy(expression: Expression) -> bool:
    """Then the masked data gives the right thing, as it does for the path of a masked copy's file."""
    return expression.path is not None or any(path[2:3] == ("path",) for path in expression.references)


def _read(value: Any, path: Iterable[str]) -> Any:
    """As far along the path as there is something."""
    with suppress(FlowError, KeyError, TypeError):
        for key in path:
            value = value[key]
    return value


def _words(value: Any) -> set[str]:
    return {word for leaf in _leaves(value) if isinstance(leaf, str) for word in _WORD.findall(leaf)}


def _numbers(value: Any) -> set[float]:
    return {leaf for leaf in _leaves(value) if type(leaf) in (int, float)}


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        with suppress(FlowError):
            yield from _leaves([*value, *value.values()])
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(each)
    else:
        yield value


def _is_alike(value: Json, twin: Json) -> bool:
    return type(value) is type(twin) and len(value) == len(twin)


def _without(value: Json, twin: Json, unknown: Collection[str | float]) -> Json:
    """A text or its pieces give way to the twin's, if that shows its mask: there the words around it are kept."""
    if isinstance(value, dict):
        twins = twin if isinstance(twin, dict) else {}
        return {_without(key, None, unknown): _without(each, twins.get(key), unknown) for key, each in value.items()}
    if isinstance(value, list) and _is_alike(value, twin):
        return [_without(*pair, unknown) for pair in zip(value, twin, strict=True)]
    if isinstance(value, list):
        shown: Json = [_without(each, None, unknown) for each in value]
    elif isinstance(value, str):
        shown = _WORD.sub(lambda word: MASK if word[0] in unknown else word[0], value)
    else:
        return MASK if type(value) in (int, float) and value in unknown else value
    shows_its_mask = type(twin) is type(value) and encode(twin).count(b"*") > encode(value).count(b"*")
    return twin if shown != value and shows_its_mask else shown


def _literals(node: tree.Node) -> Iterator[str]:
    if isinstance(node, tree.Literal) and isinstance(node.value, str):
        yield node.value
    for child in tree.children(node):
        yield from _literals(child)
