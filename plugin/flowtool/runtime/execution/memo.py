"""What a run may keep from before a retry, or from the run that it reuses, in place of doing it again."""

import re
from collections.abc import Iterable
from functools import cached_property
from math import inf
from threading import Lock

from msgspec.structs import replace

from flowtool.language.model import Node
from flowtool.runtime.records import Record

FORGET = "forget"
"""The fingerprint of a record whose control names the steps of a block that are no longer to be kept."""

_INDEX = re.compile(r"\[\d+\]")
_SEPARATOR = re.compile(r"[\[/:]")


def name_of(key: str) -> str:
    """A key without the number of its attempt or turn."""
    return key.partition("#")[0]


def latest(records: Iterable[Record], *, is_edited: bool = False) -> dict[str, Record]:
    """A block that failed its own test is done again whole, unless the workflow or its inputs have changed."""
    found: dict[str, tuple[int, Record]] = {}
    void_until: dict[str, float] = {}
    calls: set[str] = set()  # an agent that runs again begins anew, and must see the world as it is then
    for number, record in enumerate(records):
        if record.status == "delegating":
            calls |= {f"{name_of(record.key)}/{callee}[" for callee, _ in record.control["calls"]}
        if record.fingerprint != FORGET:
            found[name_of(record.key)] = number, record
        elif not (is_edited and record.control["is_final"]):
            void_until |= dict.fromkeys(_forgotten(record), number)
    void_until |= dict.fromkeys(calls, inf)
    return {
        name: record
        for name, (number, record) in found.items()
        if not (void_until and any(void_until.get(head, -1) > number for head in _heads(name)))
    }


def _heads(name: str) -> list[str]:
    """`a[1]/b` gives `a[`, `a[1]/` and itself. Looking these up spares testing each name against each block."""
    return [*(name[: separator.end()] for separator in _SEPARATOR.finditer(name)), name]


def _forgotten(forget: Record) -> list[str]:
    """The heads of the names inside its block."""
    steps = [forget.control["prefix"] + each for each in forget.control["ids"]]
    return steps + [path + separator for path in (forget.control["path"], *steps) for separator in "[/:"]


def reusable(records: list[Record], *, same_request: bool) -> list[Record]:
    """Leave out what a handler or `finally` may have undone and, for another request, people's answers."""
    undone_since = float("inf")
    undone = set()
    for record in reversed(records):
        if record.undoes_since is not None:
            undone_since = min(undone_since, record.undoes_since)
        if record.at >= undone_since:
            undone.add(record.key)
    return [
        record
        for record in latest(records, is_edited=not same_request).values()
        if record.key not in undone and (same_request or not record.personal)
    ]


class Memo:
    """Each record is taken once. It is found by its fingerprint, so an item may have moved in its list."""

    def __init__(self, records: Iterable[Record] = (), *, reuse: bool = False) -> None:
        self._records: dict[tuple[str, str | None], dict[str, Record]] = {}
        for name, record in latest(records).items():
            self._records.setdefault((_INDEX.sub("", name), record.fingerprint), {})[name] = record
        self._reuse = reuse
        self._done_afresh: set[Node] = set()
        self._taken: set[str] = set()
        self._lock = Lock()

    def __bool__(self) -> bool:
        return bool(self._records)

    def peek(self, key: str, fingerprint: str | None) -> Record | None:
        name = name_of(key)
        alike = self._records.get((_INDEX.sub("", name), fingerprint), {})
        return alike.get(name) or (next(iter(alike.values()), None) if self._reuse else None)

    def take(self, key: str, fingerprint: str) -> Record | None:
        """The record to keep, if there is one that succeeded."""
        with self._lock:
            record = self.peek(key, fingerprint)
            if record is None or record.status not in ("succeeded", "sleeping"):
                return None
            self._drop(record)
            self._taken.add(key)
        return replace(record, key=key, kept=True, usage=None)

    def is_outdated(self, observer: Node) -> bool:
        """On reuse, a step that only looks at the world is done again once another has been: it may now see more."""
        return self._reuse and bool(self._done_afresh - {observer})

    def note(self, record: Record, acting: Node | None) -> None:
        if not self._records:
            return
        if record.fingerprint == FORGET:
            for head in _forgotten(record):
                for inside in self._by_head.pop(head, ()):
                    self._drop(inside)
        elif record.key not in self._taken and (earlier := self.peek(record.key, record.fingerprint)):
            self._drop(earlier)
        if acting and not record.kept:
            self._done_afresh.add(acting)

    @cached_property
    def _by_head(self) -> dict[str, list[Record]]:
        index: dict[str, list[Record]] = {}
        with self._lock:
            for alike in self._records.values():
                for name, record in alike.items():
                    for head in _heads(name):
                        index.setdefault(head, []).append(record)
        return index

    def _drop(self, record: Record) -> None:
        name = name_of(record.key)
        self._records[_INDEX.sub("", name), record.fingerprint].pop(name, None)
