"""A server that is reached over HTTP."""

import shlex
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import SessionNotFoundError

from flowtool.errors import FlowError
from flowtool.language.settings.servers import ServerEntry
from flowtool.runtime.downstream.login import Login
from flowtool.step.bounded import Bounded
from flowtool.values import listing


class _TurnedAway(httpx2.RequestError):
    """As a network error, it fails only its own request, and reaches the caller as the cause."""


class _NeedsLogin(_TurnedAway):
    """Its text goes between the server's name and "run `flowtool login`"."""


class HttpLink:
    is_process = False

    def __init__(self, entry: ServerEntry, shown_url: str, login: Login, most_bytes: int) -> None:
        self._entry = entry
        self._most_bytes = most_bytes
        self._server = login.server
        # A 401 ends the connection, so the next one finds a login that has been made since.
        self._auth = login.auth() if login.exists() and not entry.has_own_authorization else None
        self._shown_url = shown_url
        self._status = 200

    @asynccontextmanager
    async def open(self, on_end: Callable[[], object]) -> AsyncIterator[tuple[Any, Any]]:
        url = self._entry.url or ""
        if self._entry.type == "sse":
            async with sse_client(
                url, httpx_client_factory=lambda *_, **__: self._client(), max_sse_event_size=self._most_bytes
            ) as streams:
                yield streams
            return
        async with (
            self._client() as client,
            streamable_http_client(
                url, http_client=client, max_sse_event_size=self._most_bytes, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    def explain(self, error: BaseException | None) -> str:
        if error and isinstance(error.__cause__, httpx2.RequestError):
            return f"{self._shown_url}: {str(error.__cause__) or type(error.__cause__).__name__}"
        if self._status >= 400:
            return f"{self._shown_url} answered HTTP {self._status}: {error}"
        return f"{self._shown_url}: {error}"

    def login_error(self, error: BaseException | None) -> FlowError | None:
        cause = error if isinstance(error, _NeedsLogin) else error and error.__cause__
        if not isinstance(cause, _NeedsLogin):
            return None
        command = f"flowtool login {shlex.quote(self._server)}"
        return FlowError("login_required", f"server '{self._server}' {cause} run `{command}` at a terminal")

    def has_expired(self, error: Exception) -> bool:
        return isinstance(error, SessionNotFoundError) or isinstance(error.__cause__, _TurnedAway)

    def _client(self) -> httpx2.AsyncClient:
        client = _Client(self._entry, self._auth, self._note_status)
        client.event_hooks["response"].append(self._bound)
        return client

    async def _bound(self, response: httpx2.Response) -> None:
        """The SDK itself bounds each event of a stream, which may go on for ever."""
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            problem = f"it sent more than {self._most_bytes:,} bytes in a message (limits.output_bytes)"
            response.stream = Bounded(response.stream, self._most_bytes, httpx2.ReadError(problem))

    def _note_status(self, status: int) -> None:
        self._status = status  # The SDK's errors leave it out.


class _Client(httpx2.AsyncClient):
    """Looks at each response once the login has had its chance to refresh a token and try again."""

    def __init__(self, entry: ServerEntry, auth: httpx2.Auth | None, on_status: Callable[[int], None]) -> None:
        super().__init__(headers=entry.headers, auth=auth, timeout=None, limits=httpx2.Limits(max_connections=None))
        self._entry = entry
        self._on_status = on_status

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            response = await super().send(request, **options)
        except AuthorizationRequiredError as error:
            if error.challenge and error.challenge.insufficient_scope:
                scopes = listing(error.challenge.scopes)
                raise _NeedsLogin(f"wants more scopes: add {scopes} to the entry's `oauth.scopes`, and") from None
            raise _NeedsLogin("no longer takes the login:") from None
        except OAuthError as error:
            raise httpx2.RequestError(f"its login can't be used just now: {error}") from None
        if request.method == "POST" or self._entry.type == "sse":
            try:
                await self._inspect(response)
            except _TurnedAway:
                await response.aclose()
                raise
        return response

    async def _inspect(self, response: httpx2.Response) -> None:
        self._on_status(status := response.status_code)
        if status == 401 and self._entry.has_own_authorization:
            raise _TurnedAway("HTTP 401 Unauthorized; check the entry's headers")
        if status == 401:
            raise _NeedsLogin("answered HTTP 401: if it takes a key, put that in the entry's `headers`; else")
        # Many servers answer an unknown session with 400, where the protocol says 404.
        in_session = "mcp-session-id" in response.request.headers
        if status == 400 and in_session and b"session" in (await response.aread()).lower():
            raise _TurnedAway("HTTP 400: it no longer knows the session")
