"""A run rebuilt from its journal. It starts nothing: it only knows what is done and what is pending."""

import asyncio
from collections import deque

from flowtool.engine.host import Event, Status
from flowtool.engine.interpreter import CONSENT, INPUTS, Interpreter, Terms
from flowtool.engine.operations import Execute, Operation
from flowtool.errors import FlowError
from flowtool.language.model import Workflow
from flowtool.runtime.environment import Environment
from flowtool.runtime.execution.memo import Memo
from flowtool.runtime.execution.view import RunFacts
from flowtool.runtime.outputs.reader import Outputs
from flowtool.runtime.records import Begun, Entry, Record, Restart, RunOptions
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.storage.store import Store
from flowtool.step import Budget
from flowtool.values import Json, decode


class Replay:
    def __init__(self, run: RunRow, workflow: Workflow, store: Store, environment: Environment) -> None:
        self.run = run
        self.workflow = workflow
        self.store = store
        self.environment = environment
        self.artifacts = store.artifacts(run.id, environment.secrets)
        self.artifacts.hide_named(workflow.secret_names, environment.secrets)
        self._options = decode(run.options, type=RunOptions) if run.options else RunOptions()
        self.number = 0
        """Of the last commit that it knows."""
        self.journal_bytes = 0
        self.history: list[Record] = []
        """Every record, those from before a restart too."""
        self._catching_up = asyncio.Lock()
        self.interpreter: Interpreter
        self._begin(run.started, Memo(), {})

    def _begin(self, started: float, memo: Memo, inputs: dict[str, Record]) -> None:
        self.memo = memo
        self.outputs = Outputs(self.artifacts, self.environment.config.limits)
        self.outputs.records.update(inputs)
        self.facts = RunFacts(
            self.run.id,
            self.environment.places.project,
            self.outputs,
            self.environment.secrets,
            self.granted,
            self._recall,
        )
        self.pending: dict[str, Operation] = {}
        self.begun: dict[str, Begun] = {}
        self.to_start: deque[str] = deque()
        self.to_cancel: dict[str, None] = {}
        budget = Budget.model_validate(self._options.budget) if self._options.budget else None
        spent = self.interpreter.run.spent() if inputs else None
        terms = Terms(self.run.mandate is not None, self.run.is_composed, budget, spent, self._options.warnings)
        self.interpreter = Interpreter(self, self.workflow, self.run.id, started, self.run.stop_after, terms)

    def granted(self) -> list[str]:
        turns = (self.outputs.records.get(key) for key in (CONSENT, f"{CONSENT}#2"))
        consented = [power for turn in turns if turn and turn.status == "succeeded" for power in turn.control["powers"]]
        return [*consented, *self.store.grants.for_definition(self.run.definition)]

    def _recall(self, workflow: str, key: str, is_root: bool) -> tuple[Json, Json]:
        options = self._options if is_root else RunOptions()
        key = key if options.state_key is None else options.state_key
        stored = self.store.state.recall(workflow, key)
        return (options.initial_state or {}) | stored, {"workflow": workflow, "key": key, "stored": list(stored)}

    def start(self, key: str, operation: Operation) -> None:
        self.pending[key] = operation
        self.to_start.append(key)

    def cancel(self, key: str) -> None:
        self.to_cancel[key] = None

    def blank(self, key: str, status: Status, begun: Begun | None) -> Record:
        """The record of a turn, before anything is known of it but whether it had begun."""
        if begun is None:
            return Record(key, 0, status)
        undoes_since = self.pending[key].position.scope.undoes_since
        return Record(key, 0, status, acted=True, fingerprint=begun.fingerprint, undoes_since=undoes_since)

    async def catch_up(self) -> None:
        """Apply what has been committed since the last call."""
        async with self._catching_up:
            for number, entries, size in self.store.runs.read(self.run.id, self.number):
                for entry in entries:
                    self.apply(entry)
                self.number, self.journal_bytes = number, self.journal_bytes + size
                await self.environment.time_slice.keep_to()
            self.artifacts.recall_secrets()

    def apply(self, entry: Entry) -> None:
        if isinstance(entry, Begun):
            self.begun[entry.key] = entry
        elif isinstance(entry, Restart):
            self.history += entry.records
            memo = Memo(self.history, reuse=entry.reuse)
            self._begin(entry.at, memo, {INPUTS: self.outputs.records[INPUTS]})
        elif isinstance(entry, Record) and entry.key == INPUTS:
            self.outputs.records[INPUTS] = entry
        else:
            self.note(entry)
            self.interpreter.handle(entry)

    def note(self, event: Event) -> None:
        """The host's own bookkeeping for an event that the interpreter is about to see."""
        if not isinstance(event, Record):
            return
        operation = self.pending.pop(event.key, None)
        if operation is None:
            raise FlowError("damaged_journal", f"the journal of run {self.run.id} has a stray `{event.key}`")
        self.outputs.records[event.key] = event
        if event.fingerprint:
            self.history.append(event)
            self.begun.pop(event.key, None)
            acts = isinstance(operation, Execute) and not (operation.action.kind.pure or operation.action.kind.waits)
            self.memo.note(event, operation.position.node if acts else None)
