"""Requests whose address is checked once the name has been resolved, and is then the one connected to."""

import asyncio
import socket

import httpx

CHECK_ADDRESS = "flowtool.check_address"
"""The request's extension that raises for an address that may not be reached."""


class GuardedTransport(httpx.AsyncBaseTransport):
    """It takes no proxy, which would resolve the name itself."""

    def __init__(self) -> None:
        # Connections are pooled by address here, so a kept one could serve a name that it never proved.
        self._inner = httpx.AsyncHTTPTransport(limits=httpx.Limits(max_connections=None, max_keepalive_connections=0))

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        host = request.url.raw_host.decode()
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except OSError as error:
            raise httpx.ConnectError(str(error)) from None
        *others, last = addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        for address in addresses:
            request.extensions[CHECK_ADDRESS](address)
        for address in others:
            try:
                return await self._send(request, host, address)
            except httpx.ConnectError:
                continue
        return await self._send(request, host, last)

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def _send(self, request: httpx.Request, host: str, address: str) -> httpx.Response:
        pinned = httpx.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        return await self._inner.handle_async_request(pinned)
