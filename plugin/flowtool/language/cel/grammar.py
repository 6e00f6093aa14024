"""cel-python's grammar, run by lark. Importing `celpy` itself would load its evaluator."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from flowtool.language.cel.tokens import Token

_TERMINALS = "UINT_LIT FLOAT_LIT INT_LIT MLSTRING_LIT STRING_LIT BYTES_LIT BOOL_LIT NULL_LIT IDENT"


class Unexpected(Exception):
    """The grammar has no place for the token at `position`, which is past the last one at the end."""

    def __init__(self, position: int) -> None:
        self.position = position


@cache
def load(rules: object) -> Callable[[list[Token]], Any]:
    """A parser that calls the attribute of `rules` named for each rule that it completes."""
    import lark

    package = find_spec("celpy")
    assert package
    assert package.origin
    text = Path(package.origin).with_name("cel.lark").read_text(encoding="utf-8")
    productions = text[text.index("\nexpr ") : text.index("\nINT_LIT")]
    parser = lark.Lark(
        f"{productions}\n%declare {_TERMINALS}\n",
        start="expr",
        parser="lalr",
        lexer="basic",
        transformer=rules,
        keep_all_tokens=True,
        maybe_placeholders=False,
    )
    names = {terminal.pattern.value: terminal.name for terminal in parser.terminals}

    def parse(tokens: list[Token]) -> Any:
        feed = parser.parse_interactive("").feed_token
        position = 0
        try:
            for token in tokens:
                feed(lark.Token(names.get(token.type, token.type), token))
                position += 1
            return feed(lark.Token("$END", ""))
        except lark.UnexpectedToken:
            raise Unexpected(position) from None

    return parse
