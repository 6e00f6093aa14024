"""The `write_file` step."""

import asyncio
import fcntl
import os
import secrets
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from itertools import takewhile
from pathlib import Path
from threading import Event
from typing import ClassVar

from flowtool.step import Context, Json, Problem, Step, StepError, Surroundings, Text, Words
from flowtool_steps.files import Source, file_errors, path_problems, require_regular


class WriteFile(Step):
    """Replaces a file in one atomic move, or adds to its end. Missing folders are made."""

    outputs: ClassVar[Mapping[str, Json]] = {
        "file": {"type": "string", "description": "The absolute path that was written."}
    }

    text_keys = ("content",)
    other_names = ("write", "file_write")
    other_keys: ClassVar[Words] = {"path": "file filename file_path", "content": "contents text data"}

    path: Text
    """The destination, absolute or relative to the project."""

    content: Text = ""
    """The text to write, as UTF-8. Any other value is written as JSON."""

    content_file: Text = ""
    """Instead of `content`, a file to copy byte for byte, such as `steps.ID.path`."""

    append: bool = False
    """Add to the end of the file. No newline is put in between."""

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterable[Problem]:
        yield from path_problems(written, "path", surroundings, write=True)
        yield from path_problems(written, "content_file", surroundings)
        if "content" in written and "content_file" in written:
            yield Problem("conflicting_keys", "Give content or content_file, not both.", ("content_file",))
        elif "content" not in written and "content_file" not in written:
            yield Problem("missing_key", "A write_file step needs content or content_file.")

    @classmethod
    def powers(cls, keys: Mapping[str, Json]) -> Iterable[str]:
        yield f"write:{keys['path']}"
        if "content_file" in keys:
            yield f"read:{keys['content_file']}"

    async def run(self, context: Context) -> None:
        destination = context.resolve(self.path, write=True)
        if self.path.endswith("/"):
            raise StepError("file_error", f"Can't write {self.path}: it names a folder. Add the file's name.")
        copies = "content_file" in self.model_fields_set
        source = Source(context.resolve(self.content_file)) if copies else nullcontext([self.content.encode()])
        stopped = Event()
        with source as chunks:
            try:
                await asyncio.to_thread(self._write, destination, _until(stopped, chunks))
            finally:
                stopped.set()
        context.output.fields["file"] = str(destination)

    def imitate(self, context: Context) -> None:
        if "file" not in context.output.fields:
            context.output.fields["file"] = str(context.resolve(self.path, write=True))

    def _write(self, destination: Path, chunks: Iterable[bytes]) -> None:
        with file_errors("write", destination):
            mode = _existing_mode(destination)
            new_folders = list(takewhile(lambda folder: not folder.exists(), destination.parents))
            destination.parent.mkdir(parents=True, exist_ok=True)
            if self.append:
                _append(destination, chunks)
            else:
                _replace(destination, chunks, mode)
            for entry in (destination, *new_folders):
                _sync_folder(entry.parent)


def _until(stopped: Event, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A thread can't be cancelled, so this makes it give up, and undo its work, once the step has ended."""
    for chunk in chunks:
        yield chunk
        if stopped.is_set():
            raise InterruptedError


def _existing_mode(path: Path) -> int | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    require_regular(status)
    if not os.access(path, os.W_OK):  # A rename would go through regardless.
        raise OSError("it is read-only")
    return stat.S_IMODE(status.st_mode)


def _replace(destination: Path, chunks: Iterable[bytes], mode: int | None) -> None:
    draft = destination.with_name(f".flowtool-{secrets.token_hex(8)}.tmp")
    # Private until it has the old file's mode. A new file gets what the umask allows.
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600)
    try:
        _write_all(descriptor, chunks)
        if mode is not None:
            os.fchmod(descriptor, mode)
        os.fsync(descriptor)
        draft.replace(destination)
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)


def _append(destination: Path, chunks: Iterable[bytes]) -> None:
    descriptor = os.open(destination, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    try:
        # The lock keeps each append in one piece, and makes it safe to take a failed one back.
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        size = os.fstat(descriptor).st_size
        try:
            _write_all(descriptor, chunks)
            os.fsync(descriptor)
        except BaseException:
            os.ftruncate(descriptor, size)
            raise
    finally:
        os.close(descriptor)


def _write_all(descriptor: int, chunks: Iterable[bytes]) -> None:
    with open(descriptor, "wb", closefd=False) as file:
        file.writelines(chunks)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
