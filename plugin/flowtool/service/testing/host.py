"""The host of a test case: in memory, one operation at a time, on a clock that jumps to the next timer."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from functools import partial

from flowtool.engine.interpreter import Interpreter
from flowtool.engine.operations import Execute, Operation, Sleep, TestIdempotent, Wait
from flowtool.runtime.effort import work
from flowtool.runtime.execution.effects import is_idempotent
from flowtool.runtime.records import Asked, Record
from flowtool.service.testing.stage import Stage

_JITTER_SEED = "test"
"""In place of the run's id, so that retries are delayed alike each time."""


class _Waiting(Exception):
    """Nothing can advance without an answer that the case does not have."""


class Rehearsal:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self._now = time.time()
        self._open: dict[str, Operation] = {}
        self._to_start: deque[str] = deque()
        self._ended: deque[Record] = deque()
        self.interpreter = Interpreter(
            self, stage.case.workflow, _JITTER_SEED, self._now, None, stand_ins=stage.block_stand_in
        )

    async def play(self) -> None:
        with suppress(_Waiting):
            await self.interpreter.until_done(self)

    def open_waits(self) -> list[tuple[Wait, Asked]]:
        return [(each, self._asked(each)) for each in self._open.values() if isinstance(each, Wait)]

    def start(self, key: str, operation: Operation) -> None:
        self._open[key] = operation
        self._to_start.append(key)

    def cancel(self, key: str) -> None:
        if key in self._open:
            self._end(Record(key, 0, "cancelled"))

    async def next(self) -> Record:
        await asyncio.sleep(0)  # lets Ctrl-C in
        while self._to_start:
            key = self._to_start.popleft()
            if key in self._open and (record := await self._carry_out(key, self._open[key])):
                self._end(record)
        if not self._ended:
            self._ring_next_timer()
        record = self._ended.popleft()
        record.at = self._now
        self.stage.outputs.records[record.key] = record
        return record

    def _end(self, record: Record) -> None:
        del self._open[record.key]
        self._ended.append(record)

    async def _carry_out(self, key: str, operation: Operation) -> Record | None:
        """None for one that waits for the clock."""
        stage = self.stage
        match operation:
            case Sleep():
                return None
            case Wait():
                return stage.answer(key, operation.position, self._asked(operation))
            case TestIdempotent():
                return Record(key, 0, "succeeded", control=await is_idempotent(operation.node, stage.offline.tools))
            case Execute() if not operation.action.kind.pure or stage.is_mocked(operation.position):
                record = await stage.execute(key, operation)
                if record.status == "sleeping":  # the step went by the real clock
                    record.control += self._now - time.time()
                return record
        return await work(partial(stage.executor.compute, key, operation))

    def _ring_next_timer(self) -> None:
        timers = {key: due for key, operation in self._open.items() if (due := _due(operation)) is not None}
        if not timers:
            raise _Waiting
        key = min(timers, key=timers.__getitem__)
        self._now = max(self._now, timers[key])
        rung = self._open[key]
        self._end(Record(key, 0, "failed", rung.expiry()) if isinstance(rung, Wait) else Record(key, 0, "succeeded"))

    def _asked(self, wait: Wait) -> Asked:
        asked = self.stage.outputs.records[wait.asked].asked
        assert asked
        return asked


def _due(operation: Operation) -> float | None:
    return (
        operation.until if isinstance(operation, Sleep) else operation.expires if isinstance(operation, Wait) else None
    )
