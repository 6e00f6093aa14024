"""The runner of a project whose runs are on Temporal. It carries on none but errands, which concern this checkout."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from flowtool.errors import FlowError
from flowtool.language.engine import Engine
from flowtool.language.limits import Limits
from flowtool.language.model import Workflow
from flowtool.runtime.environment import Environment
from flowtool.runtime.local.host import LocalHost
from flowtool.runtime.local.runner import Runner
from flowtool.runtime.local.runs import RunRow
from flowtool.runtime.records import Entry, Letter, Mandate
from flowtool.runtime.temporal.bucket import Bucket, off_loop
from flowtool.runtime.temporal.connection import Connection
from flowtool.runtime.temporal.formats import Commit, Envelope, Header, digest, in_run, key_name
from flowtool.runtime.temporal.mirror import Mirror
from flowtool.runtime.temporal.worker import Shift
from flowtool.values import decode, encode

log = logging.getLogger("flowtool")

_LOOK_SECONDS = 1.0
_LONGEST_POLL_SECONDS = 0.25
_READ_SECONDS = 8
"""How long a letter's sender waits to hear whether it was taken. After that it is still delivered."""
_LISTS_LAG_SECONDS = 60
_TRIES = 10


def is_errand(run: RunRow) -> bool:
    return run.mandate is not None and decode(run.mandate, type=Mandate).errand is not None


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
        self._woken: set[str] = set()
        self._sending: set[asyncio.Task[Any]] = set()
        self._workers: dict[str, tuple[asyncio.Task[str | None], float]] = {}
        self._hindrances: dict[str, str] = {}
        self._shift: Shift | None = None

    async def fetch(self, run_id: str) -> RunRow:
        if (run := self.store.find(run_id)) is None or not is_errand(run):
            await self.store.pull(run_id)
        return self.store.runs.get(run_id)

    async def fetch_shown(self, run_id: str) -> RunRow:
        run = await self.fetch(run_id)
        await self.store.pull_shown(run_id)
        return run

    async def fetch_all(self) -> None:
        store, began = self.store, time.time()
        since = (store.database.value("SELECT max(at) FROM looks") or _LISTS_LAG_SECONDS) - _LISTS_LAG_SECONDS
        since = max(since, began - self.environment.config.limits.keep_seconds)
        runs, schedules = await asyncio.gather(
            self.temporal.runs_since(since), off_loop(store.schedules.news, store.schedules.known())
        )
        for run_id, page in runs.items():
            if page > store.runs.last_number(run_id):
                await store.pull(run_id)
        for run_id in set(store.unended()) - runs.keys():  # it may have ended longer ago than Temporal remembers
            await self.fetch(run_id)
        for schedule in schedules:
            for run_id in filter(None, (schedule.run, schedule.judge)):  # or it would be taken for removed
                await store.pull(run_id)
            with store.transaction():
                store.schedules.adopt(schedule)
        if began - since > 2 * _LISTS_LAG_SECONDS:
            store.database.rows("INSERT OR REPLACE INTO looks (rowid, at) VALUES (1, ?)", began)

    def new_host(self, run: RunRow, workflow: Workflow) -> LocalHost:
        return (
            super().new_host(run, workflow)
            if is_errand(run)
            else LocalHost(run, workflow, self.store, self.environment)
        )

    async def prepare(self, drafts: Sequence[tuple[LocalHost, list[Entry]]], reused: str | None) -> None:
        drafts = [each for each in drafts if not is_errand(each[0].run)]
        if drafts:
            await self.temporal.has_worker("")  # so that nothing is stored for a Temporal that is not there
        for earlier in await asyncio.gather(*(off_loop(self._publish, *each, reused) for each in drafts)):
            if earlier:
                await self.store.pull(earlier)

    def _publish(self, host: LocalHost, entries: list[Entry], reused: str | None) -> str | None:
        """Gives the run that has its idempotency key already, if one has."""
        run, bucket = host.run, self.store.bucket
        key = None if run.idempotency_key is None else key_name(run.idempotency_key)
        if key and (earlier := bucket.get(key)):
            return earlier.decode()
        header = Header(run, host.workflow.definition, str(self.environment.places.project))
        bucket.put(in_run(run.id, "header"), encode(header))
        files = self.store.artifacts(run.id, self.environment.secrets).share_all(reused)
        bucket.put(in_run(run.id, "journal", 1), encode(Commit(entries, files=files)))
        first = bucket.create(key, run.id.encode()).decode() if key else run.id
        return None if first == run.id else first

    async def launch(self, hosts: Sequence[LocalHost]) -> None:
        await super().launch([host for host in hosts if is_errand(host.run)])
        await self._shielded(self._wake([host.run.id for host in hosts if not is_errand(host.run)]))

    async def _wake(self, run_ids: Sequence[str]) -> None:
        """A run that this fails for is stored all the same, and whoever next looks at it tries again."""

        async def wake(run_id: str) -> None:
            with suppress(FlowError):
                await self.temporal.wake(run_id)
                self._woken.add(run_id)

        await asyncio.gather(*(wake(each) for each in run_ids if each not in self._woken))

    async def deliver(self, run_id: str, decide: Callable[[], Letter | None]) -> None:
        if (run := self.store.find(run_id)) and is_errand(run):
            await super().deliver(run_id, decide)
        else:
            await self._shielded(self._deliver(run_id, decide))

    async def _deliver(self, run_id: str, decide: Callable[[], Letter | None]) -> None:
        """A letter that is refused came too late. Decided again on what came before it, it says why."""
        await self.store.pull(run_id)
        for _ in range(_TRIES):
            if (letter := decide()) is None:
                return
            name, began = await self.post(run_id, letter), time.monotonic()
            while (taken := self.store.was_taken(run_id, name)) is None:
                if time.monotonic() - began > _READ_SECONDS or (_is_slow(began) and await self._lack("")):
                    return
                await _pause(began)
                await self.store.pull(run_id)
            if taken:
                return
        raise FlowError("too_late", f"run {run_id} has moved on, and did not take it")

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
        if is_errand(run := await self.fetch(run_id)):
            return await super().watch(run_id, seconds, takes_part=takes_part)
        while run.status == "running" and (seconds is None or time.monotonic() < began + seconds):
            if self.store.runs.last_number(run_id) == 1:
                await self._wake([run_id])
            await _pause(began)
            run = await self.fetch(run_id)
        self._hindrances.pop(run_id, None)
        for label in dict.fromkeys(["", *self.store.labels(run_id)]) if run.ended is None else ():
            if lack := await self._lack(label):
                self._hindrances[run_id] = lack
                break
        return run

    def hindrance(self, run: RunRow) -> str | None:
        return super().hindrance(run) if is_errand(run) else self._hindrances.get(run.id)

    async def _lack(self, label: str) -> str | None:
        """Why no worker takes what has that label, if none does."""

        async def ask() -> str | None:
            try:
                if await self.temporal.has_worker(label):
                    return None
            except FlowError as error:
                return f"{error.message.rstrip('.')}. The run goes on once it is back."
            if label:
                return f"It waits for a worker with the label `{label}`: start `flowtool worker --labels {label}`."
            return f"It waits for a worker on the queue `{self.engine.temporal.task_queue}`: start `flowtool worker`."

        asking, since = self._workers.get(label, (None, 0))
        if asking is None or (asking.done() and time.monotonic() - since > _LOOK_SECONDS):
            self._workers[label] = (asking := asyncio.create_task(ask())), time.monotonic()
        return await asyncio.shield(asking)

    async def enlist(self, labels: Sequence[str], slots: int) -> None:
        await asyncio.gather(self.temporal.has_worker(""), off_loop(self.store.grants.all))
        async with self.temporal.client() as client:
            self._shift = Shift(self, client, labels, slots)
        self.store.schedules.fires = True
        self.store.owners.join(self._me)  # so that the next process here ends what this one leaves running

    async def until_dismissed(self) -> None:
        await (self._shift.until_failed() if self._shift else super().until_dismissed())

    async def _sweep(self, limits: Limits) -> None:
        """Anyone's retention removes their copies. A worker's removes the runs themselves."""
        ended = self.store.database.rows("SELECT id, idempotency_key FROM runs WHERE ended IS NOT NULL")
        await super()._sweep(limits)
        self.store.tidy()
        for run_id, key in ended if self._shift else ():
            if self.store.find(run_id) is None:
                await off_loop(self._remove, run_id, key)

    def _remove(self, run_id: str, key: str | None) -> None:
        bucket, folder = self.store.bucket, in_run(run_id)
        if key is not None and bucket.get(key_name(key)) == run_id.encode():
            bucket.delete(key_name(key))
        bucket.delete(f"{folder}/header", *(f"{folder}/{name}" for name in bucket.under(folder)))

    async def drain(self) -> None:
        await asyncio.gather(super().drain(), *([self._shift.drain()] if self._shift else []))

    async def serve(self) -> None:
        await self._keep_up(until_done=True)  # retention must not go by an old copy
        await asyncio.gather(super().serve(), self._keep_up())

    async def _keep_up(self, *, until_done: bool = False) -> None:
        complaint = None
        while True:
            try:
                await self.fetch_all()
                runs = self.store.runs
                unbegun = [each for each in self.store.unended() if runs.last_number(each) == 1]
                unbegun = [each for each in unbegun if not is_errand(runs.get(each))]
                await self._wake(unbegun)
                self._woken &= set(unbegun)
                complaint = None
                if until_done:
                    return
            except FlowError as error:
                if error.code != complaint:
                    log.warning("%s", error.message)
                complaint = error.code
            await asyncio.sleep(_LOOK_SECONDS)

    async def close(self) -> None:
        if self._shift:
            await self._shift.close()
        await asyncio.gather(*self._sending, return_exceptions=True)
        for asking, _ in self._workers.values():
            asking.cancel()
        await super().close()

    async def _shielded(self, sending: Coroutine[Any, Any, None]) -> None:
        """It goes on though its caller is cancelled, as one that sends a cancel may well be."""
        self._sending.add(task := asyncio.create_task(sending))
        task.add_done_callback(self._sending.discard)
        await asyncio.shield(task)


def _is_slow(began: float) -> bool:
    return time.monotonic() - began > _LOOK_SECONDS


async def _pause(began: float) -> None:
    await asyncio.sleep(min(0.02 + (time.monotonic() - began) / 20, _LONGEST_POLL_SECONDS))
