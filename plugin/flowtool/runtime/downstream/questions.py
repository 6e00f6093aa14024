"""Takes a session server's question to the call that caused it.

Over streamable HTTP a question comes on its call's own stream. Otherwise nothing marks whose it is, and no amount
of waiting tells: a call may ask twice at once, give up on its question, or ask after it was cancelled. So it is
refused unless all the calls that could have asked are one run's.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from flowtool.errors import FlowError
from flowtool.step.tools import ToolCaller
from flowtool.values import Json


class Unanswerable(Exception):
    """The question can't be put to anyone; the server is told why."""


@dataclass(eq=False)
class _Call:
    caller: ToolCaller
    asking: asyncio.Future[Json] | None = None
    failure: FlowError | None = None


# The SDK's HTTP transport handles what comes on a request's stream in the context of that request.
_own_call: ContextVar[_Call | None] = ContextVar("own_call", default=None)


class Questions:
    def __init__(self) -> None:
        self.come_unmarked = False
        """The server has asked without saying for which call."""
        self._calls: list[_Call] = []
        self._cancelled_runs: set[str] = set()
        self._held: list[list[_Call]] = []
        self._changed = asyncio.Event()

    def possible_askers(self) -> set[str]:
        """A server never says that a cancelled call has ended, so its run counts for good."""
        return self._cancelled_runs | {call.caller.run for call in self._calls}

    @contextmanager
    def during_call(self, caller: ToolCaller) -> Iterator[None]:
        call = _Call(caller)
        self._calls.append(call)
        token = _own_call.set(call)
        try:
            yield
        except asyncio.CancelledError:
            call.failure = None
            if len(self._cancelled_runs) < 2:  # more would change nothing
                self._cancelled_runs.add(caller.run)
            raise
        finally:
            _own_call.reset(token)
            self._calls.remove(call)
            self._announce()
            if call.asking:
                call.asking.cancel()
            if call.failure:
                raise call.failure

    async def ask(self, message: str, schema: Json) -> Json:
        suspects = self._suspects()
        while True:
            call = await self._find_asker(suspects)
            asking = call.asking = asyncio.ensure_future(call.caller.on_question(message, schema))
            try:
                await asyncio.wait([asking])
                if not asking.cancelled():  # Else that call has ended, so the question was another's.
                    return asking.result()
            except FlowError as error:
                call.failure = error
                raise Unanswerable(error.message) from None
            finally:
                asking.cancel()
                call.asking = None
                self._announce()

    def _suspects(self) -> list[_Call]:
        if own := _own_call.get():
            return [own]
        self.come_unmarked = True
        if len(self.possible_askers()) > 1:
            raise Unanswerable(
                "this question could belong to any of several runs, as the server does not say which call asks."
                " Start the run again: flowtool keeps new runs apart on this server"
            )
        return [call for call in self._calls if not call.asking] or list(self._calls)

    async def _find_asker(self, suspects: list[_Call]) -> _Call:
        """Of one run's calls, the one that asked is likely the one that does not end without an answer."""
        self._held.append(suspects)
        try:
            while left := [call for call in suspects if call in self._calls]:
                free = [call for call in left if not call.asking]
                held = sum(any(call in other for call in free) for other in self._held)
                # With as many questions as calls, each call is stuck on one, and waiting tells no more.
                if 0 < len(free) <= held:
                    return free[0]
                await self._changed.wait()
            raise Unanswerable("no call is in flight that this question could belong to")
        finally:
            self._held.remove(suspects)
            self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed.clear()
