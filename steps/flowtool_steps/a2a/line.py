"""Every request of an `a2a` step, be it the SDK's or its own, goes out as the `http` step's do."""

from collections.abc import Mapping
from typing import NamedTuple

import httpx

from flowtool.step import Context, StepError
from flowtool_steps.a2a.step import A2a
from flowtool_steps.http.auth import Auth, Basic
from flowtool_steps.http.credentials import authenticate
from flowtool_steps.http.request import Request, origin, parse_url
from flowtool_steps.http.response import failure, summary
from flowtool_steps.http.session import Credentials, Session

_MAX_REPLY_BYTES = 256 << 20


class Unavailable(StepError):
    """The same request may well succeed later."""


class Reply(NamedTuple):
    response: httpx.Response
    body: bytes


class Line:
    def __init__(self, step: A2a, context: Context) -> None:
        url = parse_url(step.url)
        self.url = url.copy_with(userinfo=b"")
        self._context = context
        self._auth = step.auth or (
            Auth(basic=Basic(user=url.username, password=url.password)) if url.userinfo else None
        )
        self._headers = step.headers

    def is_home(self, url: httpx.URL) -> bool:
        return origin(url) == origin(self.url)

    async def send(self, request: Request, headers: Mapping[str, str] | None = None) -> Reply:
        """`headers` are the protocol's own, which any origin may see."""
        try:
            login = await authenticate(self._auth, self._context) if self.is_home(request.url) else None
            reply = await self._exchange(request, headers or {}, login)
            if login and self._auth and self._auth.oauth2 and self._refuses_token(request, reply.response):
                reply = await self._exchange(
                    request, headers or {}, await authenticate(self._auth, self._context, login)
                )
        except StepError as error:
            if error.code == "connection_failed":
                raise Unavailable(error.code, error.message) from None
            raise
        return reply

    def require_ok(self, reply: Reply) -> Reply:
        status = reply.response.status_code
        if reply.response.is_success:
            return reply
        is_elsewhere = status in (401, 403) and not self.is_home(reply.response.url)
        error = failure("http_status", *reply, f" (auth and headers go only to {origin(self.url)})" * is_elsewhere)
        if status in (408, 429) or status >= 500:
            raise Unavailable(error.code, error.message, retry_after=error.retry_after)
        raise error

    async def _exchange(self, request: Request, headers: Mapping[str, str], login: Credentials | None) -> Reply:
        if login:
            variables = self._context.environment()
            trace = {"traceparent": variables.get("TRACEPARENT"), "tracestate": variables.get("TRACESTATE")}
            credentials = Credentials({**trace, **headers, **self._headers, **login.headers}, login.query)
        else:
            credentials = Credentials(headers)
        body = bytearray()
        async with Session(self._context, request.url).send(request, credentials) as response:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > _MAX_REPLY_BYTES:
                    raise StepError("too_large", f"{summary(response)}, with over {_MAX_REPLY_BYTES >> 20} MiB.")
        return Reply(response, bytes(body))

    def _refuses_token(self, request: Request, response: httpx.Response) -> bool:
        # A POST that was redirected to a GET has had its effect.
        return response.status_code == 401 and self.is_home(response.url) and response.request.method == request.method
