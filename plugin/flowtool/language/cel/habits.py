"""Errors for what other languages write: each names the word used here, with a fix if it is certain."""

import re
from difflib import get_close_matches

from flowtool.language.cel.errors import ExpressionError
from flowtool.language.cel.functions import FUNCTIONS
from flowtool.language.cel.tokens import CLOSING, OPENING, Token, replaced, tokenize
from flowtool.language.cel.tree import Name, Node
from flowtool.values import clip


def _by_word(table: dict[str, str]) -> dict[str, str]:
    return {word: here for here, words in table.items() for word in words.split()}


_CONSTANTS = _by_word({"null": "None nil NULL undefined", "true": "True TRUE", "false": "False FALSE"})
_OPERATORS = _by_word({"&&": "and AND &", "||": "or OR", "==": "= ===", "!=": "!== <>", ",": "=>"})
_SYNTAX_HINTS = _by_word(
    {
        "write a call, as in x.size() or x.map(v, v.name); for 'or', write ||": "|",
        "write default(a.b, fallback) for what may be missing or null": "?? ?. .?",
        "write condition ? a : b": "if else then",
        "write items.map(x, …) or items.filter(x, …)": "for lambda",
        "write == or !=": "is",
        "write math.pow(x, y)": "** ^",
        "join text with +": "~ `",
        "this string is never closed": "' \"",
        "write names bare, as in inputs.name or steps.ID.data, with no $ or ${{ }}": "$",
    }
)
# The same function under another name, keyed in lower case without underscores.
_RENAMED = _by_word(
    {
        "size": "len length",
        "string": "str tostring",
        "double": "float parsefloat number tonumber",
        "int": "parseint",
        "upperAscii": "upper toupper touppercase uppercase",
        "lowerAscii": "lower tolower tolowercase lowercase",
        "trim": "strip",
        "contains": "includes",
        "replace": "replaceall",
        "sort": "sorted",
        "reverse": "reversed",
        "distinct": "unique uniq",
        "flatten": "flat",
        "exists": "any some",
        "all": "every",
        "filter": "where",
        "default": "orvalue coalesce ifnull",
        "parseJson": "fromjson json.parse json.loads",
        "toJson": "json.stringify json.dumps",
        "keys": "object.keys",
        "values": "object.values",
        "min": "math.min",
        "max": "math.max",
    }
) | {spelling.lower(): name for name in FUNCTIONS for spelling in (name, name.rpartition(".")[2])}
_RENAMED |= {name.lower(): name for name in FUNCTIONS}
_FUNCTION_HINTS = _by_word(
    {
        "write default(a.key, fallback)": "get",
        "write items.filter(x, …).size()": "count",
        "write items.filter(x, …).first()": "find",
        "write map.transformList(key, value, …)": "items entries enumerate",
        "write items + [item]": "append push concat",
        "write size(x) == 0": "isempty empty",
        "write items.sum() / items.size()": "avg average mean",
        "write sum(), min(), max() or groupBy()": "reduce fold",
        "write text.matches(pattern) or regex.extract(text, pattern)": "match test search",
        "write formatTime(time, '%Y-%m-%d')": "strftime date formatdate",
        "write round(x, digits) or '%.2f'.format([x])": "tofixed",
        "write urlPath(x); a value inside a URL is encoded without it": "urlencode encodeuricomponent",
        "write condition ? a : b": "if",
        "put the step under `finally`, which runs whatever happened": "always",
        "put the step under `on_error`, or give that step `on_error: continue` and test its `status`": "failure",
        "a step runs only after success anyway: drop the condition": "success",
    }
)
_ENDS_A_TEST = frozenset({"&&", "||", "and", "or", "?", ":", ","})


def check_name(source: str, token: Token) -> None:
    if here := _CONSTANTS.get(token.text):
        raise _respelled("bad_expression", source, token, here)
    if token.text == "not":
        raise _negation(source, token)


