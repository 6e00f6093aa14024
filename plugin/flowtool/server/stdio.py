"""Serves one client on standard input and output."""

import asyncio
import os
import stat
from collections.abc import AsyncIterator
from typing import Any

from mcp.server.stdio import stdio_server

from flowtool.server.app import App

_LONGEST_MESSAGE = 2**30


class _Wire:
    """The two streams, as the SDK reads and writes them.

    Its own would take a thread for each line, could not be interrupted, and would not say when the client leaves.
    """

    def __init__(self, leaving: asyncio.Event) -> None:
        self._leaving = leaving
        self._reader = asyncio.StreamReader(_LONGEST_MESSAGE)
        self._incoming, self._outgoing = os.dup(0), os.dup(1)
        # From here on, nothing that this process or a child prints or reads can touch the protocol.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        mode = os.fstat(self._outgoing).st_mode
        if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
            os.set_blocking(self._outgoing, False)

    async def __aiter__(self) -> AsyncIterator[str]:
        loop = asyncio.get_running_loop()
        try:
            loop.add_reader(self._incoming, self._receive)
        except PermissionError:  # a plain file is always ready, and can't be waited on
            while self._receive():
                pass
        while line := await self._reader.readline():
            yield line.decode(errors="replace")
        self._leaving.set()

    def _receive(self) -> bool:
        try:
            chunk = os.read(self._incoming, 2**16)
        except BlockingIOError:
            return True
        except OSError:
            chunk = b""
        if chunk:
            self._reader.feed_data(chunk)
        else:
            asyncio.get_running_loop().remove_reader(self._incoming)
            self._reader.feed_eof()
        return bool(chunk)

    async def write(self, text: str) -> None:
        rest = memoryview(text.encode())
        while rest:
            try:
                rest = rest[os.write(self._outgoing, rest) :]
            except BlockingIOError:
                await asyncio.sleep(0.001)
            except OSError:  # the client has gone; the end of its input follows
                return

    async def flush(self) -> None:
        pass


async def serve_stdio(app: App) -> None:
    """Until the client leaves, or this is cancelled."""
    wire: Any = _Wire(app.leaving)
    watching = asyncio.create_task(app.watch_files())
    try:
        async with stdio_server(wire, wire) as (incoming, outgoing):
            await app.server.run(incoming, outgoing, app.server.create_initialization_options())
    finally:
        watching.cancel()
