"""Replaces a user's file, all or nothing."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from secrets import token_hex
from shutil import copymode

from flowtool.errors import FlowError


def write_whole(path: Path, text: str, *, private: bool = False) -> None:
    """A file keeps its permissions. With `private`, a new one is for its owner alone."""
    draft = path.with_name(f".{path.name}.{token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            with suppress(FileNotFoundError):
                os.close(os.open(path, os.O_WRONLY))  # a rename alone would get past a read-only file
                copymode(path, draft)
            file.write(text.encode(errors="surrogateescape"))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise FlowError("file_error", f"{path} can't be written: {error.strerror}") from None
