"""The latest output of running steps, masked, in a file that any process can follow."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from flowtool.runtime.outputs.artifacts import LIVE, Artifacts
from flowtool.values import decode, encode

_EVERY_SECONDS = 0.2
_BYTES_EACH_TIME = 16 * 1024


class LiveWriter:
    """Whole lines only, so that no part of a secret slips out. A quick step costs no file."""

    def __init__(self, artifacts: Artifacts, step: str) -> None:
        self._artifacts = artifacts
        self._step = step
        self._streams: dict[str, tuple[bytes, bool]] = {}  # what is unshown, and whether its start was cut
        self._timer: asyncio.TimerHandle | None = None
        self._has_shown = False

    def add(self, chunk: bytes, stream: str) -> None:
        held, was_cut = self._streams.get(stream, (b"", False))
        is_cut = was_cut or len(held) + len(chunk) > _BYTES_EACH_TIME
        self._streams[stream] = (held + chunk[-_BYTES_EACH_TIME:])[-_BYTES_EACH_TIME:], is_cut
        self._timer = self._timer or asyncio.get_running_loop().call_later(_EVERY_SECONDS, self._show)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._has_shown:
            self._streams = {name: (held + b"\n", cut) for name, (held, cut) in self._streams.items() if held}
            self._show()

    def _show(self) -> None:
        self._timer, self._has_shown = None, True
        for stream, (held, is_cut) in self._streams.items():
            whole, newline, rest = held.rpartition(b"\n")
            if not newline:
                continue
            self._streams[stream] = rest, False
            shown = "…\n".encode() + whole.partition(b"\n")[2] if is_cut else whole
            if text := self._artifacts.masker.mask(shown).decode(errors="replace").rstrip():
                self._artifacts.show(encode([self._step, text]) + b"\n")


class LiveReader:
    def __init__(self, artifacts: Artifacts) -> None:
        self._path = artifacts.folder / LIVE
        self._offset = 0

    def news(self) -> Iterator[tuple[str, str]]:
        """Each step's path and lines, since the last call."""
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(self._offset if self._offset <= file.seek(0, 2) else 0)
            self._offset = file.tell()
            for line in file:
                if line.endswith(b"\n"):
                    self._offset += len(line)
                    with suppress(ValueError):  # the middle of a line, after the file has started over
                        step, text = decode(line)
                        yield step, text
