"""A child process in a group of its own, with its output streamed.

asyncio's own subprocesses cost a thread each on Python 3.11, which is more than a short script takes.
"""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from flowtool.step import Context

_CHUNK = 2**16
_STDERR_BYTES = 2**20
_LAST_BYTES = 4096
_LOOK_SECONDS = 0.1
_EXIT_LOOKS = 200
"""A fraction of a millisecond, where the event loop's shortest sleep is a whole one."""


class Process:
    def __init__(
        self, command: list[str], env: Mapping[str, str], cwd: Path, stdin: IO[bytes] | None, context: Context
    ) -> None:
        self._context = context
        self._loop = asyncio.get_running_loop()
        self._errors = bytearray()
        self._errors_cut = False
        self._last = b""
        self._failure: Exception | None = None
        self._news = self._loop.create_future()
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()
        try:
            self._child = subprocess.Popen(
                command,
                stdin=stdin or subprocess.DEVNULL,
                stdout=out_end,
                stderr=err_end,
                env=env,
                cwd=cwd,
                start_new_session=True,
            )
        except BaseException:
            os.close(out)
            os.close(err)
            raise
        finally:
            os.close(out_end)
            os.close(err_end)
        self._pipes: dict[int, Callable[[bytes], None]] = {out: self._on_output, err: self._on_errors}
        for pipe in self._pipes:
            self._loop.add_reader(pipe, self._read, pipe)

    @property
    def group(self) -> int:
        return self._child.pid

    async def finish(self) -> int:
        """The exit code, as a shell gives it."""
        has_exited, pause = False, 0.0001
        while self._pipes and not has_exited:
            # What it left in the background may hold the pipes for ever, and gets one more look's time.
            has_exited = self._child.poll() is not None
            await self._wait(_LOOK_SECONDS)
        for pipe in self._pipes:
            self._pipes[pipe] = lambda chunk: None  # read on, as a closed pipe would kill a daemon
        for _ in range(_EXIT_LOOKS):  # the pipes close a moment before the exit shows
            if self._child.poll() is not None:
                break
            os.sched_yield()
        while (code := self._child.poll()) is None:
            await asyncio.sleep(pause := min(pause * 2, _LOOK_SECONDS))
        return code if code >= 0 else 128 - code

    def kill(self) -> None:
        with suppress(OSError):
            os.killpg(self._child.pid, signal.SIGKILL)
        for pipe in list(self._pipes):
            self._close(pipe)
        self._loop.run_in_executor(None, self._child.wait)

    def errors(self) -> str:
        """The last MiB of its standard error."""
        if self._errors_cut or len(self._errors) > _STDERR_BYTES:
            return "…\n" + self._errors[-_STDERR_BYTES:].partition(b"\n")[2].decode(errors="replace")
        return self._errors.decode(errors="replace")

    def last_output(self) -> str:
        return self._last.decode(errors="replace")

    async def _wait(self, seconds: float) -> None:
        timer = self._loop.call_later(seconds, self._tell)
        try:
            await self._news
        finally:
            timer.cancel()
        self._news = self._loop.create_future()
        if self._failure:
            raise self._failure

    def _tell(self) -> None:
        if not self._news.done():
            self._news.set_result(None)

    def _read(self, pipe: int) -> None:
        try:
            if chunk := os.read(pipe, _CHUNK):
                self._pipes[pipe](chunk)
                return
        except Exception as error:
            self._failure = error
        self._close(pipe)
        if self._failure or not self._pipes:
            self._tell()

    def _close(self, pipe: int) -> None:
        self._loop.remove_reader(pipe)
        os.close(pipe)
        del self._pipes[pipe]

    def _on_output(self, chunk: bytes) -> None:
        self._context.output.write(chunk)
        self._context.echo(chunk, "stdout")
        self._last = (self._last + chunk[-_LAST_BYTES:])[-_LAST_BYTES:]

    def _on_errors(self, chunk: bytes) -> None:
        self._errors += chunk
        self._context.echo(chunk, "stderr")
        if len(self._errors) > 2 * _STDERR_BYTES:
            del self._errors[:-_STDERR_BYTES]
            self._errors_cut = True
