"""The local host: carries one run on, in the process that owns it, and journals what happens."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import cache, partial
from typing import Any

from flowtool.engine.operations import Authorize, Execute, Operation, Sleep, TestIdempotent, Wait
from flowtool.engine.scope import Outcome
from flowtool.errors import FlowError
from flowtool.runtime import tracing
from flowtool.runtime.effort import TooHeavy
from flowtool.runtime.execution.effects import Effect, is_idempotent, permit_at
from flowtool.runtime.execution.executor import Executor
from flowtool.runtime.execution.memo import Memo
from flowtool.runtime.execution.replay import Replay
from flowtool.runtime.execution.summary import summarize, unkept_ending
from flowtool.runtime.execution.view import RunFacts
from flowtool.runtime.local.idling import Idling
from flowtool.runtime.powers.consent import authorize
from flowtool.runtime.processes import STEP_MARK, end_marked, step_mark
from flowtool.runtime.records import Begun, Cancelled, Entry, Output, Record
from flowtool.runtime.storage.retention import folder_bytes
from flowtool.runtime.storage.state import changes_of
from flowtool.values import encode

_STAY_SECONDS = 1.0
"""A run whose next timer is further off than this is let go."""
_GATHERING_TURNS = 4
"""Turns of the event loop for which a commit waits, so that steps about to end or begin share it and its sync."""
_STARTS_AT_A_TIME = 128
"""Tasks made in one turn of the event loop all begin in the next, however long that takes."""
_REPLY_SECONDS = 0.005
"""Freeing a large value takes a while, so the reply goes first."""
_THREADS = 2
"""For a run's heavy expressions. More would go no faster, and each makes the event loop wait longer for the GIL."""


class _LetGo(Exception):
    """Nothing is running, and nothing will soon."""


