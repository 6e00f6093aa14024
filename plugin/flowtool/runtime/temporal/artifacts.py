"""A run's files in the object store, with its local folder as their cache."""

import json
import shutil
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Lock

from flowtool.errors import FlowError
from flowtool.runtime.outputs.artifacts import Artifacts
from flowtool.runtime.records import Blob
from flowtool.runtime.secrecy.secrets import Secrets
from flowtool.runtime.temporal.bucket import Bucket, off_loop
from flowtool.runtime.temporal.formats import in_run

_SECRETS = ".secrets"
_LIVE_PIECES = 20


class SharedArtifacts(Artifacts):
    """An output is fetched when it is first read. A file with a suffix is known only by its path, so it can't be."""

    def __init__(self, runs: Path, run_id: str, secrets: Secrets, bucket: Bucket) -> None:
        super().__init__(runs, run_id, secrets)
        self._bucket = bucket
        self._stored: set[str] = set()
        self._unannounced: set[str] = set()
        self._unshown: deque[bytes] = deque(maxlen=_LIVE_PIECES)
        self._shown: deque[str] = deque()
        self._sending, self._fetching, self._learning = Lock(), Lock(), Lock()

    def path(self, blob: Blob) -> Path:
        if blob.file is None:
            return super().path(blob)
        if not self.is_at_hand(blob):
            with self._fetching:
                if not self.is_at_hand(blob):  # a copy that has been changed is fetched anew
                    self._download(blob.file)
            if not self.is_at_hand(blob):
                place = self._bucket.place(self._object(blob.file))
                raise FlowError("output_lost", f"a stored output has been deleted or changed: {place}")
        return self.files / blob.file

    def has(self, blob: Blob) -> bool:
        """Other workers will need it too, so one that the store has lost is sent again from the copy here."""
        if blob.file is None or self._bucket.size(self._object(blob.file)) == blob.size:
            return True
        if is_at_hand := self.is_at_hand(blob):
            self._stored.discard(blob.file)
            self.unsynced.append(self.files / blob.file)
        return is_at_hand

    def is_at_hand(self, blob: Blob) -> bool:
        return super().has(blob)

    def put_file(self, content: bytes, suffix: str = "") -> Path:
        self.unsynced.append(path := super().put_file(content, suffix))
        return path

    def inherit(self, other: Artifacts) -> None:
        """The copy here of its scratch folder may be behind the store's."""
        super().inherit(other)
        shutil.rmtree(self.folder / "scratch", ignore_errors=True)

    def show(self, lines: bytes) -> None:
        self._unshown.append(lines)

    async def send_shown(self) -> None:
        lines = b"".join(self._unshown)
        self._unshown.clear()
        if lines:
            self._shown.append(name := in_run(self._run_id, "live", time.time_ns()))
            await off_loop(self._bucket.put, name, lines)
            if len(self._shown) > _LIVE_PIECES:
                await off_loop(self._bucket.delete, self._shown.popleft())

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
            if not (path := self.files / Path(name).name).exists():
                with self._fetching:
                    self._download(name)
            if name.endswith(_SECRETS):
                self._learn_secrets(path)

    def _learn_secrets(self, theirs: Path) -> None:
        with self._learning:
            ours = self.folder / "secrets"
            try:
                told, known = (set(json.loads(path.read_bytes()) if path.exists() else ()) for path in (theirs, ours))
            except (ValueError, TypeError):
                theirs.unlink()  # so that it is fetched again once it has been restored
                raise self._bucket.damage(self._object(theirs.name), "it is not a list") from None
            if told - known:
                self._write_whole(ours, json.dumps(sorted(told | known)).encode())
        self.recall_secrets()

    def _download(self, name: str) -> None:
        if self._bucket.download(self._object(name), self.files / Path(name).name):
            self._stored.add(name)

    def _object(self, name: str) -> str:
        return in_run(self._run_id, "outputs", name)
