"""The local store as a copy of what the object store holds, so that runs are read as they are on the local host."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from flowtool.errors import FlowError
from flowtool.language.text.source import Source
from flowtool.runtime.environment import Environment
from flowtool.runtime.records import Letter
from flowtool.runtime.secrecy.secrets import Secrets
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.storage.store import Store
from flowtool.runtime.temporal import retention
from flowtool.runtime.temporal.artifacts import SharedArtifacts
from flowtool.runtime.temporal.bucket import Bucket, off_loop
from flowtool.runtime.temporal.documents import SharedGrants, SharedSchedules, SharedState
from flowtool.runtime.temporal.formats import Closed, Commit, Header, in_run, last_page
from flowtool.values import decode, encode

_TABLES = (
    "standing (run TEXT PRIMARY KEY, labels BLOB NOT NULL DEFAULT '[]', early BLOB NOT NULL DEFAULT '[]')",
    "letters (run TEXT NOT NULL, name TEXT NOT NULL, taken INTEGER NOT NULL, PRIMARY KEY (run, name))",
    "shown (run TEXT PRIMARY KEY, last TEXT NOT NULL)",
    "looks (at REAL NOT NULL)",
)
_OF_RUNS = ("standing", "letters", "shown")
_MOST_PAGES_AT_ONCE = 32


class Mirror(Store):
    state: SharedState
    schedules: SharedSchedules

    def __init__(self, folder: Path, bucket: Bucket, environment: Environment) -> None:
        super().__init__(folder)
        self.bucket = bucket
        self._environment = environment
        self.state, self.grants = SharedState(bucket), SharedGrants(bucket)
        self.schedules = SharedSchedules(self.database, bucket)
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

    def surveyed(self) -> float:
        """Every run that Temporal listed before this moment has been copied."""
        at: float = self.database.value("SELECT coalesce(max(at), 0) FROM looks")
        return at

    def note_survey(self, at: float) -> None:
        self.database.rows("INSERT OR REPLACE INTO looks (rowid, at) VALUES (1, ?)", at)

    def give_key(self, idempotency_key: str, run_id: str) -> None:
        """The copy of a run that had it before may have outlived that run."""
        sql = "UPDATE runs SET idempotency_key = NULL WHERE idempotency_key = ? AND id != ?"
        self.database.rows(sql, idempotency_key, run_id)

    async def pull(self, run_id: str, through: int | None = None) -> None:
        """Copy the run's journal, to its end or to a page that is known to exist. An unknown run stays unknown."""
        async with self._pulls.setdefault(run_id, asyncio.Lock()):
            header = None
            if self.find(run_id) is None:
                if not re.fullmatch(r"[a-z0-9]{8}", run_id) or not (header := await off_loop(self._header, run_id)):
                    return
                through = max(through or 1, await off_loop(last_page, self.bucket, run_id))
            width = 1
            while (last := self.runs.last_number(run_id)) < (through or 2**62):
                numbers = range(last + 1, last + 1 + width)
                pages = await asyncio.gather(*(off_loop(self._page, run_id, number) for number in numbers))
                for number, page in zip(numbers, pages, strict=True):
                    if page is None:
                        if through and number <= through:
                            raise self.bucket.damage(in_run(run_id, "journal"), f"its page {number} is missing")
                        return
                    self.apply(run_id, number, page, header)
                width = min(2 * width, _MOST_PAGES_AT_ONCE)

    async def pull_whole(self, run_id: str) -> None:
        """As `pull`, but it takes no missing page for the end, and keeps no copy of a run that has been removed."""
        if not await self.forget_if_removed(run_id):
            await self.pull(run_id, await off_loop(last_page, self.bucket, run_id))

    async def forget_if_removed(self, run_id: str) -> bool:
        if self.find(run_id) is None or await off_loop(self.bucket.get, in_run(run_id, "header")) is not None:
            return False
        with self.transaction():
            for table in ("journal", "waits", *_OF_RUNS):
                self.database.rows(f"DELETE FROM {table} WHERE run = ?", run_id)
            self.database.rows("DELETE FROM runs WHERE id = ?", run_id)
        return True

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
        if commit.ended not in (None, self.runs.get(run_id).ended):
            commit.size = await off_loop(self._enter_end, run_id)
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
                if header.run.idempotency_key is not None:
                    self.give_key(header.run.idempotency_key, run_id)
                self.runs.add(header.run, header.sources)
            self.runs.append(run_id, number, commit.entries)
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
            sql = """UPDATE runs SET status = ?, wake_at = ?, ended = ?, ending = ?, size = coalesce(?, size)
                     WHERE id = ?"""
            rows(sql, commit.status, commit.wake_at, commit.ended, commit.ending, commit.size, run_id)

    def tidy(self) -> None:
        """After retention has removed runs."""
        for table in _OF_RUNS:
            self.database.rows(f"DELETE FROM {table} WHERE run NOT IN (SELECT id FROM runs)")

    def _enter_end(self, run_id: str) -> int:
        size = sum(each["size"] for each in self.bucket.under(in_run(run_id)).values())
        retention.enter(self.bucket, run_id, size)
        return size

    def _page(self, run_id: str, number: int) -> Commit | None:
        if commit := self.bucket.read(in_run(run_id, "journal", number), Commit):
            self.artifacts(run_id, self._environment.secrets).receive(commit.files)
        return commit

    def _header(self, run_id: str) -> Header | None:
        """With `workflow.dir` in this machine's checkout."""
        if (header := self.bucket.read(name := in_run(run_id, "header"), Header)) is None:
            return None
        sources = self.bucket.decode(name, header.sources, list[Source])
        for index, source in enumerate(sources):
            if (folder := Path(source.folder)).is_relative_to(header.project):
                here = self._environment.places.project / folder.relative_to(header.project)
                sources[index] = replace(source, folder=str(here))
        header.sources = encode(sources)
        return header
