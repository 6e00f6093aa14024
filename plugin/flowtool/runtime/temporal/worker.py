"""Takes the rounds and steps that Temporal hands out."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from math import inf
from typing import TYPE_CHECKING

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from flowtool.engine.operations import Execute
from flowtool.errors import FlowError
from flowtool.runtime.processes import STEP_MARK, end_marked, step_mark
from flowtool.runtime.records import Begun
from flowtool.runtime.temporal.advancing import Advance
from flowtool.runtime.temporal.bucket import UNREACHABLE, off_loop
from flowtool.runtime.temporal.doing import LOOK_SECONDS, Doing, begun_before, silence
from flowtool.runtime.temporal.formats import Commit, Parcel, turn_name
from flowtool.runtime.temporal.journal import Journal
from flowtool.runtime.temporal.journals import Journals
from flowtool.runtime.temporal.workflow import Job, Orders, Round, RunWorkflow, queue_of
from flowtool.values import encode

if TYPE_CHECKING:
    from flowtool.runtime.temporal.runner import TemporalRunner

log = logging.getLogger("flowtool")

_TRIES = 5
"""Before trouble that does not pass by itself fails a step or a run."""
_PASSING_FOR_A_STEP = (UNREACHABLE, "conflict", "unknown_run")
_PASSING_FOR_A_ROUND = (UNREACHABLE, "conflict", "storage", "disk_full")


class Shift:
    """One worker's time at work."""

    def __init__(self, runner: "TemporalRunner", client: Client, labels: Sequence[str], slots: int) -> None:
        self._runner = runner
        self._lost_after = runner.engine.temporal.lost_after
        self._journals = Journals(runner.store, runner.environment, runner.workflow_of)
        self._tidying = asyncio.create_task(self._journals.drop_idle())
        self._doings: dict[asyncio.Task[None], tuple[str, Doing]] = {}
        self._workers: list[Worker] = []
        self._is_leaving = False
        for label in dict.fromkeys(["", *labels]):
            self._workers.append(
                Worker(
                    client,
                    task_queue=queue_of(runner.engine.temporal.task_queue, label),
                    workflows=[] if label else [RunWorkflow],
                    activities=[self.step] if label else [self.step, self.advance],
                    max_concurrent_activities=slots,
                    max_heartbeat_throttle_interval=timedelta(seconds=self._lost_after / 4),
                    sticky_queue_schedule_to_start_timeout=timedelta(seconds=min(5, self._lost_after / 2)),
                    graceful_shutdown_timeout=timedelta(days=365),
                )
            )
        self._working = [asyncio.create_task(worker.run()) for worker in self._workers]

    async def until_failed(self) -> None:
        done, _ = await asyncio.wait(self._working, return_when=asyncio.FIRST_COMPLETED)
        if error := done.pop().exception():
            raise FlowError("temporal_unreachable", f"the worker has stopped: {error.__cause__ or error}")

    async def drain(self) -> None:
        """Take no more work, and wait for the steps in flight."""
        stopping = [
            worker.shutdown() for worker, task in zip(self._workers, self._working, strict=True) if not task.done()
        ]
        await asyncio.shield(asyncio.gather(*stopping))
        while busy := [task for task, (_, doing) in self._doings.items() if doing.key not in doing.ended]:
            await asyncio.wait(busy, timeout=LOOK_SECONDS)

    async def close(self) -> None:
        """End the steps in flight. Other workers take them over, as after a crash."""
        self._is_leaving = True
        self._tidying.cancel()
        for task in self._doings:
            task.cancel()
        await asyncio.gather(*self._doings, return_exceptions=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(self.drain(), 5)

    @activity.defn
    async def advance(self, news: Round) -> Orders:
        with self._reporting(news.run):
            try:
                return await self._advance(news)
            except Exception as error:
                if _code(error) == "unknown_run":
                    log.warning("run %s: %s", news.run, self._reason(error))
                    return Orders(0, has_ended=True)
                if _code(error) in _PASSING_FOR_A_ROUND or activity.info().attempt < _TRIES:
                    raise
                return await self._give_up(news, error)

    async def _advance(self, news: Round) -> Orders:
        if news.page is None:
            await self._runner.store.pull_whole(news.run)
        journal = await self._journals.at(news.run, news.page or 1)
        async with journal.lock:
            try:
                if journal.is_spoiled:
                    raise FlowError("conflict", "the round before this one was not stored")
                await journal.catch_up()
                orders = await Advance(journal, news).orders()
            except BaseException:
                journal.is_spoiled = True
                raise
        if orders.has_ended:
            self._journals.drop(news.run)
        orders.lost_after = self._lost_after
        return orders

    async def _give_up(self, news: Round, error: Exception) -> Orders:
        """A run that can't go on here, as for want of a step type, fails with the reason. It can be retried."""
        store, run_id = self._runner.store, news.run
        await store.pull_whole(run_id)
        await store.pull(run_id, news.page)  # where the journal itself is damaged, no page may be added
        page = store.runs.last_number(run_id)
        if store.runs.get(run_id).ended is None:
            message = f"a worker can't carry the run on: {self._reason(error)}"[:2000]
            ending = encode({"error": {"code": _code(error), "message": message}})
            await store.add_page(run_id, page := page + 1, Commit(status="failed", ended=time.time(), ending=ending))
        return Orders(page, has_news=True, has_ended=True)

    @activity.defn
    async def step(self, job: Job) -> None:
        taking = asyncio.create_task(self._take_or_give_up(job, activity.info().attempt))
        try:
            while not taking.done():
                try:
                    await asyncio.wait([taking], timeout=self._lost_after / 8)
                except asyncio.CancelledError:
                    details = activity.cancellation_details()
                    if not (details and details.cancel_requested):
                        raise  # Temporal has lost sight of it, and the step goes on
                if not taking.done():
                    activity.heartbeat()
            with self._reporting(job.run):
                taking.result()
        finally:
            taking.cancel()

    async def _take_or_give_up(self, job: Job, attempt: int) -> None:
        try:
            await self._take(job, is_again=attempt > 1 or job.is_resumed)
        except Exception as error:
            if _code(error) in _PASSING_FOR_A_STEP or attempt < _TRIES:
                raise
            parcel = Parcel(trouble=(_code(error), f"a worker can't take the step: {self._reason(error)}"))
            name = turn_name(job.run, job.epoch, "ends", job.key)
            await off_loop(self._runner.store.bucket.create, name, encode(parcel))

    async def _take(self, job: Job, *, is_again: bool) -> None:
        """Until the turn's end is stored, by this worker or another."""
        journal, key = await self._journals.at(job.run, job.page), job.key
        lost_at: float | None = None
        while journal.epoch == job.epoch and isinstance(turn := journal.pending.get(key), Execute):
            if here := next((each for each in self._doings.items() if _is_at(*each[1], job)), None):
                return await _until_ended(here[0], here[1][1], key)
            if self._is_leaving:
                raise FlowError("conflict", "the worker is stopping")
            asked = journal.outputs.records[turn.answers[-1][0]].asked if turn.answers else None
            begun = None
            if is_again or (asked and asked.held):
                silent, begun = await asyncio.gather(silence(journal, key), begun_before(journal, key))
                if await off_loop(journal.store.bucket.size, journal.object_name("ends", key)) is not None:
                    return None
                is_alive = silent < self._lost_after
                if is_alive:
                    lost_at = None
                elif lost_at is None and (silent < inf or begun or job.is_resumed):
                    lost_at = await self._last_chance(journal)
                if is_alive or time.monotonic() < (lost_at or 0):
                    await asyncio.sleep(LOOK_SECONDS)
                    journal = await self._journals.current(job.run)
                    continue
                await asyncio.to_thread(end_marked, STEP_MARK, {step_mark(job.run, key)})
            return await self._begin(journal, key, begun)
        return None

    async def _last_chance(self, journal: Journal) -> float:
        """A worker is also silent while the store takes no writes, so it gets a while more once one succeeds."""
        await off_loop(journal.store.bucket.put, journal.object_name("alive", ""), encode(time.time()))
        return time.monotonic() + self._lost_after / 2

    async def _begin(self, journal: Journal, key: str, begun: Begun | None) -> None:
        if key in journal.pending and key not in journal.to_cancel:
            run_id = journal.run.id
            current, post = partial(self._journals.current, run_id), partial(self._runner.post, run_id)
            doing = Doing(journal, key, current, post, self._lost_after)
            self._doings[task := asyncio.create_task(doing.run(begun))] = run_id, doing
            task.add_done_callback(self._doings.pop)
            await _until_ended(task, doing, key)

    @contextmanager
    def _reporting(self, run_id: str) -> Iterator[None]:
        """An error's message may hold anything, so Temporal is told only its code. It then tries again."""
        try:
            yield
        except Exception as error:
            log.debug("trouble in run %s", run_id, exc_info=error)
            if _code(error) != "conflict":
                log.warning("run %s: %s", run_id, self._reason(error))
            raise ApplicationError(_code(error), type="FlowError") from None

    def _reason(self, error: Exception) -> str:
        if _code(error) == "unknown_run":
            return f"it is not in {self._runner.store.bucket.url}: it has been removed, or `engine.artifacts` differs"
        said = error.message if isinstance(error, FlowError) else f"{type(error).__name__}: {error}"
        return self._runner.environment.secrets.redact(said)


def _code(error: Exception) -> str:
    return error.code if isinstance(error, FlowError) else "internal_error"


def _is_at(run_id: str, doing: Doing, job: Job) -> bool:
    return run_id == job.run and doing.key == job.key


async def _until_ended(task: asyncio.Task[None], doing: Doing, key: str) -> None:
    while key not in doing.ended and not task.done():
        doing.moved.clear()
        moved = asyncio.create_task(doing.moved.wait())
        try:
            await asyncio.wait([task, moved], return_when=asyncio.FIRST_COMPLETED)
        finally:
            moved.cancel()
    if key not in doing.ended:
        if task.cancelled():
            raise FlowError("conflict", "the worker is stopping")
        task.result()
