"""The stored schedules. Every change names the revision that it was made from, so a tick is claimed only once."""

from typing import Literal

from msgspec import Struct, field
from msgspec.json import Decoder
from msgspec.structs import replace

from flowtool.runtime.storage.database import Database
from flowtool.values import Json, encode


class Overtaken(Exception):
    """Another process got there first."""


class Goal(Struct, omit_defaults=True):
    max_runs: int
    check: str | None = None
    judge: str | None = None
    budget: dict[str, int | float] = field(default_factory=dict)
    state: dict[str, Json] = field(default_factory=dict)


class Plan(Struct):
    """What a schedule is set to do."""

    workflow: str
    cron: list[str]
    timezone: str
    inputs: dict[str, Json]
    goal: Goal | None = None


class Tick(Struct, omit_defaults=True):
    at: float
    """When it was due."""
    run: str | None
    """None if no run could be started."""
    status: str
    verdict: Literal["met", "not_met", "unknown"] | None = None
    reason: str | None = None
    judge: str | None = None


class Schedule(Struct, omit_defaults=True):
    id: str
    plan: Plan
    edition: str
    """New with each set, pause, resume and close, so that a consent applies only to what it was asked about."""
    revision: int = 0
    status: Literal["active", "paused", "met", "closed"] = "active"
    reason: dict[str, str] | None = None
    due: float | None = None
    run: str | None = None
    judge: str | None = None
    state_key: str | None = None
    history: list[Tick] = field(default_factory=list)
    runs: int = 0
    uncounted_runs: int = 0
    """Those before it was last resumed at its goal's `max_runs`."""
    skipped: int = 0
    failures: int = 0
    """In a row."""
    spent: dict[str, int | float | None] = field(default_factory=dict)
    """None where it is unknown."""


_SCHEDULE = Decoder(Schedule)

_NEEDING_ATTENTION = """
    SELECT id FROM schedules WHERE due <= ?
    UNION SELECT id FROM schedules WHERE run IS NOT NULL
      AND NOT EXISTS (SELECT 1 FROM runs WHERE id = coalesce(schedules.judge, schedules.run) AND ended IS NULL)
"""
_PUT = """
    INSERT INTO schedules VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
    SET (revision, due, run, judge, schedule)
      = (excluded.revision, excluded.due, excluded.run, excluded.judge, excluded.schedule)
    WHERE revision = excluded.revision - 1 RETURNING 1
"""


class Schedules:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, schedule_id: str) -> Schedule | None:
        stored = self._db.value("SELECT schedule FROM schedules WHERE id = ?", schedule_id)
        return None if stored is None else _SCHEDULE.decode(stored)

    def all(self) -> list[Schedule]:
        return [_SCHEDULE.decode(stored) for (stored,) in self._db.rows("SELECT schedule FROM schedules ORDER BY id")]

    def put(self, changed: Schedule) -> Schedule:
        """Raises `Overtaken` if the stored one has changed since this was read."""
        new = replace(changed, revision=changed.revision + 1)
        if not self._db.rows(_PUT, new.id, new.revision, new.due, new.run, new.judge, encode(new)):
            raise Overtaken
        return new

    def needing_attention(self, now: float) -> list[str]:
        """Those that are due, and those whose run or judge has ended."""
        return [schedule_id for (schedule_id,) in self._db.rows(_NEEDING_ATTENTION, now)]

    def next_due(self, now: float) -> float | None:
        due: float | None = self._db.value("SELECT min(due) FROM schedules WHERE due > ?", now)
        return due
