"""One round of a run: takes in what has happened, runs the interpreter until it needs the world, and stores a page.

Only the first to store a page of a given number does so, which makes a round safe to repeat on any worker.
"""

import asyncio
import logging
import time
from collections import deque
from functools import partial
from itertools import islice

from msgspec.structs import replace

from flowtool.engine.operations import Authorize, Execute, Operation, TestIdempotent, Wait
from flowtool.engine.scope import Outcome
from flowtool.errors import FlowError
from flowtool.runtime import tracing
from flowtool.runtime.effort import QUICK_SECONDS, work
from flowtool.runtime.execution.effects import Effect, is_idempotent, permit_at
from flowtool.runtime.execution.summary import can_retry, summarize, unkept_ending
from flowtool.runtime.powers.consent import authorize
from flowtool.runtime.records import Begun, Cancelled, Letter, Output, Record, Restart
from flowtool.runtime.storage.overview import Overview
from flowtool.runtime.storage.state import changes_of
from flowtool.runtime.temporal.bucket import DAMAGED, UNREACHABLE, off_loop, unless_damaged
from flowtool.runtime.temporal.formats import Claim, Closed, Commit, Envelope, Opened, Parcel, in_run
from flowtool.runtime.temporal.journal import Journal
from flowtool.runtime.temporal.workflow import Orders, Round
from flowtool.values import encode

log = logging.getLogger("flowtool")

_MOST_IN_FLIGHT = 1000
"""Half of what Temporal allows one workflow."""
_WORK_SECONDS = 1.0
_STAY_SECONDS = 0.25
"""A timer nearer than this is waited for here, as Temporal's take up to a second."""


