"""Reads a variable in place of each expression in Python or JavaScript source."""

import re
from collections.abc import Callable

from flowtool_steps.script.inlined.variables import HOLE, Unsure, Variables

_PYTHON_TOKEN = re.compile(
    r"""(?s)#[^\n]*|(?P<prefix>\b[A-Za-z]{1,2})?(?P<quote>'{3}|"{3}|'|")(?P<body>(?:\\.|[^\\])*?)(?P=quote)|\0"""
)


def rewrite_python(source: str, variables: Variables) -> str:
    modules = {"os"}

    def rewrite(token: re.Match[str]) -> str:
        before, after = source[: token.start()], source[token.end() :]
        if HOLE not in token[0]:
            return token[0]
        if token[0] == HOLE and _stands_alone(before, after):
            modules.add("json")
            return f'json.loads(os.environ["{variables.next(as_json=True)}"])'
        if not token["quote"] or before.rstrip()[-1:] in ("'", '"') or after.lstrip()[:1] in ("'", '"'):
            raise Unsure
        if (token["prefix"] or "").lower() == "f" and not re.search(r"\{[^}]*\0", token["body"]):
            inner = "'" if token["quote"][0] == '"' else '"'
            return re.sub(HOLE, lambda _: f"{{os.environ[{inner}{variables.next()}{inner}]}}", token[0])
        if (token["prefix"] or "r").lower() != "r":
            raise Unsure
        return _joined(token, lambda: f'os.environ["{variables.next()}"]')

    rewritten = _PYTHON_TOKEN.sub(rewrite, source)
    if "__future__" in source:
        raise Unsure
    missing = [name for name in sorted(modules) if not re.search(rf"(?m)^import (\w+, )*{name}(,|$)", source)]
    return f"import {', '.join(missing)}\n{rewritten}" if missing else rewritten


_NODE_TOKEN = re.compile(
    r"""(?s)//[^\n]*|/\*.*?\*/|(?P<prefix>)(?P<quote>['"`])(?P<body>(?:\\.|[^\\])*?)(?P=quote)|/[^\n/]*['"`\0][^\n]*/|\0"""
)


def rewrite_node(source: str, variables: Variables) -> str:
    def rewrite(token: re.Match[str]) -> str:
        if HOLE not in token[0]:
            return token[0]
        if token[0] == HOLE and _stands_alone(source[: token.start()], source[token.end() :]):
            return f"JSON.parse(process.env.{variables.next(as_json=True)})"
        if token["quote"] == "`" and not re.search(r"\$\{[^}]*\0|\\\0", token["body"]):
            return re.sub(HOLE, lambda _: f"${{process.env.{variables.next()}}}", token[0])
        if token["quote"] not in ("'", '"'):
            raise Unsure
        return _joined(token, lambda: f"process.env.{variables.next()}")

    return _NODE_TOKEN.sub(rewrite, source)


def _stands_alone(before: str, after: str) -> bool:
    """As an operand: neither part of a word nor a statement of its own."""
    return bool(before.rpartition("\n")[2].strip()) and not re.search(r"[\w.\0]", before[-1] + after[:1].strip("."))


def _joined(literal: re.Match[str], read: Callable[[], str]) -> str:
    """A string literal as a sum of its texts and values."""
    if re.search(r"""\\\0""", literal["body"]) or (
        len(literal["quote"]) == 3 and literal["quote"][0] in literal["body"]
    ):
        raise Unsure
    opening, closing = (literal["prefix"] or "") + literal["quote"], literal["quote"]
    texts = filter(None, re.split(r"(\0)", literal["body"]))
    parts = [read() if text == HOLE else f"{opening}{text}{closing}" for text in texts]
    return parts[0] if len(parts) == 1 else f"({' + '.join(parts)})"
