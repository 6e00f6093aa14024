"""An expression that reads masked data is masked too, so that a name or a text in it still finds what it stands for.

A password such as `postgres` is also part of ordinary keys and values.
"""

from functools import lru_cache

from msgspec.structs import asdict, replace

from flowtool.language.cel import Expression, tree
from flowtool.runtime.secrecy.masking import MASK, Masker

_NOT_DATA = ("secrets", "run", "workflow", "project")
_TAKE_A_PATTERN = ("matches", "regex.extract", "regex.extractAll", "regex.replace")


@lru_cache(maxsize=1024)
def masked_expression(masker: Masker, expression: Expression) -> Expression:
    if not masker.finds(expression.source.encode(errors="replace")):
        return expression
    return Expression(expression.source, _masked(expression.tree, masker))


def _masked(node: tree.Node, masker: Masker, mask: str = MASK) -> tree.Node:
    if (path := tree.path_of(node)) and (path[0] in _NOT_DATA or (path[0] == "steps" and not path[3:])):
        return node
    match node:
        case tree.Literal(value=str(text)) if (shown := masker.value(text)) != text:
            return replace(node, value=shown.replace(MASK, mask))
        case tree.Select():
            return replace(node, target=_masked(node.target, masker), field=masker.value(node.field))
        case tree.Call(arguments=(subject, pattern, *rest)) if node.name in _TAKE_A_PATTERN:
            arguments = _masked(subject, masker), _masked(pattern, masker, r"(?:\*\*\*)")
            return replace(node, arguments=(*arguments, *(_masked(each, masker) for each in rest)))
    return replace(node, **{name: _masked_part(part, masker) for name, part in asdict(node).items()})


def _masked_part(part: object, masker: Masker) -> object:
    if isinstance(part, tuple):
        return tuple(_masked_part(each, masker) for each in part)
    return _masked(part, masker) if isinstance(part, tree.Node) else part
