"""The loop by which every server and worker keeps the project's schedules, and calls `notify`."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from flowtool.runtime.storage.schedules import Overtaken
from flowtool.service.runs import notifying
from flowtool.service.runs.endings import problem_in
from flowtool.service.schedules.ticking import advance, follow_corrected_clock
from flowtool.service.service import Service

log = logging.getLogger("flowtool")

_LOOK_SECONDS = 0.5
"""Also the longest sleep, as the loop's clock stands still while the machine sleeps."""
_SOON_SECONDS = 0.02
_PAUSE_AFTER_TROUBLE = 5
_NOTIFY = ""
"""Names that job among the schedules' ids."""


async def serve(service: Service) -> None:
    """Until cancelled."""
    await _Keeper(service).serve()


class _Keeper:
    """Each schedule's work is a task of its own, so that a slow or failing one holds up no other."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._complaints: dict[str | None, str] = {}
        self._last_look = float("inf")  # the clock may have gone back before this process began

    async def serve(self) -> None:
        try:
            while True:
                await self._guarded(None, self._look)
        finally:
            for job in self._jobs.values():
                job.cancel()
            await asyncio.gather(*self._jobs.values(), return_exceptions=True)

    async def _look(self, now: float) -> None:
        service, schedules = self._service, self._service.runs.store.schedules
        if now < self._last_look:
            follow_corrected_clock(service, now)
        self._last_look = now
        work = {each: partial(advance, service, each) for each in schedules.needing_attention(now)}
        if notifying.has_work(service):
            work[_NOTIFY] = partial(notifying.tell, service)
        self._jobs = {name: job for name, job in self._jobs.items() if not job.done()}
        new = {name: asyncio.create_task(self._guarded(name, work[name])) for name in work.keys() - self._jobs.keys()}
        self._jobs |= new
        until_due = (schedules.next_due(now) or float("inf")) - time.time()
        await asyncio.sleep(min(until_due, _SOON_SECONDS if new else _LOOK_SECONDS))

    async def _guarded(self, name: str | None, job: Callable[[float], Awaitable[None]]) -> None:
        await self._service.environment.time_slice.keep_to()  # many schedules may share a tick
        try:
            with suppress(Overtaken):
                await job(time.time())
            self._complaints.pop(name, None)
        except Exception as error:
            problem = problem_in(self._service.refusal(error))
            if problem != self._complaints.get(name):
                log.warning("%s", f"schedule {name}: {problem}" if name else problem)
            self._complaints[name] = problem
            await asyncio.sleep(_PAUSE_AFTER_TROUBLE)
