"""A run's folder: outputs too large for the journal, their masked copies, and its scratch space."""

import errno
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from hashlib import file_digest, sha256
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from flowtool.errors import FlowError
from flowtool.runtime.records import Blob
from flowtool.runtime.secrecy.masking import MASK, Masker
from flowtool.runtime.secrecy.secrets import Secrets

INLINE_BYTES = 4096
LIVE = "live.jsonl"
_LIVE_BYTES = 4 * 2**20
_CHUNK = 2**20


@contextmanager
def storing(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        code = "disk_full" if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else "storage"
        raise FlowError(code, f"{what} can't be stored: {error.strerror}") from None


class Artifacts:
    def __init__(self, runs: Path, run_id: str, secrets: Secrets) -> None:
        self._runs, self._run_id = runs, run_id
        self._secrets = secrets
        self._own_secrets: frozenset[str] = frozenset()
        self._seen_forms: dict[Masker, set[bytes]] = {}
        self.has_secrets = False
        """Whether any output of the run has a masked copy."""
        self.unsynced: list[Path] = []

    @cached_property
    def folder(self) -> Path:
        return self._runs / self._run_id

    @cached_property
    def files(self) -> Path:
        return self.folder / "outputs"

    @cached_property
    def scratch(self) -> Path:
        with storing("the run's scratch folder"):
            (scratch := self.folder / "scratch").mkdir(parents=True, exist_ok=True)
        return scratch

    @property
    def masker(self) -> Masker:
        return self._secrets.masker(self._own_secrets)

    def hide(self, secret: str) -> None:
        self._secrets.hide(secret)
        if secret not in self.masker.secrets:
            self._own_secrets |= {secret}

    def hide_named(self, names: Iterable[str], secrets: Secrets) -> None:
        for name in names:
            if name in secrets:
                self.hide(secrets[name])

    def recall_secrets(self) -> None:
        """Learn those that another process found in this run's outputs."""
        with suppress(FileNotFoundError):
            for secret in json.loads((self.folder / "secrets").read_bytes()):
                self.hide(secret)
            self.has_secrets = True

    def put(self, content: bytes) -> Blob:
        if len(content) <= INLINE_BYTES and not self.masker.finds(content):
            with suppress(UnicodeDecodeError):
                return Blob(content.decode(), None, len(content))
        sink = Sink(self)
        sink.write(content)
        return sink.close()

    def shown_as(self, exact: Blob, shown: Blob) -> Blob:
        """If they differ, the exact bytes leave the journal for a private file."""
        if exact.size == shown.size and self.read(exact) == self.read(shown):
            return exact
        return Blob("", exact.file or self.path(exact).name, exact.size, shown)

    def open(self, blob: Blob) -> BinaryIO:
        return self.path(blob).open("rb") if blob.file else BytesIO(blob.text.encode())

    def read(self, blob: Blob) -> bytes:
        return self.path(blob).read_bytes() if blob.file else blob.text.encode()

    def has(self, blob: Blob) -> bool:
        return blob.file is None or self.is_whole(blob.file, blob.size)

    def path(self, blob: Blob) -> Path:
        if blob.file is None:
            return self.put_file(blob.text.encode())
        path = self.files / blob.file
        if not self.has(blob):
            raise FlowError("output_lost", f"a stored output has been deleted or changed: {path}")
        return path

    def is_at_hand(self, blob: Blob) -> bool:
        """Whether its path is known without a transfer."""
        return True

    def digest(self, blob: Blob) -> bytes:
        with self.path(blob).open("rb") as file:
            return file_digest(file, "sha256").digest()

    def put_file(self, content: bytes, suffix: str = "") -> Path:
        """A read-only file, named for what it holds."""
        name = sha256(content).hexdigest()[:20] + suffix
        if not self.is_whole(name, len(content)):
            self._write_whole(self.files / name, content)
            self.unsynced.append(self.files / name)
        return self.files / name

    def create(self) -> tuple[str, BinaryIO]:
        self.files.mkdir(parents=True, exist_ok=True)
        name = os.urandom(8).hex()
        return name, open(self.files / name, "wb", opener=partial(os.open, mode=0o400))

    def show(self, lines: bytes) -> None:
        """Add to the latest output of running steps."""
        with suppress(OSError):  # only a convenience: the output itself is stored elsewhere
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / LIVE).open("ab") as file:
                if file.tell() > _LIVE_BYTES:
                    file.truncate(0)
                file.write(lines)

    def sync(self) -> None:
        """What the journal names must reach the disk before the journal does."""
        paths, self.unsynced = self.unsynced, []
        with storing("an output"):
            for path in (*paths, self.files):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def inherit(self, other: "Artifacts") -> None:
        """Take on an earlier run's files. Outputs never change, so they are shared; scratch is copied."""
        copiers: dict[str, Callable[[str, str], object]] = {"outputs": os.link, "scratch": _copy_if_regular}
        with storing("the reused run's files"):
            for name, copy in copiers.items():
                if (other.folder / name).exists():
                    shutil.copytree(other.folder / name, self.folder / name, symlinks=True, copy_function=copy)
            if (other.folder / "secrets").exists():
                shutil.copy2(other.folder / "secrets", self.folder)
                self.recall_secrets()

    def masked_copy(self, name: str) -> Blob:
        masker, found, self.has_secrets = self.masker, set(), True
        with (self.files / name).open("rb") as exact, self._creating() as (copy_name, copy):
            held = b""
            while (chunk := exact.read(_CHUNK)) or held:
                held += chunk
                settled = max(0, len(held) - masker.reach) if chunk else len(held)
                done = 0
                for start, end in masker.spans(held):
                    if start >= settled:
                        break
                    found.add(held[start:end])
                    copy.write(held[done:start] + MASK.encode())
                    done = end
                copy.write(held[done:settled])
                held = held[max(done, settled) :]
            size = copy.tell()
        if not found <= (seen := self._seen_forms.setdefault(masker, set())):  # it compiles a pattern for each secret
            self._keep_secrets(masker, b"\0".join(found))
            seen |= found
        self.unsynced.append(self.files / copy_name)
        return Blob(file=copy_name, size=size)

    def is_whole(self, name: str, size: int) -> bool:
        """A power cut can leave a file that was never synced with its name, and none of its bytes."""
        return (path := self.files / name).is_file() and path.stat().st_size == size

    def _keep_secrets(self, masker: Masker, found: bytes) -> None:
        """A process that takes the run over gets these in the exact outputs, so it must mask them too."""
        path = self.folder / "secrets"
        kept = set(json.loads(path.read_bytes())) if path.exists() else set()
        if new := {each for each in set(masker.secrets) - kept if Masker([each]).finds(found)}:
            # Unlike `encode`, this keeps the bytes of a variable that is not UTF-8.
            self._write_whole(path, json.dumps(sorted(kept | new)).encode())

    @contextmanager
    def _creating(self) -> Iterator[tuple[str, BinaryIO]]:
        """Half a file would keep a full disk full."""
        name, file = self.create()
        try:
            with file:
                yield name, file
        except OSError:
            (self.files / name).unlink(missing_ok=True)
            raise

    def _write_whole(self, path: Path, content: bytes) -> None:
        with storing("an output"):
            with self._creating() as (name, file):
                file.write(content)
            os.replace(self.files / name, path)


