"""Where the server listens, and who gets past its door."""

import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hmac import compare_digest
from ipaddress import ip_address
from secrets import token_urlsafe

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from flowtool.errors import FlowError
from flowtool.server.http.hooks import HEALTH, error_response
from flowtool.service.webserver import bind
from flowtool.values import clip

_AUTHORITY = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[\w.-]*))(?::(?P<port>[0-9]{1,5}))?", re.ASCII)


def listen(address: str) -> tuple[str, socket.socket]:
    """The host as it was named, and its socket. A port alone means loopback."""
    parts = _AUTHORITY.fullmatch(f":{address}" if address.isdigit() else address.lower())
    if not parts or not parts["port"] or int(parts["port"]) > 65535:
        raise FlowError("bad_arguments", f"--http takes HOST:PORT, such as 127.0.0.1:8765, not `{clip(address, 80)}`")
    host = parts["v6"] or parts["name"] or "127.0.0.1"
    return host, bind(host, int(parts["port"]))


@dataclass(frozen=True)
class Access:
    token: str
    is_made: bool
    """The token was made for this start, so it has to be shown."""
    hosts: frozenset[str]

    @classmethod
    def read(cls, variables: Mapping[str, str], host: str) -> "Access":
        token = variables.get("FLOWTOOL_TOKEN", "").strip()
        if not re.fullmatch(r"[!-~]*", token):
            raise FlowError("bad_arguments", "FLOWTOOL_TOKEN must be printable ASCII with no spaces, to fit a header")
        names = variables.get("FLOWTOOL_HOSTS", "").replace(",", " ").split()
        hosts = {_host_name(name) for name in (*names, host, "localhost")} - {""}
        return cls(token or token_urlsafe(32), not token, frozenset(hosts))

    def refusal(self, path: str, headers: Headers) -> FlowError | None:
        host = headers.get("host", "").lower()
        if not self._is_ours(_host_name(host)):
            return FlowError("foreign_host", "the Host header is not this server's: add its name to FLOWTOOL_HOSTS")
        if any(origin.lower() not in (f"http://{host}", f"https://{host}") for origin in headers.getlist("origin")):
            return FlowError("foreign_origin", "a page from another origin may not call this server")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if path == HEALTH or (
            scheme.lower() == "bearer" and compare_digest(token.strip().encode(), self.token.encode())
        ):
            return None
        return FlowError("unauthorized", "send the server's token in the header `Authorization: Bearer TOKEN`")

    def _is_ours(self, name: str) -> bool:
        """A stranger's name can be made to lead here, which an address can't."""
        with suppress(ValueError):
            ip_address(name)
            return True
        return name in self.hosts


class Guard:
    """Comes before routing, and before any of a body is read."""

    def __init__(self, site: ASGIApp, access: Access) -> None:
        self._site = site
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._access.refusal(scope["path"], Headers(scope=scope))
        await (error_response(refusal) if refusal else self._site)(scope, receive, send)


def _host_name(authority: str) -> str:
    parts = _AUTHORITY.fullmatch(authority.lower())
    return parts["v6"] or parts["name"] if parts else ""
