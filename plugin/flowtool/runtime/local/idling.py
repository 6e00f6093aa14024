"""The operations of a run that only wait: sleeps, timeouts' alarms, and waits for answers."""

import heapq
from collections.abc import Callable, Collection, Iterator
from functools import partial

from flowtool.engine.operations import Alarm, Sleep, Wait
from flowtool.runtime.records import Asked
from flowtool.runtime.storage.waits import Waits


class Idling:
    def __init__(self, run_id: str, stored: Waits) -> None:
        self._run_id = run_id
        self._stored = stored
        self._operations: dict[str, Sleep | Wait] = {}
        self._sleeps: dict[str, float] = {}
        self._timers: list[tuple[float, str]] = []
        self._opens_signal = False
        self.changes: list[Callable[[], object]] = []
        """To the stored waits, for the next commit."""

    def __len__(self) -> int:
        return len(self._operations)

    def sleep(self, key: str, sleep: Sleep) -> None:
        self._operations[key] = sleep
        heapq.heappush(self._timers, (sleep.until, key))
        if not isinstance(sleep, Alarm):
            self._sleeps[key] = sleep.until

    def wait(self, key: str, wait: Wait, asked: Asked) -> None:
        self._operations[key] = wait
        if wait.expires is not None:
            heapq.heappush(self._timers, (wait.expires, key))
        wait_id = asked.name or wait.position.path
        self.changes.append(partial(self._stored.open, self._run_id, key, wait_id, asked, wait.expires))
        self._opens_signal |= asked.name is not None

    def take(self, key: str) -> Sleep | Wait | None:
        """Only the first to end an operation gets it."""
        self._sleeps.pop(key, None)
        return self._operations.pop(key, None)

    def withdraw(self, key: str) -> bool:
        operation = self.take(key)
        if isinstance(operation, Wait):
            self.changes.append(partial(self._stored.close, self._run_id, key, "withdrawn"))
        return operation is not None

    def keep_only(self, keys: Collection[str]) -> None:
        """Drop those that another process has ended."""
        for key in [key for key in self._operations if key not in keys]:
            self.take(key)

    def write_changes(self) -> bool:
        """Whether a signal that came early may now be in the inbox."""
        for change in self.changes:
            change()
        opened, self._opens_signal, self.changes = self._opens_signal, False, []
        return opened

    def next_due(self) -> float | None:
        while self._timers and self._timers[0][1] not in self._operations:
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    def due(self, now: float) -> Iterator[tuple[str, Sleep | Wait]]:
        """A sleep is taken. A wait is not, as an answer may yet have come first."""
        while (moment := self.next_due()) is not None and moment <= now:
            key = heapq.heappop(self._timers)[1]
            operation = self._operations[key]
            if isinstance(operation, Sleep):
                self.take(key)
            yield key, operation

    def status(self, now: float) -> tuple[str, float | None]:
        """Of a run that is doing nothing else, and when it wakes."""
        if (due := self.next_due()) is not None and due <= now:
            return "running", None
        return ("running", min(self._sleeps.values())) if self._sleeps else ("waiting", None)
