"""What a run may keep from before a retry, or from the run that it reuses, in place of doing it again."""

from collections.abc import Iterable

from msgspec.structs import replace

from flowtool.language.model import Node
from flowtool.runtime.records import Record


def name_of(key: str) -> str:
    """A key without the number of its attempt or turn."""
    return key.partition("#")[0]


def latest(records: Iterable[Record]) -> dict[str, Record]:
    return {name_of(record.key): record for record in records if record.fingerprint}


def reusable(records: list[Record], *, same_request: bool) -> list[Record]:
    """Leave out what a handler or `finally` may have undone and, for another request, people's answers."""
    undone_since = float("inf")
    undone = set()
    for record in reversed(records):
        if record.undoes_since is not None:
            undone_since = min(undone_since, record.undoes_since)
        if record.at >= undone_since:
            undone.add(record.key)
    return [
        record
        for record in latest(records).values()
        if record.key not in undone and (same_request or not record.personal)
    ]


class Memo:
    def __init__(self, records: Iterable[Record] = (), *, reuse: bool = False) -> None:
        self._records = latest(records)
        self._reuse = reuse
        self._done_afresh: set[Node] = set()

    def __bool__(self) -> bool:
        return bool(self._records)

    def find(self, key: str, fingerprint: str, *, observer: Node | None = None) -> Record | None:
        """The record to keep. `observer` is a step that only reads the world, or a person's verdict on it.

        In an edited workflow, such a step is done again once another has been, as it may now see more.
        """
        record = self._records.get(name_of(key))
        if record is None or record.fingerprint != fingerprint or record.status not in ("succeeded", "sleeping"):
            return None
        if observer and self._reuse and self._done_afresh - {observer}:
            return None
        return replace(record, key=key, kept=True, usage=None)

    def was_cut_short(self, key: str, fingerprint: str) -> bool:
        record = self._records.get(name_of(key))
        return (
            record is not None
            and record.fingerprint == fingerprint
            and record.acted
            and record.status in ("cancelled", "waiting", "delegating")
        )

    def note(self, record: Record, acting: Node | None) -> None:
        """Each record is kept once: a later attempt is done afresh."""
        self._records.pop(name_of(record.key), None)
        if acting and record.fingerprint and not record.kept:
            self._done_afresh.add(acting)
