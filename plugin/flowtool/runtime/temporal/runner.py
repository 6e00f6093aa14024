"""The runner of a project whose runs are on Temporal. It carries on none but errands, which concern this checkout."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from flowtool.errors import FlowError
from flowtool.language.model import Workflow
from flowtool.language.settings.engine import Engine
from flowtool.language.settings.limits import Limits
from flowtool.runtime.environment import Environment
from flowtool.runtime.local.host import LocalHost
from flowtool.runtime.local.runner import Runner
from flowtool.runtime.records import Entry, Letter
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.temporal import retention
from flowtool.runtime.temporal.bucket import UNREACHABLE, Bucket, off_loop
from flowtool.runtime.temporal.connection import Connection
from flowtool.runtime.temporal.formats import Envelope, digest, in_run
from flowtool.runtime.temporal.mirror import Mirror
from flowtool.runtime.temporal.publishing import publish
from flowtool.runtime.temporal.staffing import Staffing, until_it_is_back
from flowtool.runtime.temporal.survey import Survey
from flowtool.runtime.temporal.worker import Shift
from flowtool.values import encode

log = logging.getLogger("flowtool")

_LOOK_SECONDS = 1.0
_LONGEST_POLL_SECONDS = 0.25
_READ_SECONDS = 8
"""How long a letter's sender waits to hear whether it was taken. After that it is still delivered."""
_TRIES = 10
_LONGEST_REST_SECONDS = 30
_SWEEP_SECONDS = 600


