"""Sends a step's requests with its `auth` and `headers`, which go only to the origin of its `url`."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import httpx

from flowtool.step import Context
from flowtool_steps.http.auth import Auth, Basic
from flowtool_steps.http.credentials import authenticate
from flowtool_steps.http.request import Request, origin, parse_url
from flowtool_steps.http.session import Credentials, Session


class Sender:
    def __init__(self, url: str, auth: Auth | None, headers: Mapping[str, str | None], context: Context) -> None:
        given = parse_url(url)
        self.url = given.copy_with(userinfo=b"")
        in_url = Auth(basic=Basic(user=given.username, password=given.password)) if given.userinfo else None
        self._auth = auth or in_url
        variables = context.environment()
        self._headers = {name: variables.get(name.upper()) for name in ("traceparent", "tracestate")} | dict(headers)
        self._context = context

    def is_home(self, url: httpx.URL) -> bool:
        return origin(url) == origin(self.url)

    @asynccontextmanager
    async def send(
        self, session: Session, request: Request, defaults: Mapping[str, str] = {}
    ) -> AsyncIterator[httpx.Response]:
        """Once more with a new token if an OAuth token is refused. The step's own headers win over `defaults`."""
        refused = None
        while True:
            login = await authenticate(self._auth, self._context, refused)
            credentials = Credentials({**defaults, **self._headers, **login.headers}, login.query)
            async with session.send(request, credentials) as response:
                if refused or not self._needs_new_token(request, response):
                    yield response
                    return
            refused = login

    def why_refused(self, response: httpx.Response) -> str:
        """To add to an error's message."""
        lacked_credentials = response.status_code in (401, 403) and not self.is_home(response.url)
        return f" (auth and headers go only to {origin(self.url)})" if lacked_credentials else ""

    def _needs_new_token(self, request: Request, response: httpx.Response) -> bool:
        # A POST that was answered with a redirect to a GET has had its effect, and must not be repeated.
        refused_as_sent = self.is_home(response.url) and response.request.method == request.method
        return response.status_code == 401 and refused_as_sent and bool(self._auth and self._auth.oauth2)