def _copy_if_regular(source: str, target: str) -> None:
    if os.path.isfile(source):  # not a pipe or a socket
        shutil.copy2(source, target)


class Sink:
    """Bytes on their way to a blob. They stay in memory only while they are few."""

    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts
        self._held = b""
        self._file: tuple[str, BinaryIO] | None = None
        self._tail = b""
        self.size = 0
        self.has_secret = False

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        masker = self._artifacts.masker
        if masker.reach and not self.has_secret:
            self.has_secret = masker.finds(self._tail + chunk[: masker.reach]) or masker.finds(chunk)
            self._tail = (self._tail + chunk[-masker.reach :])[-masker.reach :]
        if self._file is None and self.size <= INLINE_BYTES:
            self._held += chunk
            return
        with storing("the output"):
            self._spill().write(chunk)

    def close(self) -> Blob:
        if self._file is None and not self.has_secret:
            with suppress(UnicodeDecodeError):
                return Blob(self._held.decode(), None, self.size)
        with storing("the output"):
            self._spill().close()
            assert self._file
            name = self._file[0]
            self._artifacts.unsynced.append(self._artifacts.files / name)
            return Blob("", name, self.size, self._artifacts.masked_copy(name) if self.has_secret else None)

    def discard(self) -> None:
        if self._file:
            with suppress(OSError):
                (self._artifacts.files / self._file[0]).unlink()
                self._file[1].close()

    def _spill(self) -> BinaryIO:
        if self._file is None:
            self._file = self._artifacts.create()
            self._file[1].write(self._held)
        return self._file[1]