class LocalHost(Replay):
    def _begin(self, started: float, memo: Memo, inputs: dict[str, Record]) -> None:
        super()._begin(started, memo, inputs)
        self.executor = Executor(self.environment, self.facts, memo)
        self.idling = Idling(self.run.id, self.store.waits)
        self.is_draining = False
        self._ready: deque[Record | Cancelled] = deque()
        self._unwritten: list[Entry] = []
        self._tasks: dict[str, tuple[asyncio.Task[Record], Record]] = {}
        self._held: dict[str, tuple[asyncio.Task[Record], Record, asyncio.Future[tuple[str, Execute]]]] = {}
        self._withdrawn: set[str] = set()
        self._beginning: list[asyncio.Future[None]] = []
        self._threads = asyncio.Semaphore(_THREADS)
        self._must_sync = False
        self._mail_read = self._mail_dropped = 0
        self._status: tuple[str, float | None] = ("running", None)
        self._wakeup: asyncio.Future[None] | None = None

    async def carry_on(self, on_status: Callable[[], None]) -> None:
        """Run until the run ends, or has nothing to do. The caller owns it, and gets it back let go."""
        self._on_status = on_status
        try:
            await self._end(await self.interpreter.until_done(self))
        except _LetGo:
            due = 0 if self._has_work() else self.idling.next_due()
            self.store.runs.release(self.run.id, self.environment.process_id, due)
        finally:
            if tasks := [each[0] for each in self._tasks.values()] + [each[0] for each in self._held.values()]:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    async def recover(self) -> None:
        """Get ready to go on from where the journal ends."""
        known = self.number
        await self.catch_up()
        if self.number != known:
            self.idling.keep_only(self.pending)
        unfinished = [key for key in self.to_start if key in self.pending]
        self.to_start.clear()
        for key in unfinished:
            if isinstance(self.pending[key], Wait):  # open before the mail that answers it is read
                self._launch(key, self.pending[key])
            else:
                self.to_start.append(key)
        left_over = {
            step_mark(self.run.id, key)
            for key in self.to_start
            if isinstance(turn := self.pending[key], Execute) and not turn.action.kind.pure
        }
        if left_over:
            await asyncio.to_thread(end_marked, STEP_MARK, left_over)
        self._status = ("running", None)
        self.read_mail()

    async def next(self) -> Record | Cancelled:
        time_slice = self.environment.time_slice
        while True:
            while self.to_start:
                if time_slice.is_over() or len(self.to_start) % _STARTS_AT_A_TIME == 0:
                    await self._breathe()
                key = self.to_start.popleft()
                if key not in self.to_cancel:
                    self._launch(key, self.pending[key])
            if self.to_cancel:
                self._abort()
            if not self._ready:
                await self._idle()
            elif time_slice.is_over():
                await self._breathe()
            else:
                event = self._ready.popleft()
                event.at = time.time()
                self._unwritten.append(event)
                self.note(event)
                return event

    def read_mail(self) -> None:
        for mail in self.store.waits.mail(self.run.id, self._mail_read):
            self._mail_read = mail.number
            if mail.wait is None:
                self._ready.append(Cancelled(0))
            elif self.idling.take(mail.wait):
                answer = Record(mail.wait, 0, "succeeded", output=Output(mail.answer), answered_by=mail.answered_by)
                self._ready.append(answer)
        self.wake()

    def drain(self) -> None:
        """Start no more steps, and let go once those in flight have ended."""
        self.is_draining = True
        self.wake()

    def wake(self) -> None:
        if self._wakeup and not self._wakeup.done():
            self._wakeup.set_result(None)

    async def begin(self, begun: Begun | None) -> None:
        if begun:
            if self.artifacts.unsynced:
                await asyncio.to_thread(self.artifacts.sync)
            self._unwritten.append(begun)
            self._must_sync = True
        self._beginning.append(committed := asyncio.get_running_loop().create_future())
        if len(self._tasks) == 1 and not (self._ready or self.to_start):  # there is nothing to share a commit with
            with suppress(FlowError):  # the host tries again, and gives the run up
                self._commit()
        if self._ready or not committed.done():
            self.wake()
        await committed

    async def hold(self, waiting: Record) -> tuple[str, Execute]:
        next_turn: asyncio.Future[tuple[str, Execute]] = asyncio.get_running_loop().create_future()
        self._held[waiting.key] = (*self._tasks.pop(waiting.key), next_turn)
        self._ready.append(waiting)
        self.wake()
        return await next_turn

    def _launch(self, key: str, operation: Operation) -> None:
        if isinstance(operation, Execute) and not operation.action.kind.pure:
            self._launch_effect(key, operation)
        elif isinstance(operation, Sleep):
            self.idling.sleep(key, operation)
        elif isinstance(operation, Wait):
            asked = self.outputs.records[operation.asked].asked
            assert asked
            if operation.asked in self._withdrawn:
                self._ready.append(Record(key, 0, "failed"))
            else:
                self.idling.wait(key, operation, asked)
        elif isinstance(operation, Authorize):
            self._ready.append(authorize(self, self.executor, key, operation))
        elif isinstance(operation, TestIdempotent):
            self._spawn(Record(key, 0, "cancelled"), self._test_idempotent(key, operation))
        else:
            try:
                self._ready.append(self.executor.compute(key, operation, quick=True))
            except TooHeavy:
                self._spawn(Record(key, 0, "cancelled"), self._compute_at_leisure(key, operation))

    async def _compute_at_leisure(self, key: str, operation: Operation) -> Record:
        async with self._threads:
            return await asyncio.to_thread(self.executor.compute, key, operation, False)

    def _launch_effect(self, key: str, turn: Execute) -> None:
        if turn.answers and (held := self._held.pop(turn.answers[-1][0], None)):
            task, record, next_turn = held
            record.key = key
            self._tasks[key] = task, record
            if task.done():
                self._task_ended(record, task)
            elif not next_turn.done():
                next_turn.set_result((key, turn))
        elif not self.is_draining:
            record = self.blank(key, "succeeded", self.begun.get(key))
            self._spawn(record, tracing.traced(self, turn, Effect(self.executor, self, record, turn).run))

    async def _test_idempotent(self, key: str, test: TestIdempotent) -> Record:
        return Record(
            key, 0, "succeeded", control=await is_idempotent(test.node, permit_at(test.position, self.executor).tools)
        )

    def _spawn(self, record: Record, doing: Coroutine[Any, Any, Record]) -> None:
        task = asyncio.create_task(doing)
        self._tasks[record.key] = task, record
        task.add_done_callback(partial(self._task_ended, record))

    def _task_ended(self, record: Record, task: asyncio.Task[Record]) -> None:
        if self._tasks.pop(record.key, None):
            if task.cancelled():
                record.status, record.output = "cancelled", None
            self._ready.append(record if task.cancelled() else task.result())
        elif record.key in self._held and not task.cancelled():
            self.withdraw(record.key)
        self.wake()

    def withdraw(self, asking: str) -> None:
        if asking not in self._held:
            return
        self._withdrawn.add(asking)  # its wait may not have been started yet
        self.wake()
        for key, operation in self.pending.items():
            if isinstance(operation, Wait) and operation.asked == asking and self.idling.withdraw(key):
                self._ready.append(Record(key, 0, "failed"))

    def _abort(self) -> None:
        keys, self.to_cancel = self.to_cancel, {}
        ended = cache(lambda: {event.key for event in self._ready if isinstance(event, Record)})
        for key in keys:
            operation = self.pending.get(key)
            if key in self._tasks:
                self._tasks[key][0].cancel()
            elif operation and (self.idling.withdraw(key) or key not in ended()):
                if isinstance(operation, Wait) and (held := self._held.pop(operation.asked, None)):
                    held[0].cancel()
                self._ready.append(self.blank(key, "cancelled", self.begun.get(key)))

    def _has_work(self) -> bool:
        return len(self.pending) > len(self.idling)

    async def _breathe(self) -> None:
        """Between long stretches of pure work, let other calls and this run's timers have their turn."""
        await self.environment.time_slice.next()
        self._commit()
        self._ring_timers()

    async def _idle(self) -> None:
        for _ in range(_GATHERING_TURNS):
            if len(self._tasks) <= len(self._beginning):
                break
            await asyncio.sleep(0)
            if self._ready:
                return
        self._commit()
        self._ring_timers()
        if self._ready:
            return
        due = self.idling.next_due()
        delay = None if due is None else due - time.time()
        stays = self._held or (delay is not None and delay <= _STAY_SECONDS)
        if not self._tasks and (self.is_draining or not stays):
            raise _LetGo
        loop = asyncio.get_running_loop()
        self._wakeup = loop.create_future()
        # Never long at a stretch, as the loop's clock stands still while the machine sleeps.
        timer = None if delay is None else loop.call_later(min(delay, _STAY_SECONDS), self.wake)
        await self._wakeup
        if timer:
            timer.cancel()

    def _ring_timers(self) -> None:
        for key, operation in self.idling.due(time.time()):
            if not isinstance(operation, Wait):
                self._ready.append(Record(key, 0, "succeeded"))
                continue
            with self.store.transaction():
                has_expired = self.store.waits.close(self.run.id, key, "expired")
            if has_expired and self.idling.take(key):
                self._ready.append(Record(key, 0, "failed", operation.expiry()))
            else:
                self.read_mail()

    def _commit(self, ending: Callable[[], None] | None = None) -> None:
        status = ("running", None) if self._has_work() else self.idling.status(time.time())
        drops_mail = self._mail_read > self._mail_dropped and not self._ready
        # An answer has set the stored status to `running`, whatever was written before.
        sets_status = status != self._status or (drops_mail and status != ("running", None))
        if self._unwritten or self.idling.changes or drops_mail or sets_status or ending:
            with self.store.transaction(sync=self._must_sync):
                if self._unwritten:
                    self.journal_bytes += self.store.runs.append(self.run.id, self.number + 1, self._unwritten)
                may_have_signals = self.idling.write_changes()
                if drops_mail:
                    self.store.waits.drop_mail(self.run.id, self._mail_read)
                if ending:
                    ending()
                elif sets_status:
                    self.store.runs.set_status(self.run.id, *status)
            self.number += bool(self._unwritten)
            self._unwritten, self._must_sync, self._status = [], False, status
            self._mail_dropped = self._mail_read if drops_mail else self._mail_dropped
            if may_have_signals:
                self.read_mail()
            if sets_status:
                self._on_status()
        for committed in self._beginning:
            if not committed.done():
                committed.set_result(None)
        self._beginning.clear()

    async def _end(self, outcome: Outcome) -> None:
        interpreter = self.interpreter
        status, ending = await summarize(outcome, interpreter, self.executor)
        size = await asyncio.to_thread(folder_bytes, self.artifacts.folder) if "folder" in vars(self.artifacts) else 0
        remembered = interpreter.scope.frame.remembered if status == "succeeded" and not self.run.stop_after else []

        def write() -> None:
            nonlocal status, ending
            try:
                self.store.state.keep(changes_of(remembered, self.outputs))
            except FlowError as error:
                status, ending = "failed", unkept_ending(error, interpreter, self.executor)
            content = encode(ending)
            self.store.runs.end(self.run.id, status, time.time(), content, size + len(content) + self.journal_bytes)

        self._must_sync |= bool(remembered)
        self._commit(write)
        asyncio.get_running_loop().call_later(_REPLY_SECONDS, self._let_memory_go)
        tracing.run_ended(self, status)

    def _let_memory_go(self) -> None:
        """Breaks its cycles, for which the collector seldom looks. It can still be read from."""
        self.outputs.cache.clear()
        self.facts = RunFacts(self.facts.run_id, self.facts.project_dir, self.outputs, self.facts.secrets)
        del self.executor, self.interpreter.run.scheduler.host
