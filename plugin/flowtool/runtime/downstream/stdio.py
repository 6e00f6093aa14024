"""A server that runs as a child process.

The SDK's own stdio transport gives no hold on the process: it can't tell an exit code, misses an exit
while a grandchild keeps the pipe open, and leaves the group alive when the server itself ends in time.
"""

import asyncio
import json
import math
import os
import signal
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self, cast

import anyio
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCMessage, jsonrpc_message_adapter

from flowtool.language.settings.servers import ServerEntry

_GRACE_SECONDS = 0.5
_LAST_WORDS_SECONDS = 0.1
_TAIL_KEPT = 64 * 1024
_TAIL_SHOWN = 1500


class StdioLink:
    is_process = True

    def __init__(
        self,
        entry: ServerEntry,
        project_dir: Path,
        env: Mapping[str, str],
        redact: Callable[[str], str],
        most_bytes: Callable[[], int],
    ) -> None:
        self._argv = [os.path.expanduser(entry.command or ""), *entry.args]
        self._cwd = project_dir / os.path.expanduser(entry.cwd or "")
        self._env = {**env, **entry.env}
        self._redact = redact
        self._most_bytes = most_bytes
        self._process: _Process | None = None

    @asynccontextmanager
    async def open(self, on_end: Callable[[], object]) -> AsyncIterator[tuple[Any, Any]]:
        _, process = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Process(on_end, self._most_bytes),
            *self._argv,
            cwd=self._cwd,
            env=self._env,
            start_new_session=True,
        )
        self._process = process
        try:
            yield process.incoming, process
        finally:
            await process.end()

    def explain(self, error: BaseException | None) -> str:
        if self._process is None:
            return f"{error.strerror}: {error.filename}" if isinstance(error, OSError) else str(error)
        cause = self._process.ending or str(error)
        # Redacted before it is cut, so that a cut can't leave half a secret.
        tail = self._redact(self._process.tail.decode(errors="replace")).strip()[-_TAIL_SHOWN:]
        return f"{cause}; it last wrote:\n{tail}" if tail else cause

    def login_error(self, error: BaseException | None) -> None:
        return None

    def has_expired(self, error: Exception) -> bool:
        return False


class _Process(asyncio.SubprocessProtocol):
    """Messages, one to a line, over a child's pipes. It is also the SDK's write stream."""

    _transport: asyncio.SubprocessTransport

    def __init__(self, on_end: Callable[[], object], most_bytes: Callable[[], int]) -> None:
        self._deliver, self.incoming = anyio.create_memory_object_stream[SessionMessage](math.inf)
        self.tail = bytearray()
        self.ending: str | None = None
        """How the server went away, if it did so by itself."""
        self._on_end = on_end
        self._most_bytes = most_bytes
        self._line = bytearray()
        self._bytes_since_message = 0
        self._exited = asyncio.Event()
        self._finished = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._keep(data)
            return
        if self._finished:
            return
        self._line += data
        self._bytes_since_message += len(data)
        if b"\n" in data:
            lines, _, self._line = self._line.rpartition(b"\n")
            for line in lines.split(b"\n") if b"{" in lines else [lines]:  # plain noise is passed over whole
                self._take(line)
        if self._bytes_since_message > (most := self._most_bytes()):
            self._line = bytearray()
            self._finish(f"it wrote more than {most:,} bytes without ending a message (limits.output_bytes)")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd != 2:
            self._finish_soon()

    def process_exited(self) -> None:
        self._exited.set()
        self._finish_soon()

    def connection_lost(self, exc: Exception | None) -> None:
        self._finish()

    async def send(self, item: SessionMessage) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def aclose(self) -> None:
        """Nothing to do: `end` closes the pipes."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def end(self) -> None:
        """Let the server leave by itself, then ask, then end whatever is left of its group."""
        self._finished = True
        try:
            self._stdin.close()
            await self._wait_for_exit()
            self._signal_group(signal.SIGTERM)
            await self._wait_for_exit()
        finally:
            self._signal_group(signal.SIGKILL)
            self._deliver.close()
            await self._wait_for_exit()
            self._transport.close()

    async def _wait_for_exit(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), _GRACE_SECONDS)

    def _signal_group(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._transport.get_pid(), number)

    def _take(self, line: bytearray) -> None:
        if b"jsonrpc" in line and (message := _parse(line)):
            self._bytes_since_message = len(self._line)
            with suppress(anyio.BrokenResourceError):
                self._deliver.send_nowait(SessionMessage(message))
        else:
            self._keep(line + b"\n")

    def _keep(self, data: bytes | bytearray) -> None:
        self.tail += data
        del self.tail[:-_TAIL_KEPT]

    def _finish_soon(self) -> None:
        # The exit and each pipe's last bytes come in any order, and a grandchild may hold a pipe for ever.
        asyncio.get_running_loop().call_later(_LAST_WORDS_SECONDS, self._finish)

    def _finish(self, cause: str | None = None) -> None:
        if self._finished:
            return
        self._finished = True
        self.ending = cause or _exit_in_words(self._transport.get_returncode())
        self._deliver.close()
        self._on_end()


def _exit_in_words(code: int | None) -> str:
    if code is None:
        return "it closed its pipes"
    return f"it was killed by signal {-code}" if code < 0 else f"it exited with code {code}"


def _parse(line: bytearray) -> JSONRPCMessage | None:
    with suppress(ValueError):
        return jsonrpc_message_adapter.validate_json(line, by_name=False)
    # A reply with a bad byte or half a surrogate pair still has a caller waiting for it.
    with suppress(ValueError, RecursionError):
        mended = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False)
        return jsonrpc_message_adapter.validate_python(json.loads(mended.encode(errors="replace")))
    return None
