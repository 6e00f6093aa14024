"""A step in flight on this worker. It outlives the activity that began it, which Temporal may lose or time out.

Three objects in the store settle what happens when a turn is delivered again. Its end, if it has one, is taken as it
is. A fresh sign of life means that another worker is still at it. And a step that is not safe to repeat is begun only
by whoever first writes that it has begun; for anyone else it was interrupted.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from math import inf

from flowtool.engine.operations import Execute
from flowtool.errors import FlowError
from flowtool.runtime import tracing
from flowtool.runtime.execution.effects import Effect
from flowtool.runtime.execution.memo import name_of
from flowtool.runtime.records import Begun, Letter, Record
from flowtool.runtime.temporal.bucket import UNREACHABLE, off_loop, patiently
from flowtool.runtime.temporal.formats import Claim, Parcel, turn_name
from flowtool.runtime.temporal.journal import Journal
from flowtool.values import encode

LOOK_SECONDS = 0.25


class _BegunBefore(BaseException):
    """Not an `Exception`, which would count as the step's failure."""

    def __init__(self, begun: Begun | None) -> None:
        self.begun = begun


async def silence(journal: Journal, key: str) -> float:
    """The seconds since a worker said that it is at this step: without end, if none has."""
    seen = await off_loop(journal.store.bucket.read, journal.object_name("alive", name_of(key)), float)
    return inf if seen is None else time.time() - seen


async def begun_before(journal: Journal, key: str) -> Begun | None:
    claim = await off_loop(journal.store.bucket.read, journal.object_name("begun", key), Claim)
    return claim.begun if claim else None


class Doing:
    def __init__(
        self,
        journal: Journal,
        key: str,
        current: Callable[[], Awaitable[Journal]],
        post: Callable[[Letter], Awaitable[object]],
        lost_after: float,
    ) -> None:
        """`current` gives the run as it stands now."""
        self.key = key
        self.ended: set[str] = set()
        """The turns whose ends it has stored."""
        self.moved = asyncio.Event()
        self._journal, self._epoch = journal, journal.epoch
        self._name = partial(turn_name, journal.run.id, journal.epoch)
        self._current, self._post, self._lost_after = current, post, lost_after
        self._bucket = journal.store.bucket
        self._is_asking = self._withdraws = self._is_stopped = self._has_signed = False
        self._next_turn: asyncio.Future[tuple[str, Execute]] | None = None

    async def run(self, begun: Begun | None) -> None:
        journal, turn = self._journal, self._journal.pending[self.key]
        assert isinstance(turn, Execute)
        record = journal.blank(self.key, "succeeded", begun)
        self._acting = asyncio.create_task(self._act(record, turn))
        watching = asyncio.create_task(self._watch())
        try:
            await asyncio.wait([self._acting])
            if self._acting.cancelled():
                record.status, record.output = "cancelled", None
            else:
                record = self._acting.result()
            if record.error and record.error.code == UNREACHABLE and not record.acted:
                raise FlowError(UNREACHABLE, record.error.message)  # no fault of the step's: it is delivered again
            if self._is_asking and not self._is_stopped:  # it has ended without the answer
                self._withdraws = True
                await self._turn_after()
            if not self._is_asking:
                record.key = self.key
                await self._finish(record)
        finally:
            self._acting.cancel()
            watching.cancel()
            await asyncio.wait([self._acting, watching])
            if self._has_signed:
                with suppress(FlowError):
                    await off_loop(self._bucket.delete, self._name("alive", name_of(self.key)))

    def stop(self) -> None:
        if not self._is_stopped:
            self._is_stopped = True
            self._acting.cancel()
            if self._next_turn:
                self._next_turn.cancel()

    async def begin(self, begun: Begun | None) -> None:
        if begun:
            claim = Claim(begun)
            first = await patiently(partial(off_loop, claim.stake, self._bucket, self._name("begun", self.key)))
            if first != claim:
                raise _BegunBefore(first.begun)

    async def hold(self, waiting: Record) -> tuple[str, Execute]:
        self._is_asking, self._withdraws = True, False
        self._next_turn = asyncio.get_running_loop().create_future()
        await patiently(self._sign)
        await self._finish(waiting)
        return await self._turn_after()

    def withdraw(self, asking: str) -> None:
        self._withdraws = self._is_asking

    async def _turn_after(self) -> tuple[str, Execute]:
        assert self._next_turn
        return await asyncio.shield(self._next_turn)

    async def _act(self, record: Record, turn: Execute) -> Record:
        journal = self._journal
        if journal.scratch:
            await off_loop(journal.scratch.fetch)
        try:
            return await tracing.traced(journal, turn, Effect(journal.executor, self, record, turn).run)
        except _BegunBefore as before:
            if before.begun is None:
                return Record(self.key, 0, "cancelled")
            while await silence(journal, self.key) < self._lost_after and not self._has_signed:
                await asyncio.sleep(LOOK_SECONDS)
            return await Effect(journal.executor, self, journal.blank(self.key, "succeeded", before.begun), turn).run()

    async def _finish(self, record: Record) -> None:
        journal, key = self._journal, self.key
        files: set[str] = set()

        def write() -> None:
            if journal.scratch:
                journal.scratch.store()
            files.update(journal.artifacts.share())
            self._bucket.create(self._name("ends", key), encode(Parcel(record, sorted(files))))

        await patiently(journal.artifacts.send_shown)
        await patiently(partial(off_loop, write))
        self.ended.add(key)
        self.moved.set()

    async def _sign(self) -> None:
        self._has_signed = True
        await off_loop(self._bucket.put, self._name("alive", name_of(self.key)), encode(time.time()))

    async def _watch(self) -> None:
        """Gives signs of life, and reads in the journal whether the step is to stop, or has its answer."""
        sign_at = time.monotonic() + self._lost_after / 4
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            with suppress(FlowError):
                if time.monotonic() > sign_at:
                    await self._sign()
                    sign_at = time.monotonic() + self._lost_after / 4
                await self._journal.artifacts.send_shown()
                await self._heed(await self._current())

    async def _heed(self, now: Journal) -> None:
        is_over = now.epoch != self._epoch or now.store.runs.get(now.run.id).ended is not None
        if not self._is_asking or is_over:
            if is_over or self.key in now.to_cancel or self.key not in now.pending:
                self.stop()
            return
        if (wait := now.held.get(self.key)) is None:
            return
        if wait in now.pending:
            if self._withdraws:
                await self._post(Letter("withdraw", wait))
                self._withdraws = False
            return
        for key in now.steps:
            if isinstance(turn := now.pending[key], Execute) and turn.answers and turn.answers[-1][0] == self.key:
                self._journal.outputs.records.setdefault(wait, now.outputs.records[wait])
                self.key, self._is_asking = key, False
                assert self._next_turn
                self._next_turn.set_result((key, turn))
                return
        if not any(each.path == name_of(self.key) and not each.outcome for each in now.interpreter.run.receipts):
            self.stop()
