"""The object store: S3, or a shared folder. Its methods block; `off_loop` runs them in a thread."""

import asyncio
import logging
import os
import re
import shutil
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from msgspec import DecodeError
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, S3Store

from flowtool.errors import FlowError
from flowtool.runtime.outputs.artifacts import storing
from flowtool.values import clip, decode

if TYPE_CHECKING:
    from obstore import ObjectMeta

log = logging.getLogger("flowtool")

T = TypeVar("T")

UNREACHABLE = "store_unreachable"
DAMAGED = "damaged_journal"
_THREADS = ThreadPoolExecutor(64, "flowtool-store")
_KEY = r"[!-~]+", "a key on one line, with no spaces"
_URL = r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/[\w./~%-]*)?", "a URL such as https://HOST:PORT"
_VARIABLES = {  # checked here, because obstore panics on what can't stand in a request
    "AWS_ACCESS_KEY_ID": ("access_key_id", *_KEY),
    "AWS_SECRET_ACCESS_KEY": ("secret_access_key", *_KEY),
    "AWS_SESSION_TOKEN": ("session_token", *_KEY),
    "AWS_REGION": ("region", r"[\w-]+", "a name such as eu-west-1"),
    "AWS_ENDPOINT_URL": ("endpoint", *_URL),
}


async def off_loop(job: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, job, *arguments)


async def patiently(job: Callable[[], Awaitable[T]]) -> T:
    """For what must not be lost to an outage, such as the record of a step that has acted."""
    while True:
        try:
            return await job()
        except FlowError as error:
            if error.code != UNREACHABLE:
                raise
            log.warning("%s", error.message)
            await asyncio.sleep(2)


@contextmanager
def unless_damaged(then: Callable[[FlowError], object] = lambda damage: None) -> Iterator[None]:
    try:
        yield
    except FlowError as error:
        if error.code != DAMAGED:
            raise
        then(error)


class Bucket:
    def __init__(self, url: str, prefix: str, variables: Mapping[str, str]) -> None:
        self.url, self._prefix = url.rstrip("/"), prefix
        self._root: Path | None = None
        self._store: S3Store | LocalStore
        self._bulk: S3Store | LocalStore
        with self._reaching():
            if url.startswith("s3://"):
                self._store, self._bulk = (_s3(url, prefix, variables, seconds) for seconds in (4, 300))
            else:
                folder = Path(url.removeprefix("file://")).expanduser()
                folder.stat()  # a share that is not mounted must not become a folder of this machine's
                self._root = folder / prefix
                self._store = self._bulk = LocalStore(self._root, mkdir=True, automatic_cleanup=False)

    def read(self, name: str, shape: type[T]) -> T | None:
        content = self.get(name)
        return None if content is None else self.decode(name, content, shape)

    def decode(self, name: str, content: bytes, shape: type[T]) -> T:
        try:
            return decode(content, type=shape)
        except (DecodeError, UnicodeDecodeError) as error:
            raise self.damage(name, clip(str(error), 200)) from None

    def damage(self, name: str, reason: str) -> FlowError:
        return FlowError(DAMAGED, f"{self.place(name)} is damaged: {reason}")

    def place(self, name: str) -> str:
        return f"{self.url}/{self._prefix}/{name}"

    def get(self, name: str) -> bytes | None:
        with self._reaching():
            try:
                return bytes(self._store.get(name).bytes())
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise
                return None

    def put(self, name: str, content: bytes | Path) -> None:
        """A file is streamed."""
        with self._reaching():
            self._for(content).put(name, content, max_concurrency=4)

    def create(self, name: str, content: bytes) -> bytes:
        """Only the first to write a name does so. Gives what it holds now."""
        with self._reaching(), suppress(AlreadyExistsError):
            self._for(content).put(name, content, mode="create", use_multipart=False)
            return content
        if (held := self.get(name)) is None:  # S3 also refuses while another's write is under way
            raise FlowError(UNREACHABLE, f"the artifact store {self.url} is still writing {name}")
        return held

    def size(self, name: str) -> int | None:
        with self._reaching(), suppress(FileNotFoundError):
            return self._store.head(name)["size"]
        return None

    def download(self, name: str, path: Path, mode: int = 0o400) -> bool:
        """False if there is no such object."""
        if self.size(name) is None:  # this fails soon, where a transfer is given long
            return False
        part = path.with_name(f".{os.urandom(8).hex()}")
        try:
            with storing("a copy of an output"):
                path.parent.mkdir(parents=True, exist_ok=True)
                with open(os.open(part, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
                    file.writelines(self._chunks(name))
                part.replace(path)
            return True
        finally:
            with suppress(OSError):
                part.unlink()

    def under(self, folder: str, after: str = "") -> "dict[str, ObjectMeta]":
        """By their names from the folder on."""
        with self._reaching():
            found = self._store.list(folder, offset=f"{folder}/{after}" if after else None).collect()
        return {each["path"].removeprefix(f"{folder}/"): each for each in found}

    def copy(self, source: str, target: str) -> None:
        with self._reaching():
            self._bulk.copy(source, target)

    def delete(self, *names: str) -> None:
        with self._reaching():
            for name in names:
                with suppress(FileNotFoundError):
                    self._store.delete(name)

    def delete_folder(self, folder: str) -> None:
        with self._reaching(), suppress(FileNotFoundError):
            if self._root:
                shutil.rmtree(self._root / folder)
            else:
                for batch in self._store.list(folder, chunk_size=1000):
                    self._store.delete([each["path"] for each in batch])

    def _chunks(self, name: str) -> Iterator[bytes]:
        with self._reaching():
            yield from self._bulk.get(name).stream(2**20)

    def _for(self, content: bytes | Path) -> S3Store | LocalStore:
        return self._store if isinstance(content, bytes) and len(content) < 2**20 else self._bulk

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            if self._root:  # or a share that has gone would read as empty, and be written anew
                self._root.stat()
            yield
        except (BaseError, OSError, ValueError) as error:
            said = re.search(r"<Message>(.*?)</Message>", str(error))  # the rest may quote the request's signature
            reason = said[1] if said else str(error).partition("\n")[0]
            raise FlowError(UNREACHABLE, f"the artifact store {self.url} can't be used: {clip(reason, 400)}") from None


def _s3(url: str, prefix: str, variables: Mapping[str, str], seconds: float) -> S3Store:
    """`seconds` is how long it may be silent."""
    bucket, _, folder = url.removeprefix("s3://").partition("/")
    settings: Any = {}
    for name, (key, pattern, wanted) in _VARIABLES.items():
        if value := variables.get(name):
            if not re.fullmatch(pattern, value, re.ASCII):
                raise ValueError(f"{name} must be {wanted}")
            settings[key] = value
    urlsplit(settings.get("endpoint", "")).port  # noqa: B018  (it raises for one that is out of range)
    if "endpoint" in settings and "access_key_id" not in settings:  # it is not AWS, so no role of AWS's would do
        settings["skip_signature"] = True
    return S3Store(
        bucket,
        prefix=f"{folder.strip('/')}/{prefix}".lstrip("/"),
        config=settings,
        client_options={
            "allow_http": settings.get("endpoint", "").startswith("http://"),
            "connect_timeout": timedelta(seconds=3),
            "read_timeout": timedelta(seconds=seconds),
            "timeout": timedelta(hours=1),
        },
        retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=2)},
    )
