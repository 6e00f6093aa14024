"""Which processes are alive. Each holds a lock on a file of its own, which the OS frees however it dies."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from flowtool.runtime.outputs.artifacts import storing
from flowtool.values import decode, encode


class Owners:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own: tuple[str, BinaryIO] | None = None
        self._groups: dict[int, float] = {}

    def join(self, name: str) -> None:
        if self._own:
            return
        with storing("this process's lock"):
            self._folder.mkdir(exist_ok=True)
            # Locked before it has its name, or another process could find it free and take it for dead.
            file = (unnamed := self._folder / f".{name}").open("wb")
            fcntl.flock(file, fcntl.LOCK_EX)
            unnamed.rename(self._folder / name)
        self._own = name, file

    def leave(self) -> None:
        if self._own:
            self.remove(self._own[0])
            self._own[1].close()
            self._own = None

    def note_group(self, group: int, began: float | None) -> None:
        """The lock file's first line lists the process groups in flight, for whoever finds this process dead."""
        if began is None:
            self._groups.pop(group, None)
        else:
            self._groups[group] = began
        with suppress(OSError):
            if self._own:
                os.pwrite(self._own[1].fileno(), encode(self._groups) + b"\n", 0)

    def groups_of(self, name: str) -> dict[int, float]:
        with suppress(OSError, ValueError):
            return decode((self._folder / name).read_bytes().partition(b"\n")[0], type=dict[int, float])
        return {}

    def names(self) -> list[str]:
        with suppress(FileNotFoundError):
            return [name for name in os.listdir(self._folder) if not name.startswith(".")]
        return []

    def is_alive(self, name: str) -> bool:
        try:
            with (self._folder / name).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except OSError:
            return True
        return False

    def remove(self, name: str) -> None:
        with suppress(OSError):
            (self._folder / name).unlink()
