"""Carries out a case's steps, each as the case says: mocked, real, or answered."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from flowtool.engine.interpreter import INPUTS
from flowtool.engine.operations import Execute
from flowtool.engine.scope import Position
from flowtool.errors import FlowError
from flowtool.language.model import Action
from flowtool.language.schemas import Schema, respell
from flowtool.language.template import Template
from flowtool.language.text.issues import Invalid, Issue
from flowtool.runtime.environment import Environment
from flowtool.runtime.execution.effects import Effect, is_idempotent
from flowtool.runtime.execution.executor import Executor
from flowtool.runtime.execution.memo import Memo
from flowtool.runtime.execution.view import RunFacts
from flowtool.runtime.outputs.artifacts import Artifacts
from flowtool.runtime.outputs.reader import Outputs
from flowtool.runtime.records import Asked, Begun, Output, Record
from flowtool.service.testing.cases import Case, supply_for
from flowtool.service.testing.standins import StandIn, whole_block
from flowtool.step import Step
from flowtool.values import Json, encode


class NotMocked(FlowError):
    def __init__(self, problem: str) -> None:
        super().__init__("not_mocked", problem)


class _Casting(Executor):
    """Fills in and validates a step as ever, and then lets `cast` say what runs."""

    cast: Callable[[Execute, Json, Step], Step]

    def step(self, turn: Execute, keys: Json) -> Step:
        return self.cast(turn, keys, super().step(turn, keys))


class Stage:
    def __init__(self, case: Case, environment: Environment, folder: Path) -> None:
        self.case = case
        self.calls: list[tuple[Position, Json]] = []
        """Each step that was carried out, with its keys."""
        self._not_mocked: NotMocked | None = None
        run_id = f"test-{os.urandom(4).hex()}"
        self.artifacts = Artifacts(folder, run_id, environment.secrets)
        self.outputs = Outputs(self.artifacts, environment.config.limits)
        self.outputs.records[INPUTS] = self._record(INPUTS, case.inputs)
        self.facts = RunFacts(run_id, environment.places.project, self.outputs, environment.secrets)
        self.offline = _offline(environment, case.workflow.secret_names)
        for secrets in (environment.secrets, self.offline.secrets):
            self.artifacts.hide_named(case.workflow.secret_names, secrets)
        self.executor = _Casting(environment, self.facts, Memo())
        self.executor.cast = self._as_it_is
        self._mocking = _Casting(self.offline, replace(self.facts, secrets=self.offline.secrets), Memo())
        self._mocking.cast = self._stand_in

    def block_stand_in(self, position: Position) -> Action | None:
        return whole_block(position.node) if position.node and self.is_mocked(position) else None

    def is_mocked(self, position: Position) -> bool:
        return supply_for(self.case.mocks, position) is not None and not self.case.is_real(position)

    async def execute(self, key: str, turn: Execute) -> Record:
        if turn.action.kind.waits or self.case.is_real(turn.position):
            return await _Turn(self, key, turn).run(self.executor)
        turn = replace(turn)  # its settings are changed
        if turn.settings.idempotent is None:
            _set(turn, idempotent=await is_idempotent(turn.node, self.offline.tools))
        record = await _Turn(self, key, turn).run(self._mocking)
        if self._not_mocked:  # raised from here, where no `on_error` or `retry` sees it
            raise self._not_mocked
        return record

    def answer(self, key: str, position: Position, asked: Asked) -> Record | None:
        """The next answer for the step, if the case has one."""
        supply, reading = supply_for(self.case.answers, position), self.case.reading
        if not (given := supply and supply.take()):
            return None
        answer, at = respell(given[0], asked.schema, given[1], reading.spellings), given[1]
        if misfits := Schema(asked.schema).misfits(answer, "answer"):
            problem = f"`{position.path}` can't take this: {'; '.join(misfits)}"
            raise Invalid([Issue("bad_answer", problem, at, *reading.document.place(at), reading.file)])
        return self._record(key, answer)

    def _record(self, key: str, value: Json) -> Record:
        return Record(key, 0, "succeeded", output=Output(self.artifacts.put(encode(value))))

    def _as_it_is(self, turn: Execute, keys: Json, step: Step) -> Step:
        if not turn.answers and not step.pure:
            self.calls.append((turn.position, keys))
        return step

    def _stand_in(self, turn: Execute, keys: Json, step: Step) -> Step:
        self.calls.append((turn.position, keys))
        supply, path = supply_for(self.case.mocks, turn.position), turn.position.path
        if not (given := supply and supply.take()):
            self._not_mocked = NotMocked(
                f"`{path}` was called, and the list under `{supply.targets[0].name}` has no mock left for call"
                f" {supply.taken + 1}"
                if supply
                else f"the {turn.node.type} step `{path}` was reached: give it a mock, or list it under `real`"
            )
            raise self._not_mocked
        is_parsed = bool(turn.settings.parse or turn.node.output_schema)
        stand_in = StandIn.model_construct(step=step, mock=given[0], is_parsed=is_parsed)
        if given[0].keys.has_data:
            _set(turn, parse=None)
        return stand_in


class _Turn:
    """One effect, and its keeper. There is no journal to write to."""

    def __init__(self, stage: Stage, key: str, turn: Execute) -> None:
        self._stage = stage
        self._key = key
        self._turn = turn

    async def run(self, executor: Executor) -> Record:
        self._halted: asyncio.Future[Record] = asyncio.get_running_loop().create_future()
        running = asyncio.create_task(Effect(executor, self, Record(self._key, 0, "succeeded"), self._turn).run())
        try:
            done, _ = await asyncio.wait([running, self._halted], return_when=asyncio.FIRST_COMPLETED)
            return done.pop().result()
        finally:
            running.cancel()
            await asyncio.wait([running])

    async def begin(self, begun: Begun | None) -> None:
        pass

    def withdraw(self, asking: str) -> None:
        pass

    async def hold(self, waiting: Record) -> tuple[str, Execute]:
        """A real step's question in the middle of its work: it is answered at once, or the step goes no further."""
        assert waiting.asked
        key = f"{self._key}:held#{len(self._stage.outputs.records)}"
        try:
            if answer := self._stage.answer(key, self._turn.position, waiting.asked):
                self._stage.outputs.records[key] = answer
                return self._key, replace(self._turn, answers=((self._key, key),))
            self._halted.set_result(waiting)
        except Invalid as bad_answer:
            self._halted.set_exception(bad_answer)
        return await asyncio.Future()


def _offline(environment: Environment, secret_names: set[str]) -> Environment:
    """For mocked steps: every secret is set, to a dummy, nothing is denied, and there is no server to start."""
    dummies = {name: f"dummy-secret-{name}" for name in secret_names}
    offline = Environment(environment.places, dummies, environment.process_id)
    offline.config = replace(environment.config, servers={}, deny=[])
    return offline


def _set(turn: Execute, **settings: Json) -> None:
    turn.settings = turn.settings.model_copy(update=settings)


def shown_keys(keys: Json) -> Json:
    """An expression that the step evaluates itself stays as it was written."""
    if isinstance(keys, dict):
        return {name: shown_keys(value) for name, value in keys.items()}
    if isinstance(keys, list):
        return list(map(shown_keys, keys))
    return keys.written if isinstance(keys, Template) else keys
