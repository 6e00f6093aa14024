"""A run as a worker knows it: replayed from the journal, with its pending operations sorted by who does them."""

import asyncio

from flowtool.engine.host import Event
from flowtool.engine.operations import Evaluate, Execute, Operation, Sleep, Wait
from flowtool.engine.scope import Position
from flowtool.language.model import Workflow
from flowtool.runtime.environment import Environment
from flowtool.runtime.execution.executor import Executor
from flowtool.runtime.execution.memo import Memo
from flowtool.runtime.execution.replay import Replay
from flowtool.runtime.local.idling import Idling
from flowtool.runtime.records import Record
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.temporal.artifacts import SharedArtifacts
from flowtool.runtime.temporal.formats import turn_name
from flowtool.runtime.temporal.mirror import Mirror
from flowtool.runtime.temporal.scratch import Scratch


class Journal(Replay):
    store: Mirror
    artifacts: SharedArtifacts

    def __init__(self, run: RunRow, workflow: Workflow, store: Mirror, environment: Environment) -> None:
        self.epoch = 0
        """Counts the run's restarts, after which its keys come again."""
        self.lock = asyncio.Lock()
        self.is_spoiled = False
        """It has been advanced by a page that was never stored."""
        self.used_at = self.followed_at = 0.0
        super().__init__(run, workflow, store, environment)
        uses_scratch = b"run.dir" in workflow.definition or b"run[" in workflow.definition
        self.scratch = Scratch(store.bucket, run.id, self.artifacts.folder) if uses_scratch else None

    def _begin(self, started: float, memo: Memo, inputs: dict[str, Record]) -> None:
        self.epoch += 1
        self.idling = Idling(self.run.id, self.store.waits)
        self.steps: dict[str, str] = {}
        """The turns that are for activities, with their labels."""
        self.new_waits: dict[str, Wait] = {}
        self.held: dict[str, str] = {}
        """For each turn that asked while its step stayed in memory, the key of its wait."""
        self._child_labels: dict[str, str] = {}
        super()._begin(started, memo, inputs)
        self.executor = Executor(self.environment, self.facts, memo)

    def object_name(self, kind: str, key: str) -> str:
        return turn_name(self.run.id, self.epoch, kind, key)

    async def follow(self, through: int | None = None) -> None:
        await self.store.pull(self.run.id, through)
        async with self.lock:
            if not self.is_spoiled:
                await self.catch_up()

    def start(self, key: str, operation: Operation) -> None:
        self.pending[key] = operation
        if isinstance(operation, Execute) and not (operation.action.kind.pure or operation.action.kind.waits):
            self.steps[key] = self._label(operation.position)
        elif isinstance(operation, Sleep):
            self.idling.sleep(key, operation)
        elif isinstance(operation, Wait):
            asked = self.outputs.records[operation.asked].asked
            assert asked
            self.idling.wait(key, operation, asked)
            self.idling.changes.clear()  # the stored waits change by the journal's pages alone
            self.new_waits[key] = operation
            if asked.held:
                self.held[operation.asked] = key
        else:
            if isinstance(operation, Evaluate) and operation.as_inputs is not None:
                self._child_labels[key] = self._label(operation.position)
            self.to_start.append(key)

    def note(self, event: Event) -> None:
        super().note(event)
        if isinstance(event, Record):
            self.idling.take(event.key)
            for keys in (self.steps, self.new_waits, self.to_cancel):
                keys.pop(event.key, None)

    def _label(self, position: Position) -> str:
        """The step's own `runs_on`, else that of the nearest block or call around it."""
        assert position.node
        frame, at = position.scope.frame, position.node.at
        around = (label for place, label in reversed(frame.workflow.labels) if at[: len(place)] == place)
        return next(around, None) or self._child_labels.get(frame.inputs, "")
