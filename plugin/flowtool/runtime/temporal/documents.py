"""What a team shares besides runs: state, grants and schedules. Of two changes to one revision, the first is kept."""

import os
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from flowtool.errors import FlowError
from flowtool.runtime.local.database import Database
from flowtool.runtime.local.grants import Grants
from flowtool.runtime.local.schedules import Overtaken, Schedule, Schedules
from flowtool.runtime.local.state import Change, State
from flowtool.runtime.temporal.bucket import Bucket
from flowtool.runtime.temporal.formats import digest
from flowtool.values import Json, decode, encode

_OLD_SECONDS = 600
"""A revision outlives any writer that could still be working from the one before it."""
_KEEPERS_KNOWN = 20


class Documents:
    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket

    def revisions(self, folder: str) -> dict[str, int]:
        """The latest of each document in it."""
        found: dict[str, int] = {}
        for name in self._bucket.under(folder):
            document, _, revision = f"{folder}/{name}".rpartition("/")
            found[document] = max(found.get(document, 0), int(revision))
        return found

    def read(self, name: str, revision: int | None = None) -> Json:
        revision = self.revisions(name).get(name, 0) if revision is None else revision
        content = self._bucket.get(f"{name}/{revision}") if revision else None
        return content and decode(content)[1]

    def write(self, name: str, revision: int, value: Json) -> bool:
        stored = self._bucket.under(name)
        content = encode([os.urandom(8).hex(), value])
        if (
            any(int(each) >= revision for each in stored)
            or self._bucket.create(f"{name}/{revision}", content) != content
        ):
            return False
        old = [each for each, meta in stored.items() if meta["last_modified"].timestamp() < time.time() - _OLD_SECONDS]
        self._bucket.delete(*(f"{name}/{each}" for each in sorted(old, key=int)[:-1]))
        return True

    def change(self, name: str, changed: Callable[[Json], Json]) -> None:
        while True:
            revision = self.revisions(name).get(name, 0)
            before = self.read(name, revision)
            if (after := changed(before)) == before or self.write(name, revision + 1, after):
                return


class SharedState(State):
    def __init__(self, documents: Documents) -> None:
        self._documents = documents

    def recall(self, workflow: str, key: str) -> dict[str, Json]:
        stored = self._documents.read(_state_name(workflow, key))
        return stored["values"] if stored else {}

    def keys(self, workflow: str) -> list[str]:
        found = self._documents.revisions(f"state/{digest(workflow)}").items()
        return sorted(stored["key"] for each in found if (stored := self._documents.read(*each)) and stored["values"])

    def keep(self, changes: list[Change], keeper: str = "") -> None:
        """`keeper` names the run, so that one whose end is worked out twice is not in conflict with itself."""

        def kept(name: str, stored: Json) -> Json:
            stored = stored or {"key": by_name[name][0].key, "values": {}, "keepers": []}
            if keeper in stored["keepers"]:
                return stored
            values = dict(stored["values"])
            for change in by_name[name]:
                change.require_unchanged(stored["values"])
                values |= change.values
            return stored | {"values": values, "keepers": [*stored["keepers"], keeper][-_KEEPERS_KNOWN:]}

        by_name: dict[str, list[Change]] = {}
        for change in changes:
            by_name.setdefault(_state_name(change.workflow, change.key), []).append(change)
        for name in list(by_name)[1:]:  # a conflict is found before anything is written
            kept(name, self._documents.read(name))
        for name in by_name:
            self._documents.change(name, lambda stored, name=name: kept(name, stored))  # type: ignore[misc]

    def forget(self, workflow: str, key: str | None) -> None:
        for each in self.keys(workflow) if key is None else [key]:
            self._documents.change(_state_name(workflow, each), lambda stored: stored and stored | {"values": {}})


def _state_name(workflow: str, key: str) -> str:
    return f"state/{digest(workflow)}/{digest(key)}"


class SharedGrants(Grants):
    def __init__(self, documents: Documents) -> None:
        self._documents = documents

    def add(self, power: str, now: float, definition: str = "") -> None:
        def added(rows: Json) -> Json:
            is_known = any(row[:2] == [power, definition] for row in rows or ())
            return rows if is_known else [*(rows or ()), [power, definition, now]]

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
    """Read from the local copy, which `news` and `adopt` keep up to date."""

    def __init__(self, database: Database, documents: Documents) -> None:
        super().__init__(database)
        self._documents = documents
        self.fires = False
        """Only workers do, as any other checkout may hold work in progress."""

    def put(self, changed: Schedule) -> Schedule:
        new = replace(changed, revision=changed.revision + 1)
        if not self._documents.write(_schedule_name(new.id), new.revision, new):
            raise _ChangedMeanwhile("conflict", f"the schedule `{new.id}` has been changed meanwhile: ask again")
        self.adopt(new)
        return new

    def needing_attention(self, now: float) -> list[str]:
        return super().needing_attention(now) if self.fires else []

    def known(self) -> dict[str, int]:
        return {
            _schedule_name(name): revision for name, revision in self._db.rows("SELECT id, revision FROM schedules")
        }

    def news(self, known: dict[str, int]) -> list[Schedule]:
        newer = [each for each in self._documents.revisions("schedules").items() if each[1] > known.get(each[0], 0)]
        return [decode(encode(self._documents.read(*each)), type=Schedule) for each in newer]

    def adopt(self, new: Schedule) -> None:
        self._db.rows("DELETE FROM schedules WHERE id = ? AND revision < ?", new.id, new.revision)
        sql = "INSERT OR IGNORE INTO schedules VALUES (?, ?, ?, ?, ?, ?)"
        self._db.rows(sql, new.id, new.revision, new.due, new.run, new.judge, encode(new))


def _schedule_name(schedule_id: str) -> str:
    return f"schedules/{digest(schedule_id)}"