class TemporalRunner(Runner):
    store: Mirror
    engine: Engine

    def __init__(self, environment: Environment, engine: Engine) -> None:
        settings = engine.temporal
        bucket = Bucket(
            engine.artifacts, f"{settings.namespace}/{settings.task_queue}", environment.secrets.variables()
        )
        # Apart from the local host's runs, so that neither host ever takes up one of the other's.
        folder = environment.places.make_state() / digest(engine.artifacts, settings.namespace, settings.task_queue)[:8]
        folder.mkdir(exist_ok=True)
        super().__init__(environment, Mirror(folder, bucket, environment))
        self.engine = engine
        self.temporal = Connection(settings, environment)
        self._staffing = Staffing(self.temporal)
        self._survey = Survey(self.store, self.temporal)
        self._woken: dict[str, float] = {}
        self._sending: set[asyncio.Task[Any]] = set()
        self._outage: str | None = None
        self._shift: Shift | None = None

    async def fetch(self, run_id: str) -> RunRow:
        if (run := self.store.find(run_id)) is None or not run.errand:
            await self.store.pull(run_id)
        return self.store.runs.get(run_id)

    async def fetch_shown(self, run_id: str) -> RunRow:
        run = await self._follow(run_id)
        if not self._outage:
            with suppress(FlowError):  # only a convenience
                await self.store.pull_shown(run_id)
        return run

    async def _follow(self, run_id: str) -> RunRow:
        """While the store is away, a run that goes on stays as last seen: an error would invite a second start."""
        try:
            run = await self.fetch(run_id)
        except FlowError as error:
            if error.code != UNREACHABLE or (seen := self.store.find(run_id)) is None or seen.ended is not None:
                raise
            self._outage = self._outage or until_it_is_back(error)
            return seen
        self._outage = None
        return run

    async def fetch_all(self) -> None:
        await self._survey.take(self.environment.config.limits.keep_seconds)

    def new_host(self, run: RunRow, workflow: Workflow) -> LocalHost:
        return super().new_host(run, workflow) if run.errand else LocalHost(run, workflow, self.store, self.environment)

    async def prepare(self, drafts: Sequence[tuple[LocalHost, list[Entry]]], reused: str | None) -> None:
        drafts = [each for each in drafts if not each[0].run.errand]
        if drafts:
            await self.temporal.has_worker("")  # so that nothing is stored for a Temporal that is not there
            await publish(self.store, drafts, reused)

    async def launch(self, hosts: Sequence[LocalHost]) -> None:
        await super().launch([host for host in hosts if host.run.errand])
        await self._shielded(self._wake([host.run.id for host in hosts if not host.run.errand]))

    async def _wake(self, run_ids: Sequence[str]) -> None:
        """A run that this fails for is stored all the same, and whoever next looks at it tries again."""

        async def wake(run_id: str) -> None:
            with suppress(FlowError):
                await self.temporal.wake(run_id)
                self._woken[run_id] = time.monotonic() + self.engine.temporal.lost_after

        await asyncio.gather(*(wake(each) for each in run_ids if self._woken.get(each, 0) < time.monotonic()))

    async def deliver(self, run_id: str, decide: Callable[[], Letter | None]) -> None:
        if (run := self.store.find(run_id)) and run.errand:
            await super().deliver(run_id, decide)
        else:
            await self._shielded(self._deliver(run_id, decide))

    async def _deliver(self, run_id: str, decide: Callable[[], Letter | None]) -> None:
        """A letter that is refused came too late. Decided again on what came before it, it says why."""
        await self.store.forget_if_removed(run_id)
        await self.store.pull(run_id)
        for _ in range(_TRIES):
            if (letter := decide()) is None or not await self._is_refused(run_id, await self.post(run_id, letter)):
                return
        raise FlowError("too_late", f"run {run_id} has moved on, and did not take it")

    async def _is_refused(self, run_id: str, letter: str) -> bool:
        began = time.monotonic()
        while (taken := self.store.was_taken(run_id, letter)) is None:
            waited = time.monotonic() - began
            if waited > _READ_SECONDS or (waited > _LOOK_SECONDS and await self._staffing.lack("")):
                return False
            await _pause(began)
            await self._follow(run_id)
        return not taken

    async def post(self, run_id: str, letter: Letter) -> str:
        name = os.urandom(8).hex()

        def write() -> None:
            files = self.store.artifacts(run_id, self.environment.secrets).share()
            self.store.bucket.put(in_run(run_id, "letters", name), encode(Envelope(letter, files)))

        await off_loop(write)
        await self.temporal.wake(run_id, name)
        return name

    async def watch(self, run_id: str, seconds: float | None, *, takes_part: bool = True) -> RunRow:
        began = time.monotonic()
        if (run := await self._follow(run_id)).errand:
            return await super().watch(run_id, seconds, takes_part=takes_part)
        while run.status == "running" and (seconds is None or time.monotonic() < began + seconds):
            if self.store.runs.last_number(run_id) == 1:
                await self._wake([run_id])
            await _pause(began)
            run = await self._follow(run_id)
        for label in self._labels_needed(run):
            if await self._staffing.lack(label):
                break
        return run

    def hindrance(self, run: RunRow) -> str | None:
        if run.errand or run.ended is not None:
            return super().hindrance(run)
        if known := self._outage or next(filter(None, map(self._staffing.known_lack, self._labels_needed(run))), None):
            return known
        if self.store.runs.last_number(run.id) == 1 and time.time() > run.started + self.engine.temporal.lost_after:
            return f"No worker has begun it. See that their `engine.artifacts` is {self.engine.artifacts} too."
        return None

    def _labels_needed(self, run: RunRow) -> list[str]:
        return list(dict.fromkeys(["", *self.store.labels(run.id)])) if run.ended is None else []

    async def enlist(self, labels: Sequence[str], slots: int) -> None:
        await asyncio.gather(self.temporal.has_worker(""), off_loop(self.store.grants.all))
        async with self.temporal.client() as client:
            self._shift = Shift(self, client, labels, slots)
        self.store.schedules.fires = True
        self.store.owners.join(self._me)  # so that the next process here ends what this one leaves running

    async def until_dismissed(self) -> None:
        await (self._shift.until_failed() if self._shift else super().until_dismissed())

    async def _sweep(self, limits: Limits) -> None:
        await super()._sweep(limits)
        self.store.tidy()

    async def drain(self) -> None:
        await asyncio.gather(super().drain(), *([self._shift.drain()] if self._shift else []))

    async def serve(self) -> None:
        await self._keep_up(until_done=True)  # retention must not go by an old copy
        await asyncio.gather(super().serve(), self._keep_up(), *([self._sweep_store()] if self._shift else []))

    async def _keep_up(self, *, until_done: bool = False) -> None:
        complaint = None
        while True:
            began, rest = time.monotonic(), _LOOK_SECONDS
            self._woken = {run_id: until for run_id, until in self._woken.items() if until > began}
            try:
                await self._wake(await self._survey.take(self.environment.config.limits.keep_seconds))
                if until_done:
                    return
                complaint = None
                rest = min(max(rest, 4 * (time.monotonic() - began)), _LONGEST_REST_SECONDS)  # lists may be long
            except FlowError as error:
                if error.code != complaint:
                    log.warning("%s", error.message)
                complaint = error.code
            await asyncio.sleep(rest)

    async def _sweep_store(self) -> None:
        """Anyone's retention removes their copies. A worker's removes the runs themselves."""
        while True:
            try:
                limits = self.environment.refresh().limits  # by a broken config, it would be unknown what to keep
                await off_loop(retention.sweep, self.store.bucket, limits, time.time(), set(self.store.unended()))
            except FlowError as error:
                log.warning("old runs can't be removed: %s", error.message)
            await asyncio.sleep(min(_SWEEP_SECONDS, max(1, self.environment.config.limits.keep_seconds / 4)))

    async def close(self) -> None:
        if self._shift:
            await self._shift.close()
        await asyncio.gather(*self._sending, return_exceptions=True)
        self._staffing.close()
        await super().close()

    async def _shielded(self, sending: Coroutine[Any, Any, None]) -> None:
        """It goes on though its caller is cancelled, as one that sends a cancel may well be."""
        self._sending.add(task := asyncio.create_task(sending))
        task.add_done_callback(self._sending.discard)
        await asyncio.shield(task)


async def _pause(began: float) -> None:
    await asyncio.sleep(min(0.02 + (time.monotonic() - began) / 20, _LONGEST_POLL_SECONDS))
