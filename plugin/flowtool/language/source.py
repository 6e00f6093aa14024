"""A file's text, and the reading of it that collects issues."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from flowtool.language.issues import Invalid, Issue
from flowtool.language.limits import Limits
from flowtool.language.yaml import load_yaml
from flowtool.values import Json, Location

_SETTINGS = {"too_large": " (limits.file_bytes)", "too_deep": " (limits.depth)"}


@dataclass(frozen=True)
class Source:
    name: str
    file: str
    """As messages show it."""
    folder: str
    text: str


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
        found: list[Issue] = []
        try:
            self.document = load_yaml(text, max_size=limits.file_bytes, max_depth=limits.depth, issues=found)
        except Invalid as invalid:
            issue = invalid.issues[0]
            message = issue.message + _SETTINGS.get(issue.code, "")
            raise Invalid([replace(issue, message=message, file=file)]) from None
        self.issues = [replace(issue, file=file) for issue in found]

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
        line: int | None = None,
        repair: list[dict[str, Json]] | None = None,
        warning: bool = False,
    ) -> None:
        own_line, column = self.document.place(at)
        self.issues.append(Issue(code, message, at, line or own_line, column, self.file, repair, warning))

    def finish(self) -> list[Issue]:
        """Raise every issue if one is an error; otherwise give the warnings."""
        issues = sorted(self.issues, key=lambda issue: (issue.warning, issue.line, issue.column))
        if issues and not issues[0].warning:
            raise Invalid(issues)
        return issues
