"""Work is tried on the event loop first, and moves to a thread once it proves large."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

QUICK_SECONDS = 0.01
QUICK_BYTES = 128 * 1024


class TooHeavy(Exception):
    """Raised by quick work, before it has changed anything, to be run again at leisure."""


class TimeSlice:
    """What all runs together may take of one turn of the event loop, so that calls get theirs."""

    def __init__(self) -> None:
        self._ends: float | None = None
        self._queue = asyncio.Lock()

    def is_over(self) -> bool:
        if self._ends is None:
            self._ends = time.monotonic() + QUICK_SECONDS
            asyncio.get_running_loop().call_soon(self._renew)
        return time.monotonic() > self._ends

    async def keep_to(self) -> None:
        if self.is_over():
            await self.next()

    async def next(self) -> None:
        """Runs go on one at a time, in the order in which they stopped."""
        async with self._queue:
            await asyncio.sleep(0)
        self._renew()

    def _renew(self) -> None:
        self._ends = None


async def work(job: Callable[[bool], T]) -> T:
    """`job` is told whether it must be quick."""
    try:
        return job(True)
    except TooHeavy:
        pass
    return await asyncio.to_thread(job, False)
