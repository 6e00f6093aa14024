"""Who may come in.

There is no cookie, as a browser sends a loopback cookie to every port of the machine. A browser trades the token
for a key, keeps that in the storage of this one origin, and sends it as a header. No other site can make it send
that header, which is the defence against forged requests; `Origin` and `Host` are checked as well.
"""

import secrets
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SIGN_IN = "sign-in"
"""The purpose of a pass that stands for the token."""

_NOT_SIGNED_IN = (
    "you are not signed in, or the console has started anew. To keep what you have typed, open the link that"
    " `flowtool console` printed in another tab, and then try again here"
)
_PASS_SECONDS = 120
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Keys:
    """They live in this process's memory alone, so they end with it."""

    def __init__(self, token: str) -> None:
        self.token = token
        self.for_browsers = secrets.token_urlsafe(24)
        self._passes: dict[str, tuple[str, float]] = {}

    def admit(self, offered: str) -> bool:
        keys = (each.encode(errors="replace") for each in (self.token, self.for_browsers))
        return any(secrets.compare_digest(offered.encode(errors="replace"), key) for key in keys)

    def new_pass(self, purpose: str) -> str:
        """Good for one use, soon: for where a browser can send no header."""
        self._passes = {code: each for code, each in self._passes.items() if each[1] > time.monotonic()}
        self._passes[code := secrets.token_urlsafe(24)] = purpose, time.monotonic() + _PASS_SECONDS
        return code

    def redeem(self, code: str) -> str | None:
        """The pass's purpose."""
        purpose, expires = self._passes.pop(code, ("", 0))
        return purpose if expires > time.monotonic() else None


class Gate:
    def __init__(self, app: ASGIApp, keys: Keys, host: str, locked_page: Callable[[], Response]) -> None:
        self._app, self._keys, self._host, self._locked_page = app, keys, host, locked_page

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["Cache-Control"] = "no-cache" if scope["path"].startswith("/static/") else "no-store"
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not self._is_own(host):
            return _error(403, "foreign_host", "the console does not answer to that host name")
        if request.headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return _error(403, "foreign_origin", "the request came from another site")
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._keys.admit(offered):
            return None
        if path == "/sign-in" or path.startswith(("/static/", "/download/")):  # each holds no data, or takes a pass
            return None
        refusal = self._locked_page() if request.method == "GET" else _error(401, "unauthorized", _NOT_SIGNED_IN)
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal

    def _is_own(self, host: str) -> bool:
        """A stranger's name that has been pointed at this machine is not. Any port is, as a tunnel may change it."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            if _is_loopback(name) or _is_loopback(self._host):
                return _is_loopback(name)
            return name in (self._host.lower(), socket.gethostname().lower()) or bool(ip_address(name))
        return False


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address(host).is_loopback
    return False


def _error(status: int, code: str, message: str) -> Response:
    return JSONResponse({"error": {"code": code, "message": message}}, status)
