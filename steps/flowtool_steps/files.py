"""What the steps that touch files share: opening, streaming, and naming what went wrong."""

import asyncio
import errno
import os
import stat
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from flowtool.step import Json, Problem, StepError, Surroundings

_CHUNK_BYTES = 1 << 20
_CODES = {errno.ENOENT: "file_not_found", errno.ENOSPC: "disk_full", errno.EDQUOT: "disk_full"}


def path_problems(
    written: Mapping[str, Json], key: str, surroundings: Surroundings, *, write: bool = False
) -> Iterator[Problem]:
    """A fixed path is refused before the run, and any other when its step comes."""
    path = written.get(key)
    if isinstance(path, str) and "${{" not in path and (refusal := surroundings.path_refusal(path, write)):
        yield Problem("path_denied", refusal, (key,))


@contextmanager
def file_errors(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        code = _CODES.get(error.errno or 0, "file_error")
        raise StepError(code, f"Can't {verb} {path}: {error.strerror or error}.") from None


def require_regular(status: os.stat_result) -> None:
    """A pipe or a device could block, or never end."""
    if stat.S_ISDIR(status.st_mode):
        raise OSError("it is a folder")
    if not stat.S_ISREG(status.st_mode):
        raise OSError("it is a pipe, socket or device, not a regular file")


class Source:
    """A file to copy from, as long as it was when opened. Each iteration starts at its top."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with file_errors("read", path):
            require_regular(path.stat())
            self._file: BinaryIO = path.open("rb")
            self.size = os.fstat(self._file.fileno()).st_size

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[bytes]:
        with file_errors("read", self._path):
            self._file.seek(0)
            left = self.size
            while chunk := self._file.read(min(left, _CHUNK_BYTES)):
                left -= len(chunk)
                yield chunk
            if left:
                raise OSError("it shrank while it was being read")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = iter(self)
        while chunk := await asyncio.to_thread(next, chunks, b""):
            yield chunk