class Advance:
    def __init__(self, journal: Journal, news: Round) -> None:
        self._journal = journal
        self._news = news
        self._run_id = journal.run.id
        self._store = journal.store
        self._commit = Commit()
        self._ready: deque[Record | Cancelled] = deque()
        self._early = journal.store.early(self._run_id)
        self._stop_at = time.monotonic() + _WORK_SECONDS
        self._files: set[str] = set()
        self._first_page = journal.number

    async def orders(self) -> Orders:
        """The caller holds the journal's lock, and must not use it again if this raises."""
        journal, commit, before = self._journal, self._commit, self._store.runs.get(self._run_id)
        letters = [name for name in self._news.letters if self._store.was_taken(self._run_id, name) is None]
        if before.ended is None:
            await self._take_parcels([key for key in self._news.ended if key in journal.steps])
            await self._settle()
        else:
            commit.status, commit.ended, commit.ending = before.status, before.ended, before.ending
        for name in letters:
            commit.letters[name] = await self._read(name)
        if commit.ended is None and not commit.reopens:
            await self._ring_timers()
            await self._stand()
        stands_anew = (commit.status, commit.wake_at) != (before.status, before.wake_at)
        if commit.entries or commit.waits or commit.letters or stands_anew or journal.number == 1:
            await self._store_page()
        if commit.ended and not before.ended:
            tracing.run_ended(journal, commit.status)
        # An earlier try at this round may have stored its news, and never told Temporal.
        return self._orders(has_news=stands_anew or bool(commit.waits) or self._news.page != self._first_page)

    def _orders(self, *, has_news: bool) -> Orders:
        journal, running = self._journal, set(self._news.running)
        if self._commit.ended:
            return Orders(journal.number, has_news=has_news, has_ended=True)
        wanted = (each for each in journal.steps.items() if each[0] not in running and each[0] not in journal.to_cancel)
        return Orders(
            journal.number,
            list(islice(wanted, max(0, _MOST_IN_FLIGHT - len(running)))),
            [key for key in journal.to_cancel if key in running],
            journal.idling.next_due(),
            epoch=journal.epoch,
            is_resumed=self._news.page is None and self._first_page > 1 and not self._commit.reopens,
            has_news=has_news,
            has_more=bool(journal.to_start) or self._commit.reopens,
        )

    async def _take_parcels(self, keys: list[str]) -> None:
        records = await asyncio.gather(*(self._ending_of(key, key in self._journal.to_cancel) for key in keys))
        self._ready += filter(None, records)

    async def _ending_of(self, key: str, is_called_off: bool) -> Record | None:
        """Of a turn that no activity is taking. None if it is still to be taken."""
        journal, parcel = self._journal, await off_loop(self._parcel, key)
        if parcel.record or not (is_called_off or parcel.trouble):
            return parcel.record
        # Takes the turn's one beginning, so that a worker that was thought lost can't begin it after all.
        begun = (await off_loop(Claim().stake, self._store.bucket, journal.object_name("begun", key))).begun
        if is_called_off:
            return journal.blank(key, "cancelled", begun)
        record, turn = journal.blank(key, "succeeded", begun), journal.pending[key]
        assert parcel.trouble
        assert isinstance(turn, Execute)
        if begun:  # it only asks what to do about the interruption
            return await Effect(journal.executor, _ONLY_WAITS, record, turn).run()
        return journal.executor.failed(record, turn.position, FlowError(*parcel.trouble))

    def _parcel(self, key: str) -> Parcel:
        try:
            parcel = self._store.bucket.read(self._journal.object_name("ends", key), Parcel) or Parcel()
        except FlowError as error:
            if error.code != DAMAGED:
                raise
            return Parcel(trouble=(error.code, error.message))
        self._receive(parcel.files)
        return parcel

    def _receive(self, files: list[str]) -> None:
        self._journal.artifacts.receive(files)
        self._files.update(files)

    async def _settle(self) -> None:
        """Until nothing is left that can be done here, or the time for one round is up."""
        journal, pause_at = self._journal, time.monotonic() + QUICK_SECONDS
        while journal.interpreter.outcome is None:
            if (now := time.monotonic()) > pause_at:
                await asyncio.sleep(0)
                pause_at = time.monotonic() + QUICK_SECONDS
            if journal.new_waits:
                self._open(*next(iter(journal.new_waits.items())))
            elif journal.to_start and now < self._stop_at:
                if (key := journal.to_start.popleft()) in journal.pending and key not in journal.to_cancel:
                    self._ready.append(await self._do(key, journal.pending[key]))
            elif self._ready:
                self._feed(self._ready.popleft())
            elif keys := [key for key in journal.to_cancel if key not in self._news.running]:
                self._ready += (Record(key, 0, "cancelled") for key in keys if key not in journal.steps)
                await self._take_parcels([key for key in keys if key in journal.steps])
            else:
                return

    async def _do(self, key: str, operation: Operation) -> Record:
        journal = self._journal
        if isinstance(operation, Authorize):
            record = authorize(journal, journal.executor, key, operation)
        elif isinstance(operation, TestIdempotent):
            tools = permit_at(operation.position, journal.executor).tools
            record = Record(key, 0, "succeeded", control=await is_idempotent(operation.node, tools))
        elif isinstance(operation, Execute) and not operation.action.kind.pure:
            effect = Effect(journal.executor, _ONLY_WAITS, Record(key, 0, "succeeded"), operation)
            record = await tracing.traced(journal, operation, effect.run)
        else:
            record = await work(partial(journal.executor.compute, key, operation))
        if record.error and record.error.code == UNREACHABLE:  # no fault of the run's: the round is done again
            raise FlowError(UNREACHABLE, record.error.message)
        return record

    def _feed(self, event: Record | Cancelled) -> None:
        journal = self._journal
        if isinstance(event, Record) and isinstance(journal.pending[event.key], Wait):
            state = "answered" if event.answered_by else "expired" if event.error else "withdrawn"
            self._commit.waits.append(Closed(event.key, state, event.answered_by))
        event.at = time.time()
        self._commit.entries.append(event)
        journal.apply(event)
        for key in [key for key in journal.to_cancel if key not in journal.pending] if not self._ready else ():
            del journal.to_cancel[key]

    def _open(self, key: str, wait: Wait) -> None:
        del self._journal.new_waits[key]
        if not self._commit.reopens and Overview(self._store.database).wait(self._run_id, key):
            return  # an earlier page has
        asked = self._journal.outputs.records[wait.asked].asked
        assert asked
        self._commit.waits.append(Opened(key, asked.name or wait.position.path, asked, wait.expires))
        if asked.name and (letter := next((each for each in self._early if each.name == asked.name), None)):
            self._early.remove(letter)
            self._commit.early = self._early
            self._answer(key, letter)

    def _answer(self, key: str, letter: Letter) -> None:
        self._ready.append(Record(key, 0, "succeeded", output=Output(letter.answer), answered_by=letter.by))

    async def _read(self, name: str) -> bool:
        """Whether the letter was taken."""
        journal, commit = self._journal, self._commit
        envelope = None
        with unless_damaged(lambda damage: log.warning("%s", damage.message)):
            envelope = await off_loop(self._store.bucket.read, in_run(self._run_id, "letters", name), Envelope)
        if envelope is None:
            return False
        await off_loop(self._receive, envelope.files)
        letter = envelope.letter
        if letter.kind == "retry":
            if takes := can_retry(commit.status, commit.ending):
                await self._restart()
            return takes
        if commit.ended or journal.interpreter.outcome:
            return False
        key = self._wait_for(letter)
        if letter.kind == "cancel":
            self._ready.append(Cancelled(0))
        elif key is None:
            self._early.append(letter)
            commit.early = self._early
        elif key not in journal.pending:
            return False
        elif letter.kind == "withdraw":
            self._ready.append(Record(key, 0, "failed"))
        else:
            self._answer(key, letter)
        await self._settle()
        return True

    async def _restart(self) -> None:
        """A run that a worker gave up may have had steps in flight, and those must not be taken for never begun."""
        journal, commit = self._journal, self._commit
        endings = await asyncio.gather(*(self._ending_of(key, True) for key in journal.steps))
        now = time.time()
        restart = Restart(now, records=[replace(each, at=now) for each in endings if each and each.fingerprint])
        commit.entries.append(restart)
        commit.status, commit.ended, commit.ending, commit.reopens = "running", None, None, True
        journal.apply(restart)

    def _wait_for(self, letter: Letter) -> str | None:
        """A signal is for whichever wait has its name now: the one that its sender saw may have had another since."""
        if letter.name is None or letter.wait in self._journal.pending:
            return letter.wait
        if letter.wait:
            seen = Overview(self._store.database).wait(self._run_id, letter.wait)
            if not (seen and seen.asked.name):
                return letter.wait
        return next((key for key in self._journal.pending if self._signal(key) == letter.name), None)

    def _signal(self, key: str) -> str | None:
        wait = self._journal.pending[key]
        asked = self._journal.outputs.records[wait.asked].asked if isinstance(wait, Wait) else None
        return asked.name if asked else None

    async def _ring_timers(self) -> None:
        journal = self._journal
        while journal.interpreter.outcome is None and (due := journal.idling.next_due()) is not None:
            may_stay = not journal.steps and not journal.to_start and time.monotonic() < self._stop_at
            if (delay := due - time.time()) > (_STAY_SECONDS if may_stay else 0):
                return
            await asyncio.sleep(delay)
            for key, operation in journal.idling.due(time.time()):
                error = operation.expiry() if isinstance(operation, Wait) else None
                self._ready.append(Record(key, 0, "failed" if error else "succeeded", error))
            await self._settle()

    async def _stand(self) -> None:
        journal, commit = self._journal, self._commit
        if journal.interpreter.outcome:
            await self._end(journal.interpreter.outcome)
        elif len(journal.pending) == len(journal.idling):
            commit.status, commit.wake_at = journal.idling.status(time.time())

    async def _end(self, outcome: Outcome) -> None:
        journal, interpreter = self._journal, self._journal.interpreter
        status, ending = await summarize(outcome, interpreter, journal.executor)
        if ending.get("error", {}).get("code") == UNREACHABLE and not outcome.error:
            raise FlowError(UNREACHABLE, ending["error"]["message"])
        if status == "succeeded" and not journal.run.stop_after and interpreter.scope.frame.remembered:
            try:
                changes = await off_loop(changes_of, interpreter.scope.frame.remembered, journal.outputs)
                await off_loop(self._store.state.keep, changes, f"{self._run_id}/{journal.epoch}")
            except FlowError as error:
                status, ending = "failed", unkept_ending(error, interpreter, journal.executor)
        self._commit.status, self._commit.ended, self._commit.ending = status, time.time(), encode(ending)

    async def _store_page(self) -> None:
        journal, commit, number = self._journal, self._commit, self._journal.number + 1
        commit.labels = sorted(set(journal.steps.values()))
        commit.files = sorted(self._files.union(await off_loop(journal.artifacts.share)))
        await self._store.add_page(self._run_id, number, commit)
        journal.number = number


class _OnlyWaits:
    """The keeper of a step that only asks or sleeps, and so needs none."""

    async def begin(self, begun: Begun | None) -> None:
        pass

    async def hold(self, waiting: Record) -> tuple[str, Execute]:
        raise FlowError("broken_plugin", "a step type that says that it only waits can't stay in memory to ask")

    def withdraw(self, asking: str) -> None:
        pass


_ONLY_WAITS = _OnlyWaits()
