"""Serves MCP, hooks and signals over HTTP, to those who hold the token."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.routing import Route

from flowtool.server.app import App
from flowtool.server.http.access import Access, Guard
from flowtool.server.http.hooks import BODY_BYTES, Hooks, no_route

_PARTING_SECONDS = 1


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They are the command's, which has steps in flight to think of."""
        yield


async def serve_http(app: App, listener: socket.socket, access: Access) -> None:
    """Until this is cancelled."""
    sessions = StreamableHTTPSessionManager(app.server, max_request_body_size=BODY_BYTES)
    routes = [Route("/mcp", StreamableHTTPASGIApp(sessions)), *Hooks(app.service).routes()]
    site = Guard(Starlette(routes=routes, exception_handlers={HTTPException: no_route}), access)
    config = uvicorn.Config(
        site,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_PARTING_SECONDS,
    )
    server = _Uvicorn(config)
    async with sessions.run():
        serving, watching = asyncio.create_task(server.serve([listener])), asyncio.create_task(app.watch_files())
        try:
            await asyncio.shield(serving)
        finally:
            watching.cancel()
            server.should_exit = True
            await asyncio.wait([serving])
