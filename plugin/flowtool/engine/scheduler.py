"""Runs coroutines in an order that follows from the host's events alone, so that a replay repeats it."""

from __future__ import annotations

from collections import deque
from collections.abc import Coroutine, Generator
from typing import Any, Generic, Protocol, TypeVar

from flowtool.engine.host import Completion, Dispatcher
from flowtool.engine.operations import Operation, Sleep, Wait
from flowtool.engine.scope import Failure

T = TypeVar("T")

GENTLE = 1
"""A cancel because a sibling failed or stopped: error handlers still finish."""
FIRM = 2
"""Any other cancel: only `finally` still runs."""


class Latch(Generic[T]):
    """A value to come. Only the scheduler's coroutines can await it."""

    __slots__ = ("done", "value", "waiters")
    value: T

    def __init__(self) -> None:
        self.done = False
        self.waiters: list[_Fiber] = []

    def __await__(self) -> Generator[Latch[T], None, T]:
        if not self.done:
            yield self
        return self.value


_Fiber = tuple[Coroutine[Any, None, Any], Latch[Any]]


class Holding(Protocol):
    """Something that a region gives up while it only waits for answers: a slot, or its timeout's clock."""

    def pause(self) -> None: ...

    async def resume(self) -> None: ...


class Region:
    """A part of a run that is cancelled, and paused, as one."""

    __slots__ = (
        "busy",
        "cancelled",
        "depth",
        "holding",
        "outer",
        "parts",
        "paused",
        "reason",
        "shield",
        "waits",
    )

    def __init__(self, outer: Region | None = None, holding: Holding | None = None, shield: int = 0) -> None:
        self.outer = outer
        self.holding = holding
        self.shield = shield
        self.parts: dict[Region | str, None] = {}  # inner regions and keys in flight, in a stable order
        self.busy = self.waits = self.cancelled = self.depth = 0
        self.reason: Failure | None = None
        self.paused: Latch[None] | bool = False  # a latch while it is resuming
        if outer is not None:
            outer.parts[self] = None
            self.depth = outer.depth + 1
            if outer.cancelled > shield:
                self.cancelled, self.reason = outer.cancelled, outer.reason

    def __enter__(self) -> Region:
        return self

    def __exit__(self, *_: object) -> None:
        if self.outer is not None:
            del self.outer.parts[self]


class Scheduler:
    def __init__(self, host: Dispatcher, now: float) -> None:
        self.host = host
        self.now = now
        """The time of the latest event."""
        self._ready: deque[_Fiber] = deque()
        self._in_flight: dict[str, Latch[Completion]] = {}
        self._open_waits: dict[str, None] = {}
        self._following: dict[str, Latch[None]] = {}
        self._follows = 0
        self._sleeps: dict[str, None] = {}
        self._uses: dict[str, int] = {}
        self._maybe_idle: dict[Region, None] = {}

    def spawn(self, coroutine: Coroutine[Any, None, T], result: Latch[T] | None = None) -> Latch[T]:
        result = result or Latch()
        self._ready.append((coroutine, result))
        return result

    def resolve(self, latch: Latch[T], value: T) -> None:
        latch.done, latch.value = True, value
        self._ready += latch.waiters

    def complete(self, completion: Completion) -> None:
        self.resolve(self._in_flight.pop(completion.key), completion)

    def advance(self) -> None:
        """Run until every coroutine waits for the host."""
        ready = self._ready
        while True:
            while ready:
                fiber = ready.popleft()
                try:
                    fiber[0].send(None).waiters.append(fiber)
                except StopIteration as end:
                    self.resolve(fiber[1], end.value)
            if not self._maybe_idle:
                return
            # Innermost first: the slot that it frees may give the region around it more to do.
            region = max(self._maybe_idle, key=lambda each: each.depth)
            del self._maybe_idle[region]
            if region.holding and region.waits and not region.busy and not region.paused:
                region.paused = True
                region.holding.pause()

    async def perform(self, name: str, operation: Operation, region: Region) -> Completion:
        """Have the host do it. The key is the name, with `#2`, `#3`… when the name comes again."""
        if region.cancelled:
            return Completion(name, self.now, "cancelled")
        use = self._uses[name] = self._uses.get(name, 0) + 1
        key = name if use == 1 else f"{name}#{use}"
        latch = self._in_flight[key] = Latch()
        region.parts[key] = None
        self.host.start(key, operation)
        if not isinstance(operation, Wait):
            if type(operation) is Sleep:
                self._sleeps[key] = None
            self.count(region, busy=1)
            completion = await latch
            self._sleeps.pop(key, None)
            del region.parts[key]
        else:
            self._open_waits[key] = None
            self.count(region, waits=1)
            completion = await latch
            del region.parts[key], self._open_waits[key]
            self.count(region, busy=1, waits=-1)
            await self._resume(region)
        self.count(region, busy=-1)
        return completion

    async def follow(self, followers: list[str], region: Region) -> None:
        """Wait, as for an answer, until `release` or a cancel."""
        self._follows += 1
        key = f"follower {self._follows}"
        latch = self._following[key] = Latch()
        followers.append(key)
        region.parts[key] = None
        self.count(region, waits=1)
        await latch
        del region.parts[key]
        self.count(region, busy=1, waits=-1)
        await self._resume(region)
        self.count(region, busy=-1)

    def release(self, followers: list[str]) -> None:
        for key in followers:
            if latch := self._following.pop(key, None):
                self.resolve(latch, None)
        followers.clear()

    def count(self, start: Region, busy: int = 0, waits: int = 0) -> None:
        region: Region | None = start
        while region is not None:
            region.busy += busy
            region.waits += waits
            if region.waits and region.holding and not region.busy:
                self._maybe_idle[region] = None
            region = region.outer

    async def _resume(self, region: Region) -> None:
        if region.outer:
            await self._resume(region.outer)
        if region.holding and region.paused is True:
            region.paused = self.spawn(region.holding.resume())
        if isinstance(region.paused, Latch):
            await region.paused
            region.paused = False

    def cancel(self, region: Region, strength: int, reason: Failure | None = None) -> None:
        if strength <= region.cancelled:
            return
        first = not region.cancelled
        region.cancelled = strength
        region.reason = reason if first else region.reason
        for part in region.parts:
            if isinstance(part, Region):
                if strength > part.shield:
                    self.cancel(part, strength, reason)
            elif first and part in self._in_flight:
                self.host.cancel(part)
            else:
                self.release([part])

    def cancel_waits(self, *, and_sleeps: bool) -> None:
        """Even those in a `finally`, so that a run can always be ended."""
        for key in (*self._open_waits, *(self._sleeps if and_sleeps else ())):
            self.host.cancel(key)
