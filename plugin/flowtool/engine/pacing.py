"""Limits on how many things run at once, and for how long."""

from collections import deque
from collections.abc import Awaitable, Callable

from flowtool.engine.operations import Alarm
from flowtool.engine.scheduler import FIRM, Latch, Region, Scheduler
from flowtool.engine.scope import Outcome, Position


class Slots:
    """First come, first served."""

    def __init__(self, scheduler: Scheduler, count: int) -> None:
        self._scheduler = scheduler
        self._free = count
        self._queue: deque[Latch[None]] = deque()

    async def take(self) -> None:
        if self._free:
            self._free -= 1
        else:
            turn: Latch[None] = Latch()
            self._queue.append(turn)
            await turn

    def give_back(self) -> None:
        if self._queue:
            self._scheduler.resolve(self._queue.popleft(), None)
        else:
            self._free += 1

    pause = give_back
    resume = take


class Deadline:
    """A timeout over a block. Its clock stops while the block only waits for answers."""

    def __init__(self, scheduler: Scheduler, position: Position, seconds: float) -> None:
        self._scheduler = scheduler
        self._position = position
        self._left = seconds
        self._failure = position.failure("timeout", f"not done within its timeout of {seconds:g} s")
        self._expired = False

    async def limit(self, outer: Region, work: Callable[[Region], Awaitable[Outcome]]) -> Outcome:
        with Region(outer, holding=self) as self._region:
            await self.resume()
            outcome = await work(self._region)
            self.pause()
        if self._expired and outcome.status == "cancelled" and not outer.cancelled:
            return Outcome("failed", error=self._failure)
        return outcome

    def pause(self) -> None:
        self._left = self._until - self._scheduler.now
        self._scheduler.cancel(self._timer, FIRM)

    async def resume(self) -> None:
        self._until = self._scheduler.now + self._left
        self._timer = Region()
        self._scheduler.spawn(self._ring(self._timer))

    async def _ring(self, timer: Region) -> None:
        alarm = Alarm(self._position, self._until)
        await self._scheduler.perform(f"{self._position.path}:timeout", alarm, timer)
        if not timer.cancelled:
            self._expired = True
            self._scheduler.cancel(self._region, FIRM, self._failure)
