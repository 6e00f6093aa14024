"""The local store as a copy of what the object store holds, so that runs are read as they are on the local host."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from msgspec import DecodeError

from flowtool.errors import FlowError
from flowtool.language.source import Source
from flowtool.runtime.environment import Environment
from flowtool.runtime.local.runs import RunRow
from flowtool.runtime.local.store import Store
from flowtool.runtime.records import Letter
from flowtool.runtime.secrets import Secrets
from flowtool.runtime.temporal.artifacts import SharedArtifacts
from flowtool.runtime.temporal.bucket import Bucket, off_loop
from flowtool.runtime.temporal.documents import Documents, SharedGrants, SharedSchedules, SharedState
from flowtool.runtime.temporal.formats import Closed, Commit, Header, in_run
from flowtool.values import decode, encode

_TABLES = (
    "standing (run TEXT PRIMARY KEY, labels BLOB NOT NULL DEFAULT '[]', early BLOB NOT NULL DEFAULT '[]')",
    "letters (run TEXT NOT NULL, name TEXT NOT NULL, taken INTEGER NOT NULL, PRIMARY KEY (run, name))",
    "shown (run TEXT PRIMARY KEY, last TEXT NOT NULL)",
    "looks (at REAL NOT NULL)",
)
_MOST_PAGES_AT_ONCE = 32


class Mirror(Store):
    state: SharedState
    schedules: SharedSchedules

    def __init__(self, folder: Path, bucket: Bucket, environment: Environment) -> None:
        super().__init__(folder)
        self.bucket = bucket
        self._environment = environment
        documents = Documents(bucket)
        self.state, self.grants = SharedState(documents), SharedGrants(documents)
        self.schedules = SharedSchedules(self.database, documents)
        self._pulls: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        for table in _TABLES:
            self.database.rows(f"CREATE TABLE IF NOT EXISTS {table}")

    def artifacts(self, run_id: str, secrets: Secrets) -> SharedArtifacts:
        return SharedArtifacts(self.run_folders, run_id, secrets, self.bucket)

    def find(self, run_id: str) -> RunRow | None:
        return self.runs.get(run_id) if self.database.value("SELECT 1 FROM runs WHERE id = ?", run_id) else None

    def labels(self, run_id: str) -> list[str]:
        return decode(self.database.value("SELECT labels FROM standing WHERE run = ?", run_id) or "[]", type=list[str])

    def early(self, run_id: str) -> list[Letter]:
        stored = self.database.value("SELECT early FROM standing WHERE run = ?", run_id)
        return decode(stored or "[]", type=list[Letter])

    def was_taken(self, run_id: str, letter: str) -> bool | None:
        """None until it has been read."""
        taken = self.database.value("SELECT taken FROM letters WHERE run = ? AND name = ?", run_id, letter)
        return None if taken is None else bool(taken)

    def unended(self) -> list[str]:
        return [run_id for (run_id,) in self.database.rows("SELECT id FROM runs WHERE ended IS NULL")]

    async def pull(self, run_id: str, through: int | None = None) -> None:
        """Copy the run's journal, to its end or to that page at least. An unknown run stays unknown."""
        async with self._pulls.setdefault(run_id, asyncio.Lock()):
            header = None
            if self.find(run_id) is None:
                if not re.fullmatch(r"[a-z0-9]{8}", run_id):
                    return
                if (stored := await off_loop(self.bucket.get, in_run(run_id, "header"))) is None:
                    return
                header = decode(stored, type=Header)
            width = 1
            while (last := self.runs.last_number(run_id)) < (through or 2**62):
                numbers = range(last + 1, last + 1 + width)
                pages = await asyncio.gather(*(off_loop(self._page, run_id, number) for number in numbers))
                for number, page in zip(numbers, pages, strict=True):
                    if page is None:
                        return
                    self.apply(run_id, number, page, header)
                width = min(2 * width, _MOST_PAGES_AT_ONCE)

    async def pull_shown(self, run_id: str) -> None:
        """Copy what its running steps have printed."""
        sql, secrets = "SELECT coalesce(max(last), '') FROM shown WHERE run = ?", self._environment.secrets
        last = self.database.value(sql, run_id)
        if pieces := await off_loop(self.artifacts(run_id, secrets).shown_since, last):
            with self.transaction():
                if self.database.value(sql, run_id) == last:
                    self.database.rows("INSERT OR REPLACE INTO shown VALUES (?, ?)", run_id, max(pieces))
                    super().artifacts(run_id, secrets).show(b"".join(pieces.values()))

    async def add_page(self, run_id: str, number: int, commit: Commit) -> None:
        content = encode(commit)
        if await off_loop(self.bucket.create, in_run(run_id, "journal", number), content) != content:
            raise FlowError("conflict", f"another worker has carried run {run_id} on")
        self.apply(run_id, number, commit)

    def apply(self, run_id: str, number: int, commit: Commit, header: Header | None = None) -> None:
        rows = self.database.rows
        with self.transaction():
            if self.runs.last_number(run_id) != number - 1:  # another process of this machine has done it
                return
            if header and number == 1:
                self.runs.add(header.run, self._from_here(header))
            size = self.runs.append(run_id, number, commit.entries)
            if commit.reopens:
                self.waits.forget(run_id)
            for wait in commit.waits:
                if isinstance(wait, Closed):
                    sql = "UPDATE waits SET state = ?, answered_by = ? WHERE run = ? AND key = ?"
                    rows(sql, wait.state, wait.answered_by, run_id, wait.key)
                else:
                    self.waits.open(run_id, wait.key, wait.id, wait.asked, wait.expires)
            for name, taken in commit.letters.items():
                rows("INSERT OR IGNORE INTO letters VALUES (?, ?, ?)", run_id, name, taken)
            sql = "INSERT INTO standing (run, labels) VALUES (?, ?) ON CONFLICT DO UPDATE SET labels = excluded.labels"
            rows(sql, run_id, encode(commit.labels))
            if commit.early is not None:
                rows("UPDATE standing SET early = ? WHERE run = ?", encode(commit.early), run_id)
            sql = "UPDATE runs SET status = ?, wake_at = ?, ended = ?, ending = ?, size = size + ? WHERE id = ?"
            rows(sql, commit.status, commit.wake_at, commit.ended, commit.ending, size, run_id)

    def tidy(self) -> None:
        """After retention has removed runs."""
        for table in ("standing", "letters", "shown"):
            self.database.rows(f"DELETE FROM {table} WHERE run NOT IN (SELECT id FROM runs)")

    def _page(self, run_id: str, number: int) -> Commit | None:
        if (stored := self.bucket.get(in_run(run_id, "journal", number))) is None:
            return None
        try:
            commit = decode(stored, type=Commit)
        except DecodeError as error:
            raise FlowError("damaged_journal", f"the journal of run {run_id} can't be read here: {error}") from None
        self.artifacts(run_id, self._environment.secrets).receive(commit.files)
        return commit

    def _from_here(self, header: Header) -> bytes:
        """The definition, with `workflow.dir` in this machine's checkout."""

        def moved(source: Source) -> Source:
            if not (folder := Path(source.folder)).is_relative_to(header.project):
                return source
            return replace(source, folder=str(self._environment.places.project / folder.relative_to(header.project)))

        return encode([moved(source) for source in decode(header.sources, type=list[Source])])
