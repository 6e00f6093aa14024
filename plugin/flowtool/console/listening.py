"""The console's socket and address."""

import socket
from contextlib import suppress

from flowtool.errors import FlowError
from flowtool.service.webserver import bind

_USUAL_PORT = 7420


def listen(host: str, port: int | None) -> socket.socket:
    if port is None:
        with suppress(FlowError):
            return bind(host, _USUAL_PORT)
    return bind(host, port or 0)


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"
