"""Work is tried on the event loop first, and moves to a thread once it proves large."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

QUICK_SECONDS = 0.01
QUICK_BYTES = 128 * 1024


class TooHeavy(Exception):
    """Raised by quick work, before it has changed anything, to be run again at leisure."""


async def work(job: Callable[[bool], T]) -> T:
    """`job` is told whether it must be quick."""
    try:
        return job(True)
    except TooHeavy:
        pass
    return await asyncio.to_thread(job, False)
