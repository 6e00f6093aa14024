"""What the object store holds of a run. These are stored, so a change here must still read what is there."""

import os
from hashlib import sha256

from msgspec import Struct, field

from flowtool.runtime.records import Asked, Begun, Entry, Letter, Record
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.temporal.bucket import Bucket
from flowtool.values import encode


class Header(Struct):
    run: RunRow
    sources: bytes
    project: str
    """The folder of the checkout that started it."""


class Opened(Struct, tag="opened"):
    key: str
    id: str
    asked: Asked
    expires: float | None


class Closed(Struct, tag="closed"):
    key: str
    state: str
    answered_by: str | None


class Commit(Struct, omit_defaults=True):
    """One page of a run's journal, with all else that a reader needs to know of it."""

    entries: list[Entry] = []
    waits: list[Opened | Closed] = []
    letters: dict[str, bool] = {}
    """Those that were read, and whether each was taken."""
    early: list[Letter] | None = None
    """If they have changed: the signals that nothing waits for yet."""
    files: list[str] = []
    """Those that every reader fetches at once."""
    labels: list[str] = []
    """Of the steps in flight."""
    status: str = "running"
    wake_at: float | None = None
    ended: float | None = None
    ending: bytes | None = None
    size: int | None = None
    """With a new end: the bytes that the store holds of the run."""
    reopens: bool = False


class Claim(Struct):
    """The one beginning of a turn that is not safe to repeat."""

    begun: Begun | None = None
    """None where the turn was called off before it began."""
    word: str = field(default_factory=lambda: os.urandom(8).hex())
    """Tells its writer's from any other."""

    def stake(self, bucket: Bucket, name: str) -> "Claim":
        """Gives the first that was made."""
        return bucket.decode(name, bucket.create(name, encode(self)), Claim)


class Parcel(Struct, omit_defaults=True):
    """The end of a step's turn, on its way from the worker that took it to the journal."""

    record: Record | None = None
    files: list[str] = []
    trouble: tuple[str, str] | None = None
    """In place of a record: the code and message of what kept the worker from the step."""


class Envelope(Struct):
    letter: Letter
    files: list[str]


def digest(*parts: object) -> str:
    """Makes any text fit to be an object's name."""
    return sha256(repr(parts).encode()).hexdigest()[:32]


def in_run(run_id: str, *parts: object) -> str:
    return "/".join(map(str, ("runs", run_id, *parts)))


def key_name(idempotency_key: str) -> str:
    return f"keys/{digest(idempotency_key)}"


def turn_name(run_id: str, epoch: int, kind: str, key: str) -> str:
    return in_run(run_id, kind, digest(epoch, key))


def last_page(bucket: Bucket, run_id: str) -> int:
    return max((int(name) for name in bucket.under(in_run(run_id, "journal")) if name.isdecimal()), default=0)
