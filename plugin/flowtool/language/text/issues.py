"""Mistakes in a file, each with its place."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from flowtool.errors import FlowError
from flowtool.step.spelling import misspelling
from flowtool.values import Json, Location, listing

# Beyond these, the search for a similar name would take longer than the rest of the check.
_MOST_NAMES, _LONGEST_NAME = 100, 64


@dataclass(frozen=True)
class Issue:
    code: str
    message: str
    at: Location = ()
    line: int = 1
    column: int = 1
    file: str = ""
    repair: list[dict[str, Json]] | None = None
    warning: bool = False

    def as_json(self) -> dict[str, Json]:
        fields = {
            "code": self.code,
            "file": self.file,
            "path": dotted(self.at),
            "line": self.line,
            "column": self.column,
            "message": self.message,
            "repair": self.repair,
        }
        return {name: value for name, value in fields.items() if value}

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.file else f"line {self.line}: {self.message}"


class Invalid(FlowError):
    """A file that can't be used, with all that is wrong with it."""

    def __init__(self, issues: Sequence[Issue]) -> None:
        super().__init__(issues[0].code, str(issues[0]))
        self.issues = issues


def dotted(at: Location) -> str:
    return ".".join(map(str, at))


def pointer(at: Location) -> str:
    """The location as a JSON Pointer."""
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in at)


def closest(name: str, known: Collection[str]) -> str | None:
    if (certain := misspelling(name, known)) or len(known) > _MOST_NAMES or len(name) > _LONGEST_NAME:
        return certain
    by_lower_case = {each.lower(): each for each in known}
    matches = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.75)
    return by_lower_case[matches[0]] if matches else None


def choices(name: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name."""
    guess = closest(name, known)
    return (f"Did you mean `{guess}`? " if guess else "") + f"There are: {listing(known, 30)}"
