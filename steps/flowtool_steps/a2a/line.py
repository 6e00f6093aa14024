"""Every request of an `a2a` step, be it the SDK's or its own, goes out as the `http` step's do."""

from collections.abc import Mapping
from typing import NamedTuple

import httpx

from flowtool.step import Context, StepError
from flowtool_steps.a2a.step import A2a
from flowtool_steps.http.request import Request
from flowtool_steps.http.response import failure, read_body
from flowtool_steps.http.sender import Sender
from flowtool_steps.http.session import Credentials, Session


class Unavailable(StepError):
    """The same request may well succeed later."""


class Reply(NamedTuple):
    response: httpx.Response
    body: bytes


class Line:
    def __init__(self, step: A2a, context: Context) -> None:
        self._sender = Sender(step.url, step.auth, step.headers, context)
        self._context = context
        self.url = self._sender.url
        self.is_home = self._sender.is_home

    async def send(self, request: Request, headers: Mapping[str, str] = {}) -> Reply:
        """`headers` are the protocol's own, which any origin may see."""
        session = Session(self._context, request.url)
        if self.is_home(request.url):
            sending = self._sender.send(session, request, headers)
        else:
            sending = session.send(request, Credentials(headers))
        try:
            async with sending as response:
                return Reply(response, await read_body(response))
        except StepError as error:
            if error.code == "connection_failed":
                raise Unavailable(error.code, error.message) from None
            raise

    def require_ok(self, reply: Reply) -> Reply:
        status = reply.response.status_code
        if reply.response.is_success:
            return reply
        error = failure("http_status", *reply, self._sender.why_refused(reply.response))
        if status in (408, 429) or status >= 500:
            raise Unavailable(error.code, error.message, retry_after=error.retry_after)
        raise error
