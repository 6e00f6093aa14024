"""The console's socket, and the web server on it."""

import asyncio
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from flowtool.errors import FlowError

_USUAL_PORT = 7420
_GRACE_SECONDS = 2


def listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(FlowError):
            return listen(host, _USUAL_PORT)
    try:
        if (port or 0) > 65535:
            raise FlowError("cannot_listen", f"there is no port {port}: the highest is 65535")
        listener = socket.create_server((host, port or 0), family=family)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "no such address is known"
        raise FlowError("cannot_listen", f"the console can't listen on {host}, port {port or 0}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else a page's body waits 40 ms behind its head
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The command handles them, as it has runs to let finish."""
        yield


async def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Until cancelled."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving
