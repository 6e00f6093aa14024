"""A value as it is written: its literal texts and its `${{ }}` expressions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from flowtool.errors import FlowError
from flowtool.values import clip

_OPENING = re.compile(r"\$?\$\{\{")
_TOKEN = re.compile(
    r"""(?<!\w)[bB]?[rR](?:\"\"\".*?\"\"\"|'''.*?'''|"[^"\n]*"|'[^'\n]*')"""
    r"""|\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\\.|[{}]""",
    re.DOTALL,
)


class Unclosed(FlowError):
    def __init__(self, message: str, start: int) -> None:
        super().__init__("bad_expression", message)
        self.start = start


class Piece(NamedTuple):
    text: str
    is_expression: bool
    start: int
    end: int


def split(text: str) -> Iterator[Piece]:
    """The literal texts and the expressions of a value, in order."""
    position = 0
    while opening := _OPENING.search(text, position):
        yield Piece(text[position : opening.start()], False, position, opening.start())
        if opening[0] == "$${{":
            position = opening.end()
            yield Piece("${{", False, opening.start(), position)
        else:
            position = _closing(text, opening.end()) + 2
            yield Piece(text[opening.end() : position - 2], True, opening.start(), position)
    yield Piece(text[position:], False, position, len(text))


def _closing(text: str, start: int) -> int:
    """Where the expression ends: at the first `}}` outside its own texts and maps."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] == "}" and depth <= 0 and text.startswith("}}", token.start()):
            return token.start()
        depth += (token[0] == "{") - (token[0] == "}")
    if (nearest := text.find("}}", start)) >= 0:
        return nearest  # unbalanced, and the expression's own error says where
    problem = (
        f"`{clip(text[start - 3 :], 60)}` has no closing `}}}}`. If it holds ` #`, quote the whole value;"
        " for the characters `${{` themselves, write `$${{`"
    )
    raise Unclosed(problem, start - 3)
