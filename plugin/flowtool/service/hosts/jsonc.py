"""JSON with comments and trailing commas. An edit is spliced into the text, so no other byte moves."""

import json
import re
from collections.abc import Iterator, Sequence

from flowtool.values import Json

_STRING = r'"(?:\\.|[^"\\\n])*"'
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*[\s\S]*?\*/")
_STRING_OR_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_SPACE = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def parse(text: str) -> Json:
    """An error gives the line, and quotes nothing: these files hold secrets."""
    plain = _plain(text)
    return json.loads(plain) if plain.strip() else {}


def set_keys(text: str, at: Sequence[str], values: dict[str, Json]) -> str:
    if not _plain(text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    for key, value in values.items():
        text = _set(text, [*at, key], value)
    return text


def _set(text: str, path: list[str], value: Json) -> str:
    plain = _plain(text)
    start = plain.index("{")
    while True:
        key, *path = path
        members = {name: (begin, end) for name, begin, end in _members(plain, start)}
        if key not in members:
            break
        start, end = members[key]
        if not path:
            return text[:start] + _written(value, plain, _margin(plain, start)) + text[end:]
    return _append(text, plain, start, key, nested(path, value))


def nested(path: Sequence[str], value: Json) -> Json:
    return {path[0]: nested(path[1:], value)} if path else value


def _append(text: str, plain: str, opening: int, key: str, value: Json) -> str:
    closing = _DECODER.raw_decode(plain, opening)[1] - 1
    last = len(plain[:closing].rstrip())  # after the last value, and before any comma or comment that follows it
    end = len(text[:closing].rstrip())
    outer = _margin(plain, opening)
    margin = outer + _indent(plain)
    needs_comma = last > opening + 1 and "," not in _blank(_STRING_OR_COMMENT, text[last:end])
    rest = text[end:] if "\n" in text[end:closing] else f"\n{outer}{text[closing:]}"
    member = f"\n{margin}{json.dumps(key)}: {_written(value, plain, margin)}"
    return text[:last] + "," * needs_comma + text[last:end] + member + rest


def _members(plain: str, opening: int) -> Iterator[tuple[str, int, int]]:
    """Each key of an object, and where its value starts and ends."""

    def skip(position: int) -> int:
        return space.end() if (space := _SPACE.match(plain, position)) else position

    position = skip(opening + 1)
    while plain[position] != "}":
        key, position = _DECODER.raw_decode(plain, position)
        start = skip(position)
        end = _DECODER.raw_decode(plain, start)[1]
        yield key, start, end
        position = skip(end)


def _plain(text: str) -> str:
    """Strict JSON, with each character where it was."""
    return _blank(_STRING_OR_LAST_COMMA, _blank(_STRING_OR_COMMENT, text))


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)


def _written(value: Json, plain: str, margin: str) -> str:
    return json.dumps(value, indent=_indent(plain), ensure_ascii=False).replace("\n", "\n" + margin)


def _indent(plain: str) -> str:
    return found[1] if (found := re.search(r'^([ \t]+)"', plain, re.MULTILINE)) else "  "


def _margin(plain: str, position: int) -> str:
    line = plain[plain.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]
