"""The Temporal workflow of a run. It holds names and numbers only, and keeps Temporal in step with the journal.

The interpreter runs in `advance`, a local activity, so that neither a definition nor a value enters a history, and
so that a new release of the interpreter can't break the replay of one.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

NAME = "flowtool"
LETTER = "letter"
NEWS = "news"
"""In the memo: the last page of the journal that changed the run's status or its waits."""

_AGAIN = RetryPolicy(timedelta(seconds=0.2), maximum_interval=timedelta(seconds=5))
_LONG_HISTORY = 4_000
_FULL_HISTORY = 40_000
_LONG_STEP_SECONDS = 30


@dataclass
class Start:
    run: str
    page: int | None = None


@dataclass
class Round:
    run: str
    page: int | None
    running: list[str]
    ended: list[str]
    letters: list[str]


@dataclass
class Orders:
    page: int
    start: list[tuple[str, str]] = field(default_factory=list)
    """The key of each step's turn, and its label."""
    cancel: list[str] = field(default_factory=list)
    due: float | None = None
    lost_after: float = 0
    epoch: int = 0
    is_resumed: bool = False
    """The run had another workflow before this one, whose steps may still be going."""
    has_news: bool = False
    has_more: bool = False
    has_ended: bool = False


@dataclass
class Job:
    run: str
    page: int
    key: str
    epoch: int
    is_resumed: bool


def queue_of(task_queue: str, label: str) -> str:
    return f"{task_queue}@{label}" if label else task_queue


@workflow.defn(name=NAME, sandboxed=False)
class RunWorkflow:
    def __init__(self) -> None:
        self._letters: list[str] = []
        self._ended: list[str] = []
        self._running: dict[str, tuple[asyncio.Task[None], float]] = {}
        self._cancelled: set[str] = set()
        self._timer: tuple[asyncio.Task[None], float] | None = None
        self._is_due = False

    @workflow.signal(name=LETTER)
    def letter(self, name: str) -> None:
        self._letters.append(name)

    @workflow.run
    async def run(self, start: Start) -> None:
        page = start.page
        while True:
            news = Round(start.run, page, list(self._running), self._ended, self._letters)
            self._ended, self._letters, self._is_due = [], [], False
            orders: Orders = await workflow.execute_local_activity(
                "advance", news, result_type=Orders, start_to_close_timeout=timedelta(minutes=10), retry_policy=_AGAIN
            )
            page = orders.page
            if orders.has_news:
                workflow.upsert_memo({NEWS: page})
            if orders.has_ended and not self._letters:
                return
            is_winding_down = self._should_wind_down()
            if is_winding_down and not (self._running or self._ended or self._letters):
                workflow.continue_as_new(Start(start.run, page))
            self._obey(start.run, orders, starts=not is_winding_down)
            if not orders.has_more:
                await workflow.wait_condition(lambda: bool(self._ended or self._letters or self._is_due))

    def _should_wind_down(self) -> bool:
        """A new history can begin only with no step in flight, so a long step puts that off while it can."""
        info = workflow.info()
        length = max(info.get_current_history_length(), info.get_current_history_size() // 1000)
        waits_long = any(workflow.time() - since > _LONG_STEP_SECONDS for _, since in self._running.values())
        return length > (_FULL_HISTORY if waits_long else _LONG_HISTORY)

    def _obey(self, run: str, orders: Orders, *, starts: bool) -> None:
        for key in orders.cancel:
            if key in self._running and key not in self._cancelled:
                self._cancelled.add(key)
                self._running[key][0].cancel()
        for key, label in orders.start if starts else ():
            step = self._step(Job(run, orders.page, key, orders.epoch, orders.is_resumed), label, orders.lost_after)
            self._running[key] = asyncio.create_task(step), workflow.time()
        due = orders.due
        if not starts and orders.start:  # looks again, in case what it waits for proves long
            due = min(due or float("inf"), workflow.time() + _LONG_STEP_SECONDS)
        if due is not None and (self._timer is None or due < self._timer[1]):
            if self._timer:
                self._timer[0].cancel()
            self._timer = asyncio.create_task(self._ring(due)), due

    async def _step(self, job: Job, label: str, lost_after: float) -> None:
        """Temporal may deliver it again. The worker then finds out whether the step has begun: see `Doing`."""
        with suppress(ActivityError, asyncio.CancelledError):
            await workflow.execute_activity(
                "step",
                job,
                task_queue=queue_of(workflow.info().task_queue, label),
                start_to_close_timeout=timedelta(days=365),
                heartbeat_timeout=timedelta(seconds=lost_after),
                retry_policy=_AGAIN,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
                summary=job.key[:180],
            )
        del self._running[job.key]
        self._cancelled.discard(job.key)
        self._ended.append(job.key)

    async def _ring(self, due: float) -> None:
        await workflow.sleep(min(max(due - workflow.time(), 0.05), 365 * 86_400))
        self._timer, self._is_due = None, True
