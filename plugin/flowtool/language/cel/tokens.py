"""Source text to tokens, and the values of literals.

cel-python's own terminals are not used: its string pattern takes exponential time on an unclosed
string, and it lacks quoted fields and trailing commas.
"""

import math
import re
from typing import NamedTuple

from flowtool.language.cel.errors import ExpressionError
from flowtool.values import clip

MAX_NESTING = 32
OPENING, CLOSING = frozenset("([{"), frozenset(")]}")

_TOKEN = r"""(?sx) (?: \s | //[^\n]* )*+ (?:
    (?P<STRING_LIT>
        (?:[bB]?[rR]|[rR][bB]) (?: '{3}.*?'{3} | "{3}.*?"{3} | '[^']*+' | "[^"]*+" )
      | [bB]? (?: '{3}(?:\\.|[^\\])*?'{3} | "{3}(?:\\.|[^\\])*?"{3}
                | '(?:\\.|[^\\'])*+' | "(?:\\.|[^\\"])*+" ) )
  | (?P<IDENT> [_a-zA-Z][_a-zA-Z0-9]* | (?<=\.)`[^`]+` )
  | (?P<FLOAT_LIT> [0-9]*+\.[0-9]+(?:[eE][+-]?[0-9]+)? | [0-9]++[eE][+-]?[0-9]+ )
  | (?P<INT_LIT> (?:0[xX][0-9a-fA-F]+|[0-9]+)[uU]? )
  | (?P<SYMBOL> [=!]==? | [<>]= | <> | => | \|\| | && | \?\? | \?\.(?![0-9]) | \.\? | \*\* | . )
  | \Z )"""
_ESCAPE = r"(?s)\\([0-3][0-7]{2}|[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_KEYWORDS = {"true": "BOOL_LIT", "false": "BOOL_LIT", "null": "NULL_LIT", "in": "in"}


class Token(NamedTuple):
    type: str  # the grammar's name for it; an operator stands for itself
    text: str
    start: int
    end: int


def tokenize(source: str) -> list[Token]:
    tokens: list[Token] = []
    depth, previous = 0, ""
    for match in re.finditer(_TOKEN, source):
        if not (group := match.lastgroup):
            break
        text, kind = match[group], group
        if group == "SYMBOL":
            kind = text
            depth += (text in OPENING) - (text in CLOSING)
            if depth > MAX_NESTING:
                raise ExpressionError("too_deep", f"An expression may nest {MAX_NESTING} levels at most")
            if previous == "," and text in "]}":
                tokens.pop()
        elif previous != ".":
            kind = _KEYWORDS.get(text, group)
        tokens.append(Token(kind, text, *match.span(group)))
        previous = text
    return tokens


def replaced(source: str, start: int, end: int, text: str) -> str:
    return source[:start] + text + source[end:]


def value_of(token: Token, source: str) -> str | int | float | bool | bytes | None:
    text = token.text
    if token.type == "STRING_LIT":
        return _string(token, source)
    if token.type in ("BOOL_LIT", "NULL_LIT"):
        return {"true": True, "false": False}.get(text)
    if token.type == "INT_LIT" and len(text) <= 300:
        return int(text.rstrip("uU"), 16 if text[1:2] in ("x", "X") else 10)
    if token.type == "FLOAT_LIT" and math.isfinite(float(text)):
        return float(text)
    raise ExpressionError("bad_expression", f"The number {clip(text, 40)} is too large")


def _string(token: Token, source: str) -> str | bytes:
    quoted = token.text.lstrip("bBrR")
    prefix = token.text[: -len(quoted)].lower()
    quotes = 3 if len(quoted) >= 6 and quoted[:3] == quoted[0] * 3 else 1
    body = quoted[quotes:-quotes]
    if "b" in prefix:
        body = body.encode().decode("latin-1")

    def unescape(match: re.Match[str]) -> str:
        escape = match[1]
        if escape in _ESCAPED:
            return _ESCAPED[escape]
        if len(escape) == 1:
            # With \b or the like beside it, nobody can tell which backslashes are a pattern's.
            certain = not _ESCAPED.keys() & set(re.findall(_ESCAPE, body))
            raise ExpressionError(
                "bad_expression",
                f"\\{escape} is not an escape: double the backslash, or write a raw string, r'…'",
                replaced(source, token.start, token.start, "r") if certain else None,
            )
        code = int(escape, 8) if escape[0].isdigit() else int(escape[1:], 16)
        if code > (0xFF if "b" in prefix else 0x10FFFF) or 0xD800 <= code <= 0xDFFF:
            raise ExpressionError("bad_expression", f"\\{escape} is not a character here")
        return chr(code)

    if "r" not in prefix and "\\" in body:
        body = re.sub(_ESCAPE, unescape, body)
    return body.encode("latin-1") if "b" in prefix else body
