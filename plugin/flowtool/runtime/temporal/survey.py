"""Brings this machine's copy up to date on the team's runs and schedules. A damaged one hides no other."""

import asyncio
import logging
import time

from flowtool.errors import FlowError
from flowtool.runtime.temporal.bucket import off_loop, unless_damaged
from flowtool.runtime.temporal.connection import Connection
from flowtool.runtime.temporal.mirror import Mirror

log = logging.getLogger("flowtool")

_LAG_SECONDS = 60
"""How far Temporal's lists may be behind."""


class Survey:
    def __init__(self, store: Mirror, temporal: Connection) -> None:
        self._store = store
        self._temporal = temporal
        self._told: set[str] = set()

    async def take(self, keep_seconds: float) -> list[str]:
        """Gives the runs that have not ended, and for which Temporal lists no running workflow."""
        store, began = self._store, time.time()
        since = max(store.surveyed() - _LAG_SECONDS, began - keep_seconds, 0)
        (pages, running), schedules = await asyncio.gather(
            self._temporal.runs_since(since), off_loop(store.schedules.newer_than, store.schedules.known())
        )
        for run_id, page in pages.items():
            if page > store.runs.last_number(run_id):
                with unless_damaged(self._tell):
                    await store.pull(run_id)
        for name, revision in schedules.items():
            with unless_damaged(self._tell):
                await self._adopt(name, revision)
        adrift = []
        for run_id in set(store.unended()) - running:
            with unless_damaged(self._tell):
                if await self._is_still_going(run_id):
                    adrift.append(run_id)
        if began - since > 2 * _LAG_SECONDS:
            store.note_survey(began)
        return adrift

    async def _adopt(self, name: str, revision: int) -> None:
        store = self._store
        if schedule := await off_loop(store.schedules.documents.read, name, revision):
            for run_id in filter(None, (schedule.run, schedule.judge)):  # or it would be taken for removed
                await store.pull(run_id)
            with store.transaction():
                store.schedules.adopt(schedule)

    async def _is_still_going(self, run_id: str) -> bool:
        """It may have ended, or been removed, longer ago than Temporal remembers."""
        if (run := self._store.find(run_id)) is None or run.errand:
            return False
        await self._store.pull_whole(run_id)
        return (run := self._store.find(run_id)) is not None and run.ended is None

    def _tell(self, damage: FlowError) -> None:
        if damage.message not in self._told:
            self._told.add(damage.message)
            log.warning("%s", damage.message)
