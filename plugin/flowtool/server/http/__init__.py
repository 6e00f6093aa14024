"""Serves MCP, hooks and signals over HTTP, to those who hold the token."""

import asyncio
import socket

from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.routing import Route

from flowtool.server.app import App
from flowtool.server.http.access import Access, Guard
from flowtool.server.http.hooks import BODY_BYTES, Hooks, no_route
from flowtool.service import webserver


async def serve_http(app: App, listener: socket.socket, access: Access) -> None:
    """Until this is cancelled."""
    sessions = StreamableHTTPSessionManager(app.server, max_request_body_size=BODY_BYTES)
    routes = [Route("/mcp", StreamableHTTPASGIApp(sessions)), *Hooks(app.service).routes()]
    site = Guard(Starlette(routes=routes, exception_handlers={HTTPException: no_route}), access)
    async with sessions.run():
        watching = asyncio.create_task(app.watch_files())
        try:
            await webserver.serve(site, listener)
        finally:
            watching.cancel()
