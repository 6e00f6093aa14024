"""A server that is reached over HTTP."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import SessionNotFoundError

from flowtool.language.servers import ServerEntry


class _TurnedAway(httpx2.RequestError):
    """As a network error, it fails only its own request, and reaches the caller as the cause."""


class HttpLink:
    is_process = False

    def __init__(self, entry: ServerEntry, shown_url: str) -> None:
        self._entry = entry
        self._shown_url = shown_url
        self._status = 200

    @asynccontextmanager
    async def open(self, on_end: Callable[[], object]) -> AsyncIterator[tuple[Any, Any]]:
        url = self._entry.url or ""
        if self._entry.type == "sse":
            async with sse_client(
                url, httpx_client_factory=lambda *_, **__: self._client(), max_sse_event_size=None
            ) as streams:
                yield streams
            return
        async with (
            self._client() as client,
            streamable_http_client(
                url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    def explain(self, error: BaseException | None) -> str:
        if error and isinstance(error.__cause__, httpx2.RequestError):
            return f"{self._shown_url}: {str(error.__cause__) or type(error.__cause__).__name__}"
        if self._status >= 400:
            return f"{self._shown_url} answered HTTP {self._status}: {error}"
        return f"{self._shown_url}: {error}"

    def has_expired(self, error: Exception) -> bool:
        return isinstance(error, SessionNotFoundError) or isinstance(error.__cause__, _TurnedAway)

    def _client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=self._entry.headers,
            timeout=None,
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [self._inspect]},
        )

    async def _inspect(self, response: httpx2.Response) -> None:
        if response.request.method != "POST":
            return
        status = self._status = response.status_code  # The SDK's errors leave it out.
        if status == 401:
            raise _TurnedAway("HTTP 401 Unauthorized; check the entry's headers")
        # Many servers answer an unknown session with 400, where the protocol says 404.
        in_session = "mcp-session-id" in response.request.headers
        if status == 400 and in_session and b"session" in (await response.aread()).lower():
            raise _TurnedAway("HTTP 400: it no longer knows the session")
