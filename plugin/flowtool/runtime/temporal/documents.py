"""What a team shares besides runs: state, grants and schedules. Of two changes to one revision, the first is kept."""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from flowtool.errors import FlowError
from flowtool.runtime.storage.database import Database
from flowtool.runtime.storage.grants import Grants
from flowtool.runtime.storage.schedules import Overtaken, Schedule, Schedules
from flowtool.runtime.storage.state import Change, State
from flowtool.runtime.temporal.bucket import Bucket
from flowtool.runtime.temporal.formats import digest
from flowtool.values import Json, encode

T = TypeVar("T")

_OLD_SECONDS = 600
"""A revision outlives any writer that could still be working from the one before it."""
_KEEPERS_KNOWN = 20


class Documents(Generic[T]):
    def __init__(self, bucket: Bucket, shape: type[T]) -> None:
        self._bucket = bucket
        self._stored: type[tuple[str, T]] = tuple[str, shape]  # type: ignore[valid-type]

    def revisions(self, folder: str) -> dict[str, int]:
        """The latest of each document in it."""
        found: dict[str, int] = {}
        for name in self._bucket.under(folder):
            document, _, revision = f"{folder}/{name}".rpartition("/")
            if revision.isdecimal():
                found[document] = max(found.get(document, 0), int(revision))
        return found

    def read(self, name: str, revision: int | None = None) -> T | None:
        revision = self.revisions(name).get(name, 0) if revision is None else revision
        stored = self._bucket.read(f"{name}/{revision}", self._stored) if revision else None
        return stored[1] if stored else None

    def write(self, name: str, revision: int, value: T) -> bool:
        stored = {int(each): meta for each, meta in self._bucket.under(name).items() if each.isdecimal()}
        content = encode([os.urandom(8).hex(), value])
        if max(stored, default=0) >= revision or self._bucket.create(f"{name}/{revision}", content) != content:
            return False
        old = [each for each, meta in stored.items() if meta["last_modified"].timestamp() < time.time() - _OLD_SECONDS]
        self._bucket.delete(*(f"{name}/{each}" for each in sorted(old)[:-1]))
        return True

    def change(self, name: str, changed: Callable[[T | None], T | None]) -> None:
        while True:
            revision = self.revisions(name).get(name, 0)
            before = self.read(name, revision)
            if (after := changed(before)) is None or after == before or self.write(name, revision + 1, after):
                return


class _Remembered(Struct):
    key: str
    values: dict[str, Json] = {}
    keepers: list[str] = []
    """The latest runs that wrote it, so that one whose end is worked out twice is not in conflict with itself."""


class SharedState(State):
    def __init__(self, bucket: Bucket) -> None:
        self._documents = Documents(bucket, _Remembered)

    def recall(self, workflow: str, key: str) -> dict[str, Json]:
        stored = self._documents.read(_state_name(workflow, key))
        return stored.values if stored else {}

    def keys(self, workflow: str) -> list[str]:
        found = self._documents.revisions(f"state/{digest(workflow)}").items()
        return sorted(stored.key for each in found if (stored := self._documents.read(*each)) and stored.values)

    def keep(self, changes: list[Change], keeper: str = "") -> None:
        by_name: dict[str, list[Change]] = {}
        for change in changes:
            by_name.setdefault(_state_name(change.workflow, change.key), []).append(change)
        for name in list(by_name)[1:]:  # a conflict is found before anything is written
            _kept(by_name[name], keeper, self._documents.read(name))
        for name in by_name:
            self._documents.change(name, partial(_kept, by_name[name], keeper))

    def forget(self, workflow: str, key: str | None) -> None:
        for each in self.keys(workflow) if key is None else [key]:
            self._documents.change(_state_name(workflow, each), lambda old: old and replace(old, values={}))


def _kept(changes: list[Change], keeper: str, stored: _Remembered | None) -> _Remembered:
    stored = stored or _Remembered(changes[0].key)
    if keeper in stored.keepers:
        return stored
    values = dict(stored.values)
    for change in changes:
        change.require_unchanged(stored.values)
        values |= change.values
    return _Remembered(stored.key, values, [*stored.keepers, keeper][-_KEEPERS_KNOWN:])


def _state_name(workflow: str, key: str) -> str:
    return f"state/{digest(workflow)}/{digest(key)}"


_Grants = list[tuple[str, str, float]]


class SharedGrants(Grants):
    def __init__(self, bucket: Bucket) -> None:
        self._documents = Documents(bucket, _Grants)

    def add(self, power: str, now: float, definition: str = "") -> None:
        def added(rows: _Grants | None) -> _Grants | None:
            is_known = any(row[:2] == (power, definition) for row in rows or ())
            return rows if is_known else [*(rows or ()), (power, definition, now)]

        self._documents.change("grants", added)

    def for_definition(self, definition: str = "") -> list[str]:
        return [power for power, granted_to, _ in self.all() if granted_to in ("", definition)]

    def all(self) -> Sequence[tuple[str, str, float]]:
        return self._documents.read("grants") or []

    def remove(self, power: str) -> None:
        self._documents.change("grants", lambda rows: rows and [row for row in rows if row[0] != power])


class _ChangedMeanwhile(Overtaken, FlowError):
    """Nothing to a worker that lost a tick to another, and an error to a person."""


class SharedSchedules(Schedules):
    """Read from the local copy, which a survey keeps up to date."""

    def __init__(self, database: Database, bucket: Bucket) -> None:
        super().__init__(database)
        self.documents = Documents(bucket, Schedule)
        self.fires = False
        """Only workers do, as any other checkout may hold work in progress."""
        self._overtaken: dict[str, int] = {}

    def put(self, changed: Schedule) -> Schedule:
        new = replace(changed, revision=changed.revision + 1)
        if not self.documents.write(_schedule_name(new.id), new.revision, new):
            self._overtaken[new.id] = new.revision
            raise _ChangedMeanwhile("conflict", f"the schedule `{new.id}` has been changed meanwhile: ask again")
        self.adopt(new)
        return new

    def needing_attention(self, now: float) -> list[str]:
        """None whose copy is known to be behind: each try at its tick would leave another unused run in the store."""
        known = self.known() if self._overtaken else {}
        self._overtaken = {
            each: revision
            for each, revision in self._overtaken.items()
            if known.get(_schedule_name(each), 0) < revision
        }
        return [each for each in super().needing_attention(now) if each not in self._overtaken] if self.fires else []

    def known(self) -> dict[str, int]:
        return {
            _schedule_name(name): revision for name, revision in self._db.rows("SELECT id, revision FROM schedules")
        }

    def newer_than(self, known: dict[str, int]) -> dict[str, int]:
        stored = self.documents.revisions("schedules")
        return {name: revision for name, revision in stored.items() if revision > known.get(name, 0)}

    def adopt(self, new: Schedule) -> None:
        self._db.rows("DELETE FROM schedules WHERE id = ? AND revision < ?", new.id, new.revision)
        sql = "INSERT OR IGNORE INTO schedules VALUES (?, ?, ?, ?, ?, ?)"
        self._db.rows(sql, new.id, new.revision, new.due, new.run, new.judge, encode(new))


def _schedule_name(schedule_id: str) -> str:
    return f"schedules/{digest(schedule_id)}"
