"""The runs that this process carries on: its own, those that fall due, and those of a dead process."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from flowtool.errors import FlowError
from flowtool.language.compiling.build import build_stored
from flowtool.language.model import Workflow
from flowtool.language.settings.engine import Engine
from flowtool.language.settings.limits import Limits
from flowtool.language.text.issues import Invalid
from flowtool.runtime.environment import Environment
from flowtool.runtime.execution.replay import Replay
from flowtool.runtime.local.host import LocalHost
from flowtool.runtime.processes import SERVER_MARK, end_groups, end_marked
from flowtool.runtime.records import Entry, Letter, Restart
from flowtool.runtime.storage.retention import sweep
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.storage.store import Store
from flowtool.values import encode

log = logging.getLogger("flowtool")

_LOOK_SECONDS = 0.25
_POLL_SECONDS = 0.05
_CLAIMS_AT_A_TIME = 50
_SWEEP_SECONDS = 600
_PARKED_RUNS = 16
_PARKED_SECONDS = 60
_PAUSE_AFTER_TROUBLE = 5
_LASTING_TROUBLE = ("damaged_journal", "internal_error")


class Runner:
    engine: Engine | None = None
    """Set by the runner that hands runs to Temporal. It overrides the methods that involve other machines."""

    def __init__(self, environment: Environment, store: Store | None = None) -> None:
        self.environment = environment
        self.store = store or Store(environment.places.make_state())
        self._me = environment.process_id
        environment.note_group = self.store.owners.note_group
        self._live: dict[str, tuple[LocalHost | None, asyncio.Task[None]]] = {}
        self._parked: dict[str, tuple[LocalHost, float]] = {}
        """Runs let go a moment ago, so that a series of answers costs one replay and not one each."""
        self._watchers: dict[str, set[asyncio.Future[None]]] = {}
        self._troubles: dict[str, tuple[FlowError, float]] = {}
        self._definition = lru_cache(64)(self._build_definition)
        self._is_closing = False

    def new_host(self, run: RunRow, workflow: Workflow) -> LocalHost:
        self.store.owners.join(self._me)
        return LocalHost(run._replace(owner=self._me), workflow, self.store, self.environment)

    async def fetch(self, run_id: str) -> RunRow:
        """The run, with the store up to date on it."""
        return self.store.runs.get(run_id)

    async def fetch_shown(self, run_id: str) -> RunRow:
        """As `fetch`, with what its running steps have printed."""
        return await self.fetch(run_id)

    async def fetch_all(self) -> None:
        """Bring the store up to date on which runs and schedules there are."""

    async def prepare(self, drafts: Sequence[tuple[LocalHost, list[Entry]]], reused: str | None) -> None:
        """Comes before new runs are stored."""

    async def launch(self, hosts: Sequence[LocalHost]) -> None:
        """Carry on new runs, which have been stored with this process as their owner."""
        for host in hosts:
            self._live[host.run.id] = host, asyncio.create_task(self._carry_on(host.run, host))

    async def deliver(self, run_id: str, decide: Callable[[], Letter | None]) -> None:
        """`decide` reads the store, and gives the letter, or None for nothing to do, or raises."""
        runs, waits = self.store.runs, self.store.waits
        with self.store.transaction(sync=True):
            match decide():
                case None:
                    return
                case Letter("cancel"):
                    waits.cancel(run_id)
                case Letter("retry"):
                    runs.append(run_id, runs.last_number(run_id) + 1, [Restart(time.time())])
                    waits.forget(run_id)
                    runs.reopen(run_id)
                case Letter(_, wait, name, answer, by) if name and answer and by:
                    if wait:
                        waits.answer(run_id, wait, answer, by)
                    else:
                        waits.queue_signal(run_id, name, answer, by)
        self.nudge(run_id)

    def workflow_of(self, run: RunRow) -> Workflow:
        return self._definition(run.definition)

    async def replay(self, run: RunRow, known: Replay | None = None) -> Replay:
        """The run as it stands, to read from. `known`, an earlier result of this, saves work."""
        if (live := self._live.get(run.id)) and live[0]:
            return live[0]
        if (parked := self._parked.get(run.id)) and parked[0].number == self.store.runs.last_number(run.id):
            return parked[0]
        if known is None or isinstance(known, LocalHost):
            known = Replay(run, self.workflow_of(run), self.store, self.environment)
        await known.catch_up()
        return known

    def nudge(self, run_id: str) -> None:
        """Look at a run now: read its mail if it is carried on here, or take it up if it is due."""
        if live := self._live.get(run_id):
            if live[0]:
                live[0].read_mail()
        elif not self._is_closing and self._troubles.get(run_id, (None, 0))[1] < time.monotonic():
            self._troubles.pop(run_id, None)
            self.store.owners.join(self._me)
            if run := self.store.runs.claim(run_id, self._me, time.time()):
                self._live[run_id] = None, asyncio.create_task(self._carry_on(run, None))

    async def watch(self, run_id: str, seconds: float | None, *, takes_part: bool = True) -> RunRow:
        """Wait until the run is no longer running. With `takes_part`, carry it on if nobody does."""
        deadline = float("inf") if seconds is None else time.monotonic() + seconds
        while True:
            run = self.store.runs.get(run_id)
            trouble, until = self._troubles.get(run_id, (None, 0))
            if trouble and until > time.monotonic() and run.status == "running" and run.owner in (None, self._me):
                raise trouble
            if takes_part and run.ended is None:
                self._take_part(run)
            is_due = run.due is not None and run.due <= time.time() and takes_part
            left = deadline - time.monotonic()
            if (run.status != "running" and not is_due) or left <= 0:
                return run
            await self._news(run_id, min(left, _LOOK_SECONDS if run_id in self._live else _POLL_SECONDS))

    def is_abandoned(self, run: RunRow) -> bool:
        if run.owner:
            return run.owner != self._me and not self.store.owners.is_alive(run.owner)
        return run.due is not None and run.due < time.time() - 2 * _LOOK_SECONDS

    def hindrance(self, run: RunRow) -> str | None:
        """What keeps it from going on, and what to do about that."""
        if self.is_abandoned(run):
            return "Nothing is running it. It goes on once `flowtool worker` or a server starts in this project."
        return None

    async def enlist(self, labels: Sequence[str], slots: int) -> None:
        """Take on the work that only workers do. Here there is none."""

    async def until_dismissed(self) -> None:
        """Raises if that work can't go on."""
        await asyncio.Future()

    async def serve(self) -> None:
        """Take up every run of the project that needs a process, until cancelled."""
        while True:
            delay = _LOOK_SECONDS
            try:
                delay = await self._look_around()
                await self.sweep_if_due()
            except FlowError as error:
                log.warning("%s", error.message)
                delay = _PAUSE_AFTER_TROUBLE
            await asyncio.sleep(delay)

    async def sweep_if_due(self) -> None:
        """The file's time says when any process of the project last did."""
        state, limits = self.store.folder, self.environment.config.limits
        every = min(_SWEEP_SECONDS, limits.keep_seconds / 4, max(1, limits.keep_at_least_seconds))
        with suppress(OSError):
            if abs(time.time() - (state / "swept").stat().st_mtime) < every:
                return
        with suppress(OSError, Invalid):  # by a broken config, it would be unknown what to keep
            (state / "swept").touch()
            await self._sweep(self.environment.refresh().limits)

    async def _sweep(self, limits: Limits) -> None:
        await asyncio.to_thread(sweep, self.store.folder, limits, time.time())

    async def drain(self) -> None:
        """Start no more steps, and wait for those in flight."""
        self._is_closing = True
        while self._live:
            for host, _ in self._live.values():
                if host:
                    host.drain()
            await asyncio.wait([task for _, task in self._live.values()], timeout=_LOOK_SECONDS)
            self._read_mail()

    async def close(self) -> None:
        """End what is still in flight. Another process takes those runs over, as after a crash."""
        self._is_closing = True
        if tasks := [task for _, task in self._live.values()]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        self.store.close()

    def _take_part(self, run: RunRow) -> None:
        if run.owner and self.is_abandoned(run):
            self._release_dead(run.owner)
            self.nudge(run.id)
        elif run.owner == self._me or (run.due is not None and run.due <= time.time()):
            self.nudge(run.id)

    def _release_dead(self, owner: str) -> None:
        if groups := self.store.owners.groups_of(owner):
            end_groups(groups)
        self.store.runs.release_all_of(owner)

    async def _look_around(self) -> float:
        """Gives the time until the next look."""
        owners = self.store.owners
        for name in {*owners.names(), *self.store.runs.owners()} - {self._me}:
            if not owners.is_alive(name):
                self._release_dead(name)
                await asyncio.to_thread(end_marked, SERVER_MARK, {name})
                owners.remove(name)
        for run_id, (_, until) in list(self._troubles.items()):
            self.store.runs.release(run_id, self._me, 0)
            if until < time.monotonic():
                del self._troubles[run_id]
        self._read_mail()
        self._parked = {run_id: each for run_id, each in self._parked.items() if each[1] > time.monotonic()}
        soonest = self.store.runs.soonest_due(_CLAIMS_AT_A_TIME + len(self._troubles))
        for run_id, due in soonest:
            if due > time.time():
                return min(_LOOK_SECONDS, due - time.time())
            self.nudge(run_id)
        return 0.01 if len(soonest) > len(self._troubles) else _LOOK_SECONDS

    def _read_mail(self) -> None:
        for run_id in self.store.waits.runs_with_mail() if self._live else ():
            if run_id in self._live:
                self.nudge(run_id)

    async def _carry_on(self, run: RunRow, host: LocalHost | None) -> None:
        try:
            if host is None:
                host = await self._recover(run)
            await host.carry_on(partial(self._tell, run.id))
            if host.interpreter.outcome is None:
                self._parked[run.id] = host, time.monotonic() + _PARKED_SECONDS
                for oldest in list(self._parked)[:-_PARKED_RUNS]:
                    del self._parked[oldest]
        except Exception as error:
            self._give_up(run.id, error)
        finally:
            del self._live[run.id]
            self._tell(run.id)

    async def _recover(self, run: RunRow) -> LocalHost:
        self.environment.refresh()
        parked = self._parked.pop(run.id, None)
        host = parked[0] if parked else LocalHost(run, self.workflow_of(run), self.store, self.environment)
        await host.recover()
        self._live[run.id] = host, self._live[run.id][1]
        return host

    def _give_up(self, run_id: str, error: Exception) -> None:
        """A run that can never go on fails. Any other stays as last committed, to be taken up again."""
        if not isinstance(error, FlowError):
            log.debug("unexpected error in run %s", run_id, exc_info=error)
            error = FlowError("internal_error", self.environment.secrets.redact(f"{type(error).__name__}: {error}"))
        log.warning("run %s: %s", run_id, error.message)
        self._troubles[run_id] = error, time.monotonic() + _PAUSE_AFTER_TROUBLE
        with suppress(FlowError):
            if error.code in _LASTING_TROUBLE:
                ending = encode({"error": {"code": error.code, "message": error.message[:2000]}})
                self.store.runs.end(run_id, "failed", time.time(), ending, 0)
                del self._troubles[run_id]
            else:
                self.store.runs.release(run_id, self._me, 0)

    async def _news(self, run_id: str, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        news: asyncio.Future[None] = loop.create_future()
        self._watchers.setdefault(run_id, set()).add(news)
        wake: Callable[[], None] = partial(self._tell, run_id)
        timer = loop.call_later(seconds, wake)
        try:
            await news
        finally:
            timer.cancel()

    def _tell(self, run_id: str) -> None:
        for news in self._watchers.pop(run_id, ()):
            if not news.done():
                news.set_result(None)

    def _build_definition(self, digest: str) -> Workflow:
        return build_stored(self.store.runs.sources(digest))
