"""What workflows remember between runs."""

from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from flowtool.errors import FlowError
from flowtool.runtime.outputs.reader import Outputs
from flowtool.runtime.storage.database import Database
from flowtool.values import Json, decode, encode, listing


class State:
    def __init__(self, database: Database) -> None:
        self._db = database

    def recall(self, workflow: str, key: str) -> dict[str, Json]:
        rows = self._db.rows("SELECT name, value FROM state WHERE workflow = ? AND key = ?", workflow, key)
        return {name: decode(value) for name, value in rows}

    def keys(self, workflow: str) -> list[str]:
        return [key for (key,) in self._db.rows("SELECT DISTINCT key FROM state WHERE workflow = ?", workflow)]

    def keep(self, changes: list["Change"]) -> None:
        """All of them, or on a conflict none."""
        for change in changes:
            change.require_unchanged(self.recall(change.workflow, change.key))
        for workflow, key, _, values in changes:
            for name, value in values.items():
                self._db.rows("INSERT OR REPLACE INTO state VALUES (?, ?, ?, ?)", workflow, key, name, encode(value))

    def forget(self, workflow: str, key: str | None) -> None:
        self._db.rows("DELETE FROM state WHERE workflow = ? AND key = coalesce(?, key)", workflow, key)


class Change(NamedTuple):
    workflow: str
    key: str
    before: dict[str, Json]
    values: dict[str, Json]

    def require_unchanged(self, now: dict[str, Json]) -> None:
        before = self.before
        if changed := [
            name for name in self.values if (name in now, now.get(name)) != (name in before, before.get(name))
        ]:
            problem = f"another run changed what `{self.workflow}` remembers while this one ran: {listing(changed)}"
            raise FlowError("state_conflict", problem)


def changes_of(remembered: Iterable[tuple[str, str]], outputs: Outputs) -> list[Change]:
    """From the keys of each state that a run read, and of the values that it would keep there."""
    changes = []
    setters: dict[tuple[str, str, str], tuple[str, Json]] = {}
    for state, pairs in groupby(remembered, itemgetter(0)):  # as one, since each change goes over the whole state
        output = outputs.of(state)
        assert output
        workflow, key, stored, names_read = (
            outputs.field(state, output, name, False, False) for name in ("workflow", "key", "stored", "read")
        )
        read = outputs.value(state, False, False)
        new = {name: value for _, values in pairs for name, value in outputs.value(values, True, False).items()}
        if len(encode(read | new)) > (most := outputs.limits.state_bytes):
            raise FlowError(
                "too_large", f"what `{workflow}` remembers would be over {most:,} bytes (limits.state_bytes)"
            )
        for name, value in new.items():
            call, earlier = setters.get((workflow, key, name), (state, value))
            if call != state and earlier != value and not {name, None}.isdisjoint(names_read):
                raise _lost_update(workflow, name)
            setters[workflow, key, name] = state, value
        changes.append(Change(workflow, key, {name: read[name] for name in stored}, new))
    return changes


def _lost_update(workflow: str, name: str) -> FlowError:
    return FlowError(
        "state_conflict",
        f"this run called `{workflow}` more than once, and each call set `{name}` from the same snapshot, so one would"
        " be lost. Give each call its own `state_key`, or remember in the caller",
    )
