"""Whether there are workers to take a run's steps, in words for whoever waits for it."""

import asyncio
import time

from flowtool.errors import FlowError
from flowtool.runtime.temporal.connection import Connection

_FRESH_SECONDS = 1.0
_KNOWN_SECONDS = 15.0


def until_it_is_back(outage: FlowError) -> str:
    return f"{outage.message.rstrip('.')}. The run goes on once it is back."


class Staffing:
    """All the runs that are watched share each question to Temporal."""

    def __init__(self, temporal: Connection) -> None:
        self._temporal = temporal
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._lacks: dict[str, tuple[str | None, float]] = {}

    async def lack(self, label: str) -> str | None:
        """Why no worker takes what has that label, if none does."""
        if time.monotonic() > self._lacks.get(label, (None, -_FRESH_SECONDS))[1] + _FRESH_SECONDS:
            if label not in self._asking:
                self._asking[label] = asyncio.create_task(self._ask(label))
            await asyncio.shield(self._asking[label])
        return self.known_lack(label)

    def known_lack(self, label: str) -> str | None:
        lack, at = self._lacks.get(label, (None, 0))
        return lack if time.monotonic() < at + _KNOWN_SECONDS else None

    def close(self) -> None:
        for asking in self._asking.values():
            asking.cancel()

    async def _ask(self, label: str) -> None:
        try:
            lack = None if await self._temporal.has_worker(label) else self._advice(label)
        except FlowError as error:
            lack = until_it_is_back(error)
        finally:
            del self._asking[label]
        self._lacks[label] = lack, time.monotonic()

    def _advice(self, label: str) -> str:
        if label:
            return f"It waits for a worker with the label `{label}`: start `flowtool worker --labels {label}`."
        return f"It waits for a worker on the queue `{self._temporal.settings.task_queue}`: start `flowtool worker`."
