"""Tries a broken file's repairs before they are offered.

Checking the file again with its repairs made shows the issues that they hid, and clears those that only
followed from them. Checking it with one repair made proves that the repair removes its issue and adds none.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import TypeAlias, TypeVar

import jsonpatch
from jsonpointer import JsonPointer, JsonPointerException

from flowtool.language.text.issues import Issue, pointer
from flowtool.language.text.repairs import Patch
from flowtool.language.text.yaml import Document
from flowtool.values import Location, encode

T = TypeVar("T")
Moves: TypeAlias = Mapping[Location, Location]

_MOST_ROUNDS = 8
# In values checked, so that a huge file with many mistakes is still refused in seconds.
_EFFORT = 50_000


def rehearse(document: Document, issues: list[Issue], check: Callable[[Document], list[Issue]]) -> list[Issue]:
    rehearsal = _Rehearsal(document, check)
    issues = rehearsal.settle(document, issues)
    repairs = {encode(issue.repair): issue.repair for issue in issues if issue.repair}
    before = _tally(issues)
    sound = set()
    for key, repair in repairs.items():
        cured = _tally(issue for issue in issues if issue.repair == repair)
        if (left := rehearsal.issues_after(repair)) is not None and _tally(left) <= before - cured:
            sound.add(key)
    return [issue if encode(issue.repair) in sound else replace(issue, repair=None) for issue in issues]


class _Rehearsal:
    def __init__(self, document: Document, check: Callable[[Document], list[Issue]]) -> None:
        self._document = document
        self._check = check
        self._checks_left = max(_MOST_ROUNDS, _EFFORT // (len(document.places) + 1))

    def issues_after(self, repair: Patch) -> list[Issue] | None:
        """None if the repair can't be made, or the effort is spent."""
        if self._checks_left <= 0 or not (patched := _patched(self._document, repair)):
            return None
        self._checks_left -= 1
        return self.settle(patched[0], self._check(patched[0]))

    def settle(self, document: Document, issues: list[Issue]) -> list[Issue]:
        """The issues that repairs removed and those left after them, all placed in the first document."""
        repaired: list[Issue] = []
        origins: list[Moves] = []
        first_seen: dict[tuple[str, str], Issue] = {}

        def placed(issue: Issue) -> Issue:
            """An issue in a value that a repair has added belongs where it was first seen."""
            traced = _traced(issue, origins)
            first = first_seen.setdefault((issue.code, issue.message), traced)
            return traced if issue.at in document.places or issue.code == "missing_key" else first

        for _ in range(_MOST_ROUNDS):
            seen = {id(issue): placed(issue) for issue in issues}
            taken = _compatible(issues)
            patches = {encode(issue.repair): issue.repair or [] for issue in taken}
            if not taken or not (patched := _patched(document, [each for patch in patches.values() for each in patch])):
                break
            repaired += [seen[id(issue)] for issue in taken]
            document, moves = patched
            origins.append({target: source for source, target in moves.items()})
            self._checks_left -= 1
            issues = self._check(document)
        found: dict[object, Issue] = {}
        for issue in (*repaired, *map(placed, issues)):
            found.setdefault((issue.code, issue.message, issue.at), issue)
        return list(found.values())


def _tally(issues: Iterable[Issue]) -> Counter[tuple[str, bool]]:
    return Counter((issue.code, issue.warning) for issue in issues)


def _compatible(issues: list[Issue]) -> list[Issue]:
    """Issues whose repairs can be made together. Those of one operation go first, as they disturb least."""
    taken: list[Issue] = []
    touched: list[str] = []
    for issue in sorted(issues, key=lambda issue: len(issue.repair or ())):
        if not issue.repair:
            continue
        paths = [each[key] + "/" for each in issue.repair for key in ("path", "from") if key in each]
        clashes = any(mine.startswith(other) or other.startswith(mine) for mine in paths for other in touched)
        if not clashes or any(issue.repair == each.repair for each in taken):
            taken.append(issue)
            touched += paths
    return taken


def _patched(document: Document, patch: Patch) -> tuple[Document, Moves] | None:
    """The document with the patch applied, each value still in its place in the text."""
    try:
        value = jsonpatch.apply_patch(document.value, deepcopy(patch))
    except (jsonpatch.JsonPatchException, JsonPointerException, TypeError):
        return None
    moves = {_location(each["from"]): _location(each["path"]) for each in patch if each["op"] == "move"}

    def moved(table: dict[Location, T]) -> dict[Location, T]:
        return {_moved(at, moves): entry for at, entry in table.items()} if moves else table

    tables = {name: moved(getattr(document, name)) for name in ("places", "blocks", "starts", "spellings")}
    return replace(document, value=value, **tables), moves  # type: ignore[arg-type]


def _location(path: str) -> Location:
    return tuple(int(part) if part.isdecimal() and len(part) < 9 else part for part in JsonPointer(path).parts)


def _moved(at: Location, moves: Moves) -> Location:
    for length in range(len(at), 0, -1):
        if at[:length] in moves:
            return (*moves[at[:length]], *at[length:])
    return at


def _traced(issue: Issue, origins: list[Moves]) -> Issue:
    """The issue and its repair, in terms of the keys as they were written."""

    def origin(at: Location) -> Location:
        for moves in reversed(origins):
            at = _moved(at, moves)
        return at

    if not any(origins):
        return issue
    repair = issue.repair and [
        {key: pointer(origin(_location(value))) if key in ("path", "from") else value for key, value in each.items()}
        for each in issue.repair
    ]
    return replace(issue, at=origin(issue.at), repair=repair)
