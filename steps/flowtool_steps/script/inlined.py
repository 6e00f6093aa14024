"""Rewrites source that holds `${{ }}` so that it reads each value from the environment."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from flowtool.step import Json
from flowtool.step.pieces import Piece

# Stands for each expression while the source is scanned.
_HOLE = "\0"


class _Unsure(Exception):
    """A value stands where no rewriting is certain to keep the meaning and make it safe."""


@dataclass
class _Variables:
    """Names each value in turn."""

    expressions: Iterator[str]
    taken: set[str]
    given: Mapping[str, Json]
    added: dict[str, str] = field(default_factory=dict)

    def next(self, *, as_json: bool = False) -> str:
        expression = next(self.expressions)
        if as_json and expression.startswith("secrets"):
            raise _Unsure
        value = f"${{{{ toJson({expression}) }}}}" if as_json else f"${{{{ {expression} }}}}"
        for name, held in (*self.given.items(), *self.added.items()):
            if held == value and name.isidentifier():
                return name
        name = stem = _name_for(expression)
        for number in range(2, len(self.taken) + 3):
            if name not in self.taken:
                break
            name = f"{stem}_{number}"
        self.taken.add(name)
        self.added[name] = value
        return name


def _name_for(expression: str) -> str:
    """Prefixed, so that an input called `path` or `home` does not replace the system's variable."""
    if secret := re.fullmatch(r"secrets\.(\w+)", expression, re.ASCII):
        return secret[1]
    if not re.fullmatch(r"[A-Za-z_][\w.]{0,60}", expression, re.ASCII):
        return "VALUE"
    first, *rest = expression.upper().split(".")
    prefix = {"INPUTS": "INPUT", "STEPS": "STEP"}.get(first, first if rest or first == "ITEM" else f"ITEM_{first}")
    return "_".join([prefix, *(part for part in rest if part != "DATA")])


def moved_to_env(pieces: list[Piece], written: Mapping[str, Json]) -> tuple[str, dict[str, str]] | None:
    """The new source and the variables to add, or None if that is not certain to be right."""
    source, given = written["run"], written.get("env", {})
    rewrite = _REWRITERS.get(str(written.get("shell", "bash")))
    expressions = [piece.text.strip() for piece in pieces if piece.is_expression]
    if not rewrite or not isinstance(given, dict) or _HOLE in source or len(expressions) > 100 or len(source) > 50_000:
        return None
    holed = "".join(_HOLE if piece.is_expression else source[piece.start : piece.end] for piece in pieces)
    variables = _Variables(iter(expressions), {*given, *re.findall(r"\w+", holed)}, given)
    try:
        rewritten = rewrite(holed, variables)
    except _Unsure:
        return None
    return None if _HOLE in rewritten else (rewritten, variables.added)


# Where the value is the command itself, or becomes source for another interpreter.
_RUNS_ITS_VALUE = re.compile(
    r"""(?m)(?:^|[;|&(])[ \t]*["']?\0|(?:\b(?:eval|ssh|awk)\b|\b(?:\w*sh|python3?|node|perl|ruby) +-\w*[ce]\b).*\0"""
)
_SHELL_TOKEN = re.compile(
    r"""(?s)\\.|\$\(\(|\(\(|\$\(|\$\{[^}]*\}|\$'(?:\\.|[^\\'])*'|<<<|<<-?[ ]*(?P<quote>['"\\]?)(?P<end>\w+)['"]?|."""
)


def _shell(source: str, variables: _Variables) -> str:
    parts: list[str] = []
    inside: list[str] = []  # the quotes and brackets that are open
    documents: list[re.Match[str]] = []
    code: list[str] = []  # the commands alone, without comments and here-documents
    position = 0
    while token := _SHELL_TOKEN.match(source, position):
        text, end, quoted = token[0], token.end(), inside[-1:] == ['"']
        if text == _HOLE:
            if "((" in inside or "`" in inside or source[position - 1 : position] == "$":
                raise _Unsure
            text = _reference(variables.next(), source[end : end + 1] if quoted else '"', quoted)
        elif text == "'" and not quoted:
            end = source.find("'", end) + 1 or len(source)
            text = _single_quoted(source[position:end], variables)
        elif text == "#" and not quoted and source[position - 1 : position] in ("", " ", "\n", "\t"):
            end = _line_end(source, position)
            parts.append(_in_text(source[position:end], variables))
            position = end
            continue
        elif text == "\n" and documents and not quoted:
            end, text = _documents(source, end, documents, variables)
            parts.append("\n" + text)
            code.append("\n")
            position = end
            continue
        elif _HOLE in text:
            raise _Unsure
        elif token["end"] and not quoted and "((" not in inside:
            documents.append(token)
        else:
            _nest(inside, text, quoted)
        parts.append(text)
        code.append(source[position:end])
        position = end
    if inside or _RUNS_ITS_VALUE.search(re.sub(r"\\\n", " ", "".join(code))):
        raise _Unsure
    return "".join(parts)


