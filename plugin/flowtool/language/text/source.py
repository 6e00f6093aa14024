"""A file's text, and the reading of it that collects issues."""

import os
import re
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path

from flowtool.language.settings.limits import Limits
from flowtool.language.text.issues import Invalid, Issue
from flowtool.language.text.repairs import Edit, Patch, edited, innermost, put
from flowtool.language.text.yaml import Document, load_yaml
from flowtool.values import Json, Location

_MOST_ISSUES = 200
_NUMBER_SIGN = re.compile(r" {1,80}#(?:\d.{0,200})?\$\{\{")
_SETTINGS = {"too_large": " (limits.file_bytes)", "too_deep": " (limits.depth)"}


@dataclass(frozen=True)
class Source:
    name: str
    file: str
    """As messages show it."""
    folder: str
    text: str
    presets: dict[str, dict[str, Json]] = field(default_factory=dict)
    """The entries of the config's `agents` that it names, which a run keeps as it keeps the text."""


def tool_name(name: str) -> str:
    """What a workflow is called, from its file's stem: a name that every host takes for a tool."""
    return re.sub(r"[^a-z0-9_]", "_", name.lower())


def read_text(path: Path, shown: str, max_bytes: int) -> str:
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            raw = file.read(max_bytes + 1) or b""
        if len(raw) <= max_bytes:
            return raw.decode("utf-8-sig")
        issue = Issue("too_large", f"the file is larger than {max_bytes:,} bytes{_SETTINGS['too_large']}")
    except OSError as error:
        issue = Issue("unreadable", f"the file can't be read: {error.strerror}")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        issue = Issue("bad_encoding", "the file is not UTF-8: save it with that encoding", line=line)
    raise Invalid([replace(issue, file=shown)])


class Reading:
    """A parsed file and the issues found in it so far."""

    def __init__(self, text: str, file: str, limits: Limits) -> None:
        self.file = file
        self.document, found = _load(text, file, limits)
        self.issues = [replace(issue, file=file) for issue in found]
        self._edits: dict[Location, dict[Edit, str]] = {}
        """For each text, its edits and the message of each one's issue."""

    def anew(self, document: Document | None = None) -> "Reading":
        """A reading of the same file, or of a repaired form of it, with no issues yet."""
        reading = copy(self)
        reading.document, reading.issues, reading._edits = document or self.document, [], {}
        return reading

    @property
    def spellings(self) -> Mapping[Location, str]:
        return self.document.spellings

    def line(self, at: Location, lines_down: int = 0) -> int:
        """The line of the value at `at`, or of the line within it where it is a `|` text."""
        first = self.document.blocks.get(at)
        return self.document.place(at)[0] if first is None else first + lines_down

    def report(
        self,
        code: str,
        message: str,
        at: Location,
        *,
        offset: int | None = None,
        repair: Patch | None = None,
        edit: Edit | None = None,
        warning: bool = False,
    ) -> None:
        """`offset` is a position in the text at `at`, and `edit` a repair of that text."""
        if edit:
            self._edits.setdefault(at, {})[edit] = message
        if any((each.at, each.message) == (at, message) for each in self.issues):
            return
        if len(self.issues) < _MOST_ISSUES or not warning:
            line, column = self.document.place(at) if offset is None else self.document.place_within(at, offset)
            self.issues.append(Issue(code, message, at, line, column, self.file, repair, warning))
        if sum(not issue.warning for issue in self.issues) >= _MOST_ISSUES:
            last = Issue("too_many_issues", f"the check ends at {_MOST_ISSUES} issues", file=self.file)
            raise Invalid([*(replace(issue, repair=None) for issue in in_order(self.issues)), last])

    def found(self) -> list[Issue]:
        """The issues of one text share a repair, as a JSON Patch can only replace the text whole."""
        repairs: dict[tuple[Location, str], Patch] = {}
        for at, messages in self._edits.items():
            edits = innermost(messages)
            patch = [put(at, edited(self.document.value_at(at), edits))]
            repairs |= {(at, messages[edit]): patch for edit in edits}
        return [replace(issue, repair=repairs.get((issue.at, issue.message), issue.repair)) for issue in self.issues]

    def finish(self) -> list[Issue]:
        return only_warnings(self.found())


def in_order(issues: list[Issue]) -> list[Issue]:
    return sorted(issues, key=lambda issue: (issue.warning, issue.line, issue.column))


def only_warnings(issues: list[Issue]) -> list[Issue]:
    """Raise every issue if one is an error; otherwise give the warnings."""
    issues = in_order(issues)
    if issues and not issues[0].warning:
        raise Invalid(issues)
    return issues


def _load(text: str, file: str, limits: Limits) -> tuple[Document, list[Issue]]:
    def load(text: str, issues: list[Issue]) -> Document:
        document = load_yaml(text, max_size=limits.file_bytes, max_depth=limits.depth, issues=issues)
        issues += _misread_expressions(document)
        return document

    try:
        try:
            issues: list[Issue] = []
            document = load(text, issues)
            if not any(issue.code == "bad_yaml" for issue in issues):
                return document, issues
        except Invalid as invalid:
            if invalid.code != "bad_yaml":
                raise
        from flowtool.language.check.quoting import load_with_quotes

        return load_with_quotes(text, load)
    except Invalid as invalid:
        named = [
            replace(each, message=each.message + _SETTINGS.get(each.code, ""), file=file) for each in invalid.issues
        ]
        raise Invalid(named) from None


def _misread_expressions(document: Document) -> Iterator[Issue]:
    """Good YAML, but not what was meant: `- ${{ a ? b : c }}` is a map, and `Fix #${{ n }}` ends in a comment."""
    for at, place in document.places.items():
        if isinstance(key := at[-1], str) and "${{" in key and key.count("${{") > key.count("}}"):
            yield Issue("bad_yaml", "`: ` in this expression starts a map: quote the value", at, *place)
    if not _NUMBER_SIGN.search(document.text):
        return
    lines = document.text.split("\n")
    for at, (line, column) in document.plain_ends.items():
        if line <= len(lines) and _NUMBER_SIGN.match(lines[line - 1], column - 1):
            yield Issue(
                "bad_yaml", "` #` starts a comment, which hides an expression: quote the value", at, line, column
            )
