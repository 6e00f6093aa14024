"""Reads a file whose only fault as YAML is values that lack quotes, and shows each line as it should be."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from flowtool.language.text.issues import Invalid, Issue
from flowtool.language.text.yaml import UNSEEN_PROBLEMS, Document
from flowtool.values import clip

_MOST_LINES = 100
_LONGEST_LINE = 4_000
_MOST_CHARACTERS_READ = 2_000_000

# Each expression is blanked out with this, so that its own punctuation is not taken for YAML's.
_BLANK = "\x01"
_FROM_AN_OPENING = re.compile(r"\$\{\{(?:(?!\$\{\{).){0,2000}", re.DOTALL)
_INSIDE = re.compile(r"""'[^'\n]*'|"[^"\n]*"|[{}]""")
_HEAD = re.compile(r" *(?:- +)*(?:[\w.-]+: +)?")
_COMMENT = re.compile(r"\s+#[^\x01'\"]*\Z")
_FLOW_SCALAR = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|#.*|([^\s,\[\]{}:](?:(?!:\s| #)[^,\[\]{}])*)""")


class _Attempt(NamedTuple):
    document: Document | None
    issues: list[Issue]

    def trouble(self, after: int = 0) -> Issue | None:
        """The first mistake below a line that quotes might mend."""
        mendable = (issue for issue in self.issues if issue.code == "bad_yaml" and issue.line > after)
        return min(mendable, key=lambda issue: issue.line, default=None)

    def is_troubled_on(self, lines: range) -> bool:
        return any(issue.code == "bad_yaml" and issue.line in lines for issue in self.issues)


class _Mending(NamedTuple):
    text: str
    issue: Issue
    lines: range
    added: list[tuple[int, int]]


def load_with_quotes(text: str, load: Callable[[str, list[Issue]], Document]) -> tuple[Document, list[Issue]]:
    def attempt(text: str) -> _Attempt:
        issues: list[Issue] = []
        try:
            return _Attempt(load(text, issues), issues)
        except Invalid as invalid:
            return _Attempt(None, list(invalid.issues))

    current, mended, passed = attempt(text), list[_Mending](), 0
    for _ in range(min(_MOST_LINES, _MOST_CHARACTERS_READ // (len(text) + 1))):
        if not (trouble := current.trouble(passed)):
            break
        mending = _mending(text, trouble)
        if mending and not (after := attempt(mending.text)).is_troubled_on(mending.lines):
            text, current = mending.text, after
            mended.append(mending)
        else:
            passed = trouble.line
    if current.document is None:
        raise Invalid([*(each.issue for each in mended), *current.issues])
    document = replace(current.document, added=[place for each in mended for place in each.added])
    return document, [*(_with_path(each.issue, document) for each in mended), *current.issues]


def _mending(text: str, trouble: Issue) -> _Mending | None:
    if trouble.message in UNSEEN_PROBLEMS:
        return None
    blanked = _blanked(text)
    position = sum(len(line) + 1 for line in text.split("\n")[: trouble.line - 1])
    start = blanked.rfind("\n", 0, position) + 1
    line = blanked[start:].partition("\n")[0].rstrip()
    if len(line) > _LONGEST_LINE or not (spans := _needing_quotes(line, "flow" in trouble.message)):
        return None
    written = original = text[start : start + len(line)]
    for left, right in reversed(spans):
        written = written[:left] + _quoted(written[left:right], line[left:right]) + written[right:]
    first = text.count("\n", 0, start) + 1
    message = f"YAML misreads this value without the right quotes. Write: {clip(written.strip(), 600)}"
    return _Mending(
        text[:start] + written + text[start + len(line) :],
        Issue("bad_yaml", message, (), first, spans[0][0] + 1),
        range(first, first + written.count("\n") + 1),
        [(first, column) for column in _added_columns(original, written)],
    )


def _added_columns(old: str, new: str) -> Iterator[int]:
    position = 0
    for column, character in enumerate(new.partition("\n")[0] if len(new) > len(old) else "", 1):
        if old[position : position + 1] == character:
            position += 1
        else:
            yield column


def _needing_quotes(line: str, in_brackets: bool) -> list[tuple[int, int]]:
    value = _HEAD.sub("", line, count=1)
    start, value = len(line) - len(value), _COMMENT.sub("", value)
    opens = re.match(r"\[|\{(?!\{)", value)
    if (value.endswith(("]", "}", ",")) or "," in value) if opens else in_brackets:
        scalars = (each for each in _FLOW_SCALAR.finditer(line) if each[1] and re.search(r"\A!|\x01", each[1]))
        return [(each.start(), each.start() + len(each[1].rstrip())) for each in scalars]
    return [(start, start + len(value))] if value and (not opens or _BLANK in value) else []


def _blanked(text: str) -> str:
    def blank(found: re.Match[str]) -> str:
        braces = [each for each in _INSIDE.finditer(found[0]) if each[0] in "{}"]
        depths = accumulate(1 if each[0] == "{" else -1 for each in braces)
        end = next((each.end() for each, depth in zip(braces, depths, strict=True) if depth == 0), 0)
        return _BLANK * end + found[0][end:]

    return _FROM_AN_OPENING.sub(blank, text)


def _quoted(value: str, blanked: str) -> str:
    if re.fullmatch(r"""(['"])[^'"\\]*\1""", blanked):  # its own quotes clash with those in an expression
        value = value[1:-1]
    if '"' not in value and "\\" not in value:
        return f'"{value}"'
    return "'" + value.replace("'", "''") + "'"


def _with_path(issue: Issue, document: Document) -> Issue:
    before = [
        (column, len(at), at)
        for at, (line, column) in document.places.items()
        if line == issue.line and column <= issue.column
    ]
    return replace(issue, at=max(before, key=lambda each: each[:2])[2]) if before else issue