def syntax_error(source: str, tokens: list[Token], position: int) -> ExpressionError:
    if position == len(tokens):
        return ExpressionError(
            "bad_expression",
            f"The expression {'ends early' if tokens else 'is empty'}",
            start=tokens[-1].start if tokens else 0,
        )
    token = tokens[position]
    if braced := re.fullmatch(r"(?:\$?\{\{|\$\{)([^{}]+)\}\}?", source):
        return ExpressionError("bad_expression", "Write the expression without these braces", braced[1].strip())
    if token.text == "not":
        return _negation(source, token)
    if position and tokens[position - 1].text == "not":
        return _negation(source, tokens[position - 1])
    if here := _OPERATORS.get(token.text):
        error = _respelled("bad_expression", source, token, here)
        if token.text == "=" and _in_call(tokens, position):
            error.fixed = None  # it may be a keyword argument
        return error
    hint = _SYNTAX_HINTS.get(token.text) or _SYNTAX_HINTS.get(tokens[position - 1].text if position else "")
    if token.text == ":" and _opener(tokens, position).text == "[":
        hint = "write items.slice(start, end) or text.substring(start, end)"
    message = f"Unexpected {clip(token.text, 40)} at character {token.start + 1}"
    return ExpressionError("bad_expression", f"{message}: {hint}" if hint else message, start=token.start)


def unknown_function(source: str, receiver: Node | None, word: Token) -> ExpressionError:
    if word.text == "not":
        return _negation(source, word)
    spellings = [word]
    if isinstance(receiver, Name):
        spellings.insert(0, word._replace(text=f"{receiver.name}.{word.text}", start=receiver.start))
    for spelling in spellings:
        if here := _RENAMED.get(_folded(spelling.text)):
            error = _respelled("unknown_function", source, spelling, here)
            if "." in here and receiver and spelling is word:
                error.fixed = None  # a namespace takes the receiver's place
            return error
    hint = _FUNCTION_HINTS.get(_folded(word.text))
    if not hint and (close := get_close_matches(_folded(clip(word.text, 40)), _RENAMED, 1, 0.82)):
        hint = f"did you mean {FUNCTIONS[_RENAMED[close[0]]].signature}?"
    message = f"There is no function {clip(word.text, 40)}"
    return ExpressionError("unknown_function", f"{message}: {hint}" if hint else message, start=word.start)


def _folded(word: str) -> str:
    return word.lower().replace("_", "")


def _respelled(code: str, source: str, token: Token, here: str) -> ExpressionError:
    shown = "a comma" if here == "," else here
    fixed = replaced(source, token.start, token.end, here)
    return ExpressionError(code, f"Write {shown} in place of {token.text}", fixed, token.start)


def _negation(source: str, word: Token) -> ExpressionError:
    """`!` binds tighter than `not`, so the fix puts the whole test in brackets."""
    tokens = tokenize(source)
    position = tokens.index(word)
    before, after = _test(tokens[:position][::-1], CLOSING), _test(tokens[position + 1 :], OPENING)
    fixed = None
    if after and bool(before) == (after[0].text == "in"):
        start, end = (before[-1] if before else word).start, after[-1].end
        test = source[start : word.start] + source[after[0].start : end]
        simple = all(token.type in ("IDENT", ".") for token in before + after)
        fixed = replaced(source, start, end, f"!{test}" if simple else f"!({test})")
    return ExpressionError("bad_expression", "Write ! in place of not, as in !(a in b)", fixed, word.start)


def _test(tokens: list[Token], entering: frozenset[str]) -> list[Token]:
    """The leading tokens that make up one operand of `&&`."""
    depth = 0
    for count, token in enumerate(tokens):
        if token.text in OPENING | CLOSING:
            depth += 1 if token.text in entering else -1
        if depth < 0 or (depth == 0 and token.text in _ENDS_A_TEST):
            return tokens[:count]
    return tokens


def _opener(tokens: list[Token], position: int) -> Token:
    """The innermost bracket that is open at a position, else the token there."""
    unclosed = [tokens[position]]
    for token in tokens[:position]:
        if token.text in OPENING:
            unclosed.append(token)
        elif token.text in CLOSING:
            unclosed.pop()
    return unclosed[-1]


def _in_call(tokens: list[Token], position: int) -> bool:
    """Whether a lone word that starts an argument comes just before the position."""
    opener = tokens.index(_opener(tokens, position))
    called = 0 < opener < position and tokens[opener - 1].type == "IDENT"
    return called and tokens[position - 2].text in ("(", ",")
