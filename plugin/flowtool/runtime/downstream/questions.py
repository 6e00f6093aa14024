"""Takes a session server's question to the call that caused it.

Over HTTP a question comes on its call's own stream. Over stdio nothing says whose it is, so it is held
until the other calls that were in flight have ended: the call that asked can't end without its answer.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from flowtool.errors import FlowError
from flowtool.step.tools import ToolCaller
from flowtool.values import Json

# How long a server may take to notice that a call was cancelled, and to withdraw its question.
_CANCEL_SECONDS = 2.0


class Unanswerable(Exception):
    """The question can't be put to anyone; the server is told why."""


@dataclass(eq=False)
class _Call:
    caller: ToolCaller
    over: bool = False
    asking: asyncio.Future[Json] | None = None
    failure: FlowError | None = None


# The SDK's HTTP transport handles what comes on a request's stream in the context of that request.
_own_call: ContextVar[_Call | None] = ContextVar("own_call", default=None)


class Questions:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._held: list[list[_Call]] = []
        self._changed = asyncio.Event()

    @contextmanager
    def during_call(self, caller: ToolCaller) -> Iterator[None]:
        call = _Call(caller)
        self._calls.append(call)
        token = _own_call.set(call)
        cancelled = False
        try:
            yield
        except asyncio.CancelledError:
            cancelled = True
            raise
        finally:
            _own_call.reset(token)
            call.over = True
            if call.asking:
                call.asking.cancel()
            if cancelled:
                asyncio.get_running_loop().call_later(_CANCEL_SECONDS, self._forget, call)
            else:
                self._forget(call)
                if call.failure:
                    raise call.failure

    async def ask(self, message: str, schema: Json) -> Json:
        own = _own_call.get()
        suspects = [own] if own else [call for call in self._calls if not call.asking] or list(self._calls)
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

    async def _find_asker(self, suspects: list[_Call]) -> _Call:
        self._held.append(suspects)
        try:
            while left := [call for call in suspects if call in self._calls]:
                free = [call for call in left if not call.asking]
                held = sum(any(call in other for call in free) for other in self._held)
                # With as many questions as calls, each call is stuck on one, and waiting tells no more.
                if 0 < len(free) <= held and not any(call.over for call in free):
                    if len({call.caller.run for call in free}) == 1:
                        return free[0]
                    raise Unanswerable(
                        "calls of several runs asked a question at once, and the server does not say which "
                        "asked what; start these runs one after another"
                    )
                await self._changed.wait()
            raise Unanswerable("no call is in flight that this question could belong to")
        finally:
            self._held.remove(suspects)
            self._announce()

    def _forget(self, call: _Call) -> None:
        self._calls.remove(call)
        self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed.clear()
