"""Carries `run.dir` from worker to worker: it is fetched before a step, and stored after it. The last write wins."""

import fcntl
import os
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flowtool.runtime.outputs.artifacts import storing
from flowtool.runtime.temporal.bucket import Bucket
from flowtool.runtime.temporal.formats import in_run
from flowtool.values import decode, encode

_Seen = dict[str, tuple[str | None, list[int]]]
"""For each object, its tag in the store and the stamp of its file, when the two were last alike."""


class Scratch:
    def __init__(self, bucket: Bucket, run_id: str, folder: Path) -> None:
        self._bucket = bucket
        self._objects = in_run(run_id, "scratch")
        self._root = folder / "scratch"
        self._memory = folder / "scratch.json"

    def fetch(self) -> None:
        with self._alone():
            seen, stored = self._seen(), self._bucket.under(self._objects)
            for name in sorted(seen.keys() - stored.keys(), key=lambda name: -name.count("/")):
                if seen.pop(name)[1] == _stamp(path := self._path(name)):
                    with suppress(OSError):  # a folder stays while it holds something of this worker's
                        (path.rmdir if name[0] == "d" else path.unlink)()
            for name, meta in stored.items():
                path, (tag, known) = self._path(name), seen.get(name, (None, []))
                if tag == meta["e_tag"]:
                    continue
                if name[0] == "d":
                    path.mkdir(parents=True, exist_ok=True)
                elif known != _stamp(path) and _changed_at(path) > meta["last_modified"].timestamp():
                    continue  # a step here has written it since
                else:
                    self._bucket.download(f"{self._objects}/{name}", path, 0o700 if name[0] == "x" else 0o600)
                seen[name] = meta["e_tag"], _stamp(path)
            self._keep(seen)

    def store(self) -> None:
        with self._alone():
            seen = self._seen()
            paths = (path for path in self._root.rglob("*") if self._can_travel(path))
            here = {self._name(path): path for path in paths}
            changed = {name: now for name, path in here.items() if (now := _stamp(path)) != seen.get(name, (0, 0))[1]}
            for name in changed:
                self._bucket.put(f"{self._objects}/{name}", b"" if name[0] == "d" else here[name])
            self._bucket.delete(*(f"{self._objects}/{name}" for name in seen.keys() - here.keys()))
            stored = self._bucket.under(self._objects) if changed else {}
            seen |= {name: (stored[name]["e_tag"], now) for name, now in changed.items() if name in stored}
            self._keep({name: each for name, each in seen.items() if name in here})

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """The workers of one machine share the folder."""
        with storing("the run's scratch folder"):
            self._memory.parent.mkdir(parents=True, exist_ok=True)
            with self._memory.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield

    def _can_travel(self, path: Path) -> bool:
        """Stores limit the length of a name, and of each part of it."""
        is_plain = not path.is_symlink() and (path.is_file() or path.is_dir()) and os.access(path, os.R_OK)
        return is_plain and len(name := self._name(path)) < 800 and max(map(len, name.split("/"))) < 240

    def _name(self, path: Path) -> str:
        """A letter for a folder, a program or a file, then its path in letters that every store takes."""
        kind = "d" if path.is_dir() else "x" if os.access(path, os.X_OK) else "f"
        return "/".join([kind, *(urlsafe_b64encode(os.fsencode(each)).decode() for each in self._parts(path))]) + ".o"

    def _parts(self, path: Path) -> tuple[str, ...]:
        return path.relative_to(self._root).parts

    def _path(self, name: str) -> Path:
        parts = (os.fsdecode(urlsafe_b64decode(each)) for each in name.removesuffix(".o").split("/")[1:])
        return self._root.joinpath(*(each for each in parts if each != ".." and "/" not in each))

    def _seen(self) -> _Seen:
        with suppress(OSError, ValueError):
            return decode(self._memory.read_bytes(), type=_Seen)
        return {}

    def _keep(self, seen: _Seen) -> None:
        if seen or self._memory.exists():
            self._memory.write_bytes(encode(seen))


def _changed_at(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_ctime
    return 0


def _stamp(path: Path) -> list[int]:
    with suppress(OSError):
        status = path.stat()
        return [0] if path.is_dir() else [status.st_mtime_ns, status.st_size, status.st_ino]
    return []
