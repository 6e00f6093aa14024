"""Reads a variable in place of each expression in shell source, quoted for where it stands."""

import re

from flowtool_steps.script.inlined.variables import HOLE, Unsure, Variables

# Where the value is the command itself, or becomes source for another interpreter.
_RUNS_ITS_VALUE = re.compile(
    r"""(?m)(?:^|[;|&(])[ \t]*["']?\0|(?:\b(?:eval|ssh|awk)\b|\b(?:\w*sh|python3?|node|perl|ruby) +-\w*[ce]\b).*\0"""
)
_SHELL_TOKEN = re.compile(
    r"""(?s)\\.|\$\(\(|\(\(|\$\(|\$\{[^}]*\}|\$'(?:\\.|[^\\'])*'|<<<|<<-?[ ]*(?P<quote>['"\\]?)(?P<end>\w+)['"]?|."""
)


def rewrite_shell(source: str, variables: Variables) -> str:
    parts: list[str] = []
    inside: list[str] = []  # the quotes and brackets that are open
    documents: list[re.Match[str]] = []
    code: list[str] = []  # the commands alone, without comments and here-documents
    position = 0
    while token := _SHELL_TOKEN.match(source, position):
        text, end, quoted = token[0], token.end(), inside[-1:] == ['"']
        if text == HOLE:
            if "((" in inside or "`" in inside or source[position - 1 : position] == "$":
                raise Unsure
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
        elif HOLE in text:
            raise Unsure
        elif token["end"] and not quoted and "((" not in inside:
            documents.append(token)
        else:
            _nest(inside, text, quoted)
        parts.append(text)
        code.append(source[position:end])
        position = end
    if inside or _RUNS_ITS_VALUE.search(re.sub(r"\\\n", " ", "".join(code))):
        raise Unsure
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


def _in_text(text: str, variables: Variables) -> str:
    if re.search(r"[\\$]\0", text):
        raise Unsure
    return re.sub(r"\0(?=(.?))", lambda hole: _reference(variables.next(), hole[1], quoted=True), text)


def _single_quoted(text: str, variables: Variables) -> str:
    if HOLE not in text:
        return text
    parts = re.split(r"(\0)", text[1:-1])
    if len(text) < 3 or not text.endswith("'"):
        raise Unsure
    return "".join(f'"${variables.next()}"' if part == HOLE else f"'{part}'" for part in parts if part)


def _documents(source: str, start: int, openings: list[re.Match[str]], variables: Variables) -> tuple[int, str]:
    """Where the here-documents that begin at `start` end, and their new text."""
    parts = []
    while openings:
        opening = openings.pop(0)
        closing = re.compile(rf"(?m)^\t*{opening['end']}$\n?|\Z").search(source, start)
        assert closing
        body, start = source[start : closing.end()], closing.end()
        if HOLE in body and (opening["quote"] or "$(" in body or "`" in body):
            raise Unsure
        parts.append(_in_text(body, variables))
    return start, "".join(parts)


def _line_end(source: str, position: int) -> int:
    return end if (end := source.find("\n", position)) >= 0 else len(source)
