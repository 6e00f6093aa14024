"""Answering waits. The first answer wins, and is on disk before it is acknowledged."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from shlex import quote

from flowtool.errors import FlowError
from flowtool.language.model import Action
from flowtool.language.schemas import Schema
from flowtool.runtime.local.runner import Runner
from flowtool.runtime.outputs.artifacts import Artifacts
from flowtool.runtime.records import Blob, Letter
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.storage.waits import WaitRow
from flowtool.step import has_expression
from flowtool.step.pieces import split
from flowtool.values import Json, clip, decode, encode, listing, readable, visible


@dataclass(frozen=True)
class Answerer:
    name: str
    """Who, and how, as the receipt gives it."""
    speaks_for_a_person: bool


MODEL = Answerer("the caller, through workflow_answer", False)
DIALOG = Answerer("a person, in the host's dialog", True)
TERMINAL = Answerer("a person, at a terminal", True)
PROGRAM = Answerer("a program, through the CLI", False)
UNATTENDED = Answerer("a program, through the CLI under policy.unattended_answers", True)


class Answers:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._store = runner.store

    def open_waits(self, run_id: str, count: int) -> list[WaitRow]:
        return self._store.waits.listed(run_id, time.time(), count)

    def is_open(self, run_id: str, wait: WaitRow) -> bool:
        with suppress(FlowError):
            return self.find(run_id, wait.id) == wait
        return False

    async def look_up(self, run_id: str, wait_id: str | None) -> WaitRow | None:
        """As `find`, for a run that this process has not just looked at."""
        await self._runner.fetch(run_id)
        return self.find(run_id, wait_id)

    def find(self, run_id: str, wait_id: str | None) -> WaitRow | None:
        """The open wait; with no id, the only one. None for a signal that nothing waits for yet."""
        run, now = self._store.runs.get(run_id), time.time()
        if run.ended is None and self._store.waits.is_cancelling(run_id):
            raise FlowError("too_late", f"run {run_id} has been cancelled")
        wait = None if wait_id is None else self._store.waits.find(run_id, wait_id, now)
        if wait and run.ended is None and wait.state == "open" and (wait.expires or float("inf")) > now:
            return wait
        may_be_signal = run.ended is None and (wait is None or wait.asked.name)
        if may_be_signal and wait_id is not None and self._signal_schema(run, wait_id) is not None:
            return None
        if wait and wait.state == "answered":
            raise FlowError("too_late", f"`{wait_id}` has already been answered, by {wait.answered_by}")
        if run.ended is not None:
            raise FlowError("too_late", f"run {run_id} has ended ({run.status}), so it takes no answer")
        if wait:
            ended = "been withdrawn" if wait.state == "withdrawn" else "timed out"
            raise FlowError("too_late", f"`{wait_id}` has {ended}, so it takes no answer")
        others = self.open_waits(run_id, 21)
        if wait_id is None and len(others) == 1:
            return others[0]
        problem = "say which wait to answer" if wait_id is None else f"`{clip(wait_id, 80)}` is not an open wait"
        raise FlowError("unknown_wait", f"{problem}. Open now: {listing(each.id for each in others)}")

    async def give(
        self, run_id: str, wait_id: str | None, answer: Json, by: Answerer, *, key: str | None = None
    ) -> None:
        """`key` ties the answer to the very wait that was shown, where a later one could have the same id."""
        wait = await self.look_up(run_id, wait_id)
        if wait and wait.asked.person and not by.speaks_for_a_person:
            raise FlowError("person_required", f"only a person can answer `{wait.id}`. {where_to_answer(run_id, wait)}")
        name = wait.id if wait else str(wait_id)
        schema = wait.asked.schema if wait else self._signal_schema(self._store.runs.get(run_id), name)
        artifacts = self._artifacts(run_id)
        blob = artifacts.put(encode(_fitted(answer, Schema(schema), name)))
        if artifacts.unsynced:
            await asyncio.to_thread(artifacts.sync)
        key = key or (wait.key if wait and not wait.asked.name else None)
        await self._runner.deliver(run_id, partial(self._letter, run_id, name, key, blob, by))

    def details(self, run_id: str, wait: WaitRow) -> str:
        """All of them, as text for a person."""
        blob = wait.asked.details
        return visible(readable(decode(self._artifacts(run_id).read(blob.masked or blob)))) if blob else ""

    def details_file(self, run_id: str, text: str) -> str:
        return str(self._artifacts(run_id).put_file(text.encode(), ".txt"))

    def _letter(self, run_id: str, name: str, key: str | None, answer: Blob, by: Answerer) -> Letter:
        wait = self.find(run_id, name)
        if key and (wait is None or wait.key != key):
            raise FlowError("too_late", f"`{name}` has been answered or withdrawn since it was shown")
        return Letter("answer", wait.key if wait else None, name, answer, by.name)

    def _artifacts(self, run_id: str) -> Artifacts:
        return self._store.artifacts(run_id, self._runner.environment.secrets)

    def _signal_schema(self, run: RunRow, name: str) -> Json:
        """Of a signal of that name that the run may come to wait for; None if there is none."""
        for workflow in self._runner.workflow_of(run).family:
            for node in workflow.nodes.values():
                if isinstance(node.body, Action) and (signal := node.body.kind.signal(node.written)):
                    pieces = split(signal[0])
                    if re.fullmatch("".join(".+" if p.is_expression else re.escape(p.text) for p in pieces), name):
                        return {} if has_expression(signal[1]) else signal[1]
        return None


def where_to_answer(run_id: str, wait: WaitRow) -> str:
    command = f"flowtool answer {run_id} {quote(wait.id)}"
    return f"They can answer in `flowtool console`, or at a terminal in the project: {command}"


def _fitted(answer: Json, schema: Schema, name: str) -> Json:
    if not (misfits := schema.misfits(answer, "answer")):
        return answer
    if isinstance(answer, str):  # some hosts send an argument that has no type as JSON text
        with suppress(ValueError):
            if not schema.misfits(parsed := decode(answer), "answer"):
                return parsed
    raise FlowError("bad_answer", f"{'; '.join(misfits)}. `{name}` can still be answered")
