"""The runs that a worker holds replayed, so that a round or a step costs only the pages that are new."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from flowtool.errors import FlowError
from flowtool.language.model import Workflow
from flowtool.runtime.environment import Environment
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.temporal.journal import Journal
from flowtool.runtime.temporal.mirror import Mirror

_MANY = 200
_IDLE_SECONDS = 60
_IDLE_SECONDS_AMONG_MANY = 1
_FRESH_SECONDS = 0.125


class Journals:
    def __init__(self, store: Mirror, environment: Environment, workflow_of: Callable[[RunRow], Workflow]) -> None:
        self._store, self._environment, self._workflow_of = store, environment, workflow_of
        self._known: dict[str, Journal] = {}

    async def at(self, run_id: str, page: int | None) -> Journal:
        """Up to that page at least, or else to the end."""
        with suppress(FlowError):  # a config that is being edited: the last good one holds
            self._environment.refresh()
        while True:
            if (journal := self._sound(run_id)) is None:
                await self._store.pull(run_id)
                journal = self._known[run_id] = self._sound(run_id) or self._new(run_id)
            journal.used_at = time.monotonic()
            await journal.follow(page)
            if not journal.is_spoiled:
                return journal

    async def current(self, run_id: str) -> Journal:
        """The steps of one run share each look at the store."""
        if journal := self._sound(run_id):
            if time.monotonic() < journal.followed_at + _FRESH_SECONDS:
                return await self.at(run_id, 1)
            journal.followed_at = time.monotonic()
        return await self.at(run_id, None)

    def drop(self, run_id: str) -> None:
        self._known.pop(run_id, None)

    async def drop_idle(self) -> None:
        """Until cancelled."""
        while True:
            await asyncio.sleep(_IDLE_SECONDS_AMONG_MANY)
            since = time.monotonic() - (_IDLE_SECONDS_AMONG_MANY if len(self._known) > _MANY else _IDLE_SECONDS)
            self._known = {run_id: each for run_id, each in self._known.items() if each.used_at > since}

    def _sound(self, run_id: str) -> Journal | None:
        journal = self._known.get(run_id)
        return None if journal is None or journal.is_spoiled else journal

    def _new(self, run_id: str) -> Journal:
        run = self._store.runs.get(run_id)
        return Journal(run, self._workflow_of(run), self._store, self._environment)
