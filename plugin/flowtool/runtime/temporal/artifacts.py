"""A run's files in the object store, with its local folder as their cache."""

import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Lock

from flowtool.runtime.artifacts import Artifacts
from flowtool.runtime.records import Blob
from flowtool.runtime.secrets import Secrets
from flowtool.runtime.temporal.bucket import Bucket, off_loop
from flowtool.runtime.temporal.formats import in_run
from flowtool.values import decode, encode

_SECRETS = ".secrets"
_LIVE_PIECES = 20


class SharedArtifacts(Artifacts):
    """An output is fetched when it is first read. A file with a suffix is known only by its path, so it can't be."""

    def __init__(self, runs: Path, run_id: str, secrets: Secrets, bucket: Bucket) -> None:
        super().__init__(runs, run_id, secrets)
        self._bucket = bucket
        self._stored: set[str] = set()
        self._unannounced: set[str] = set()
        self.unshown: deque[bytes] = deque(maxlen=_LIVE_PIECES)
        self._sending, self._fetching = Lock(), Lock()

    def path(self, blob: Blob) -> Path:
        if blob.file:
            self._fetch(blob.file)
        return super().path(blob)

    def has(self, name: str) -> bool:
        return True  # the store keeps a run whole

    def is_at_hand(self, blob: Blob) -> bool:
        return blob.file is None or super().has(blob.file)

    def put_file(self, content: bytes, suffix: str = "") -> Path:
        self.unsynced.append(path := super().put_file(content, suffix))
        return path

    def show(self, lines: bytes) -> None:
        self.unshown.append(lines)

    async def send_shown(self) -> None:
        lines = b"".join(self.unshown)
        self.unshown.clear()
        if lines:
            await off_loop(self._bucket.put, in_run(self._run_id, "live", time.time_ns()), lines)

    def shown_since(self, last: str) -> dict[str, bytes]:
        """The latest pieces that workers have sent, by their names."""
        folder = in_run(self._run_id, "live")
        names = sorted(self._bucket.under(folder, after=last))[-_LIVE_PIECES:]
        return {name: self._bucket.get(f"{folder}/{name}") or b"" for name in names}

    def sync(self) -> None:
        with self._sending:
            while self.unsynced:
                if (path := self.unsynced[0]).name not in self._stored and path.exists():
                    self._bucket.put(self._object(path.name), path)
                    self._stored.add(path.name)
                    self._unannounced |= {path.name} if path.suffix else set()
                del self.unsynced[0]

    def share(self) -> list[str]:
        """Store what is new, and name the files that a reader must fetch before it reads on."""
        names = set()
        with suppress(FileNotFoundError):
            names.add(self.put_file((self.folder / "secrets").read_bytes(), _SECRETS).name)
        self.sync()
        with self._sending:
            names, self._unannounced = names | self._unannounced, set()
        return sorted(names)

    def share_all(self, reused: str | None) -> list[str]:
        """Of a new run, with the files of the run that it reuses."""
        for part in ("outputs", "scratch") if reused else ():
            for name in self._bucket.under(in_run(str(reused), part)):
                self._bucket.copy(in_run(str(reused), part, name), in_run(self._run_id, part, name))
                self._stored.add(name)
                self._unannounced |= {name} if part == "outputs" and "." in name else set()
        self.unsynced += self.files.glob("[!.]*")
        return self.share()

    def receive(self, names: Iterable[str]) -> None:
        for name in names:
            if self._fetch(name) and name.endswith(_SECRETS):
                with self._fetching:
                    known = [self.files / name, self.folder / "secrets"]
                    found = {each for path in known if path.exists() for each in decode(path.read_bytes())}
                    self._write_whole(known[1], encode(sorted(found)))
            if name.endswith(_SECRETS):
                self.recall_secrets()

    def _fetch(self, name: str) -> bool:
        """Whether it was new here."""
        if (path := self.files / Path(name).name).exists():
            return False
        with self._fetching:
            if is_new := not path.exists() and self._bucket.download(self._object(name), path):
                self._stored.add(name)
        return is_new

    def _object(self, name: str) -> str:
        return in_run(self._run_id, "outputs", name)
