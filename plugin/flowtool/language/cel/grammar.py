"""cel-python's grammar, run by lark. Importing `celpy` itself would load its evaluator."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source, find_spec
from pathlib import Path
from threading import get_ident
from typing import Any
from zlib import crc32

from flowtool.language.cel.tokens import Token

_TERMINALS = "UINT_LIT FLOAT_LIT INT_LIT MLSTRING_LIT STRING_LIT BYTES_LIT BOOL_LIT NULL_LIT IDENT"


class Unexpected(Exception):
    """The grammar has no place for the token at `position`, which is past the last one at the end."""

    def __init__(self, position: int) -> None:
        self.position = position


def _grammar() -> str:
    package = find_spec("celpy")
    assert package
    assert package.origin
    text = Path(package.origin).with_name("cel.lark").read_text(encoding="utf-8")
    productions = text[text.index("\nexpr ") : text.index("\nINT_LIT")]
    return f"{productions}\n%declare {_TERMINALS}\n"


def _parser(rules: type) -> Any:
    """Its tables take 50 ms to work out, so they are kept, and trusted, with this module's bytecode."""
    import lark

    grammar = _grammar()
    key = crc32((lark.__version__ + grammar + rules.__module__ + rules.__name__).encode())
    kept = Path(f"{cache_from_source(__file__)}.{key:x}.lark")
    with suppress(Exception), kept.open("rb") as file:  # absent or damaged
        return lark.Lark.load(file)
    parser = lark.Lark(
        grammar,
        start="expr",
        parser="lalr",
        lexer="basic",
        transformer=rules,
        keep_all_tokens=True,
        maybe_placeholders=False,
    )
    draft = kept.with_suffix(f".{os.getpid()}-{get_ident()}")
    with suppress(OSError):
        with draft.open("wb") as output:
            parser.save(output)
        draft.replace(kept)
    return parser


@cache
def load(rules: type) -> Callable[[list[Token]], Any]:
    """A parser that calls the attribute of `rules` named for each rule that it completes."""
    import lark

    parser = _parser(rules)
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