def _nest(inside: list[str], text: str, quoted: bool) -> None:
    if text in ('"', "`") and inside[-1:] == [text]:
        inside.pop()
    elif text in ('"', "`", "$(") or (text == "(" and not quoted):
        inside.append(text)
    elif text == "$((" or (text == "((" and not quoted):
        inside += ["((", "(("]
    elif text == ")" and inside and not quoted:
        inside.pop()


def _reference(name: str, following: str, quoted: bool) -> str:
    variable = f"${{{name}}}" if re.match(r"[\w\[\0]", following) else f"${name}"
    return variable if quoted else f'"{variable}"'


def _in_text(text: str, variables: _Variables) -> str:
    if re.search(r"[\\$]\0", text):
        raise _Unsure
    return re.sub(r"\0(?=(.?))", lambda hole: _reference(variables.next(), hole[1], quoted=True), text)


def _single_quoted(text: str, variables: _Variables) -> str:
    if _HOLE not in text:
        return text
    parts = re.split(r"(\0)", text[1:-1])
    if len(text) < 3 or not text.endswith("'"):
        raise _Unsure
    return "".join(f'"${variables.next()}"' if part == _HOLE else f"'{part}'" for part in parts if part)


def _documents(source: str, start: int, openings: list[re.Match[str]], variables: _Variables) -> tuple[int, str]:
    """Where the here-documents that begin at `start` end, and their new text."""
    parts = []
    while openings:
        opening = openings.pop(0)
        closing = re.compile(rf"(?m)^\t*{opening['end']}$\n?|\Z").search(source, start)
        assert closing
        body, start = source[start : closing.end()], closing.end()
        if _HOLE in body and (opening["quote"] or "$(" in body or "`" in body):
            raise _Unsure
        parts.append(_in_text(body, variables))
    return start, "".join(parts)


def _line_end(source: str, position: int) -> int:
    return end if (end := source.find("\n", position)) >= 0 else len(source)


_PYTHON_TOKEN = re.compile(
    r"""(?s)#[^\n]*|(?P<prefix>\b[A-Za-z]{1,2})?(?P<quote>'{3}|"{3}|'|")(?P<body>(?:\\.|[^\\])*?)(?P=quote)|\0"""
)


def _python(source: str, variables: _Variables) -> str:
    modules = {"os"}

    def rewrite(token: re.Match[str]) -> str:
        before, after = source[: token.start()], source[token.end() :]
        if _HOLE not in token[0]:
            return token[0]
        if token[0] == _HOLE and _stands_alone(before, after):
            modules.add("json")
            return f'json.loads(os.environ["{variables.next(as_json=True)}"])'
        if not token["quote"] or before.rstrip()[-1:] in ("'", '"') or after.lstrip()[:1] in ("'", '"'):
            raise _Unsure
        if (token["prefix"] or "").lower() == "f" and not re.search(r"\{[^}]*\0", token["body"]):
            inner = "'" if token["quote"][0] == '"' else '"'
            return re.sub(_HOLE, lambda _: f"{{os.environ[{inner}{variables.next()}{inner}]}}", token[0])
        if (token["prefix"] or "r").lower() != "r":
            raise _Unsure
        return _joined(token, lambda: f'os.environ["{variables.next()}"]')

    rewritten = _PYTHON_TOKEN.sub(rewrite, source)
    if "__future__" in source:
        raise _Unsure
    missing = [name for name in sorted(modules) if not re.search(rf"(?m)^import (\w+, )*{name}(,|$)", source)]
    return f"import {', '.join(missing)}\n{rewritten}" if missing else rewritten


_NODE_TOKEN = re.compile(
    r"""(?s)//[^\n]*|/\*.*?\*/|(?P<prefix>)(?P<quote>['"`])(?P<body>(?:\\.|[^\\])*?)(?P=quote)|/[^\n/]*['"`\0][^\n]*/|\0"""
)


def _node(source: str, variables: _Variables) -> str:
    def rewrite(token: re.Match[str]) -> str:
        if _HOLE not in token[0]:
            return token[0]
        if token[0] == _HOLE and _stands_alone(source[: token.start()], source[token.end() :]):
            return f"JSON.parse(process.env.{variables.next(as_json=True)})"
        if token["quote"] == "`" and not re.search(r"\$\{[^}]*\0|\\\0", token["body"]):
            return re.sub(_HOLE, lambda _: f"${{process.env.{variables.next()}}}", token[0])
        if token["quote"] not in ("'", '"'):
            raise _Unsure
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
        raise _Unsure
    opening, closing = (literal["prefix"] or "") + literal["quote"], literal["quote"]
    texts = filter(None, re.split(r"(\0)", literal["body"]))
    parts = [read() if text == _HOLE else f"{opening}{text}{closing}" for text in texts]
    return parts[0] if len(parts) == 1 else f"({' + '.join(parts)})"


_REWRITERS = {"bash": _shell, "sh": _shell, "python": _python, "node": _node}
