"""The context that a step runs in."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from flowtool.engine.operations import Execute
from flowtool.language.schemas import Schema, respell
from flowtool.runtime import tracing
from flowtool.runtime.environment import Environment
from flowtool.runtime.execution.interruption import INTERRUPTED
from flowtool.runtime.execution.model_access import ModelAccess
from flowtool.runtime.execution.suspension import Suspended
from flowtool.runtime.execution.turn_access import TurnAccess
from flowtool.runtime.execution.view import RunFacts
from flowtool.runtime.outputs.live import LiveWriter
from flowtool.runtime.outputs.writer import OutputWriter, check_size
from flowtool.runtime.powers.permit import Permit
from flowtool.runtime.processes import STEP_MARK, end_marked, step_mark
from flowtool.runtime.records import Asked, Record
from flowtool.step import Question, StepError, ToolServers
from flowtool.step.models import Models
from flowtool.step.turns import Turns
from flowtool.values import Json, clip, decode, encode

T = TypeVar("T")

_MESSAGE_LENGTH = 20_000


class StepContext:
    permit: Permit
    """Set by whoever runs a step that is not pure."""
    hold: Callable[[Asked], Awaitable[Record]]
    """Set by whoever runs a step that may wait in memory: opens the wait, and gives its record."""

    def __init__(self, environment: Environment, facts: RunFacts, record: Record, turn: Execute) -> None:
        self.output = OutputWriter(facts.outputs)
        self.env: dict[str, str] = {}
        self.answered: tuple[Asked, Record] | None = None
        """The question whose answer the step was given."""
        self._environment = environment
        self._facts = facts
        self._record = record
        self._key = record.key
        self._turn = turn
        self._echoed: dict[str, int] = {}

    @property
    def run_id(self) -> str:
        return self._facts.run_id

    @property
    def project_dir(self) -> Path:
        return self._facts.project_dir

    @property
    def tools(self) -> ToolServers:
        return self.permit.tools

    @cached_property
    def notes(self) -> dict[str, Json]:
        notes = self._turn.previous and self._facts.outputs.records[self._turn.previous].notes
        return decode(self._facts.outputs.artifacts.read(notes)) if notes else {}

    @cached_property
    def models(self) -> Models:
        return ModelAccess(self._environment, self.permit, self._facts.outputs, self._turn, self._record)

    @cached_property
    def turns(self) -> Turns:
        return TurnAccess(self._facts, self._turn)

    def environment(self) -> dict[str, str]:
        mark = {STEP_MARK: step_mark(self.run_id, self._key)}
        return {**self._environment.environ, **tracing.carrier(), **self.env, **mark}

    async def end_processes(self) -> None:
        await asyncio.to_thread(end_marked, STEP_MARK, {step_mark(self.run_id, self._key)})

    def resolve(self, path: str, *, write: bool = False) -> Path:
        return self.permit.resolve(path, write, self._facts.outputs.artifacts.folder)

    def require(self, power: str) -> None:
        self.permit.require(power)

    @contextmanager
    def leading(self, group: int) -> Iterator[None]:
        self._environment.note_group(group, time.time())
        try:
            yield
        finally:
            self._environment.note_group(group, None)

    def reach(self, host: str) -> Callable[[str], None] | None:
        return self.permit.reach(host)

    def progress(self, text: str) -> None:
        self._live.add(text.encode(errors="replace") + b"\n", "progress")

    def echo(self, chunk: bytes, stream: str) -> None:
        self._echoed[stream] = self._echoed.get(stream, 0) + len(chunk)
        check_size(self._facts.outputs, self._echoed[stream], stream)
        self._live.add(chunk, stream)

    def mask(self, secret: str) -> None:
        self._facts.outputs.artifacts.hide(secret)

    def as_typed(self, key: str, value: Json, schema: Json) -> Json:
        spellings = self._turn.position.scope.frame.workflow.spellings
        return respell(value, schema, (*self._turn.node.at, key), spellings)

    async def shared(self, key: Hashable, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        return await self._environment.shared(key, open)

    async def ask(self, question: Question, *, hold: bool = False) -> Json:
        asked = self._asked(question, hold)
        at_hand = None if self.answered else self._last_question
        if at_hand and hold and (at_hand[0].message, at_hand[0].schema) != (asked.message, asked.schema):
            at_hand = None  # the call was made anew, and asks something else
        if at_hand is None and not hold:
            raise Suspended(asked)
        record = at_hand[1] if at_hand else await self.hold(asked)
        self.answered = asked, record
        if record.error:
            raise StepError(record.error.code, record.error.message)
        answer = self._facts.outputs.value(record.key, masked=False, quick=False)
        if question.name and Schema(asked.schema).misfits(answer, ""):
            raise Suspended(asked)  # a signal sent before its schema was known; wait for the next
        return answer

    async def sleep_until(self, moment: float) -> None:
        raise Suspended(until=moment)

    def keep_notes(self) -> None:
        if self.notes:
            self._record.notes = self._facts.outputs.artifacts.put(encode(self.notes))

    def close(self) -> None:
        if "_live" in vars(self):
            self._live.close()

    def _asked(self, question: Question, held: bool) -> Asked:
        artifacts = self._facts.outputs.artifacts
        masker = artifacts.masker
        if defect := Schema(question.schema).defect():
            raise StepError("bad_schema", f"the answer's schema is not valid: {defect[1]}")
        return Asked(
            question.kind,
            clip(masker.text(question.message), _MESSAGE_LENGTH),
            masker.value(question.schema),
            question.person,
            question.name,
            None if question.details is None else artifacts.put(encode(question.details)),
            held,
        )

    @cached_property
    def _last_question(self) -> tuple[Asked, Record] | None:
        records = self._facts.outputs.records
        for turn, wait in reversed(self._turn.answers):
            if (asked := records[turn].asked) and asked.kind != INTERRUPTED:
                return asked, records[wait]
        return None

    @cached_property
    def _live(self) -> LiveWriter:
        return LiveWriter(self._facts.outputs.artifacts, self._turn.position.path)
