"""What the object store holds of a run. These are stored, so a change here must still read what is there."""

from hashlib import sha256

from msgspec import Struct

from flowtool.runtime.local.runs import RunRow
from flowtool.runtime.records import Asked, Begun, Entry, Letter, Record
from flowtool.values import decode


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
    reopens: bool = False


class Parcel(Struct):
    """The end of a step's turn, on its way from the worker that took it to the journal."""

    record: Record
    files: list[str]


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


def begun_in(stored: bytes | None) -> Begun | None:
    """The object is a random word and the entry; or empty, where a cancel came before any beginning."""
    return decode(stored.partition(b" ")[2], type=Begun) if stored else None
