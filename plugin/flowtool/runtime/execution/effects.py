"""Carries out a step that acts on the world, or waits for it."""

import asyncio
from collections.abc import Awaitable
from functools import cached_property, partial
from typing import Protocol, TypeVar

from flowtool.engine.operations import Execute
from flowtool.engine.scope import Position, Ruling
from flowtool.errors import FlowError
from flowtool.language.model import Action, Call, Node
from flowtool.language.syntax import DEFAULT_TIMEOUT
from flowtool.language.syntax import Environment as EnvKeys
from flowtool.language.template import Template
from flowtool.language.text.validation import fill_keys
from flowtool.runtime.effort import work
from flowtool.runtime.execution.context import StepContext
from flowtool.runtime.execution.executor import Executor
from flowtool.runtime.execution.inspection import holds
from flowtool.runtime.execution.interruption import DROPPED_AT_QUESTION, INTERRUPTED, STOPPED, interruption
from flowtool.runtime.execution.suspension import Suspended
from flowtool.runtime.execution.view import View
from flowtool.runtime.outputs.writer import put_value
from flowtool.runtime.powers.permit import Permit
from flowtool.runtime.records import Asked, Begun, Output, Record
from flowtool.runtime.secrecy.discretion import discreetly, without_pieces
from flowtool.step import Step, StepError, ToolServers, TurnTaking
from flowtool.values import Json

T = TypeVar("T")


_ABANDON_SECONDS = 20


class Keeper(Protocol):
    """What a step needs of the host that keeps its run."""

    async def begin(self, begun: Begun | None) -> None:
        """Store all that led to this step and, for one that is not safe to repeat, sync that it begins."""

    async def hold(self, waiting: Record) -> tuple[str, Execute]:
        """End this turn with a question while the step stays alive, and give the turn with the answer."""

    def withdraw(self, asking: str) -> None:
        """End the wait of a held turn with no answer."""


class Effect:
    def __init__(self, executor: Executor, keeper: Keeper, record: Record, turn: Execute) -> None:
        """The record says `acted` if another process began this turn and never recorded its end."""
        self._executor = executor
        self._keeper = keeper
        self._turn = turn
        self._context = StepContext(executor.environment, executor.facts, record, turn)
        self._context.hold = self._hold
        self._holding: list[asyncio.Task[Record]] = []
        self._asking = asyncio.Lock()
        self._timeout: asyncio.Timeout | None = None
        self.record = record

    async def run(self) -> Record:
        record, context = self.record, self._context
        try:
            if await self._act():
                await work(lambda quick: self._executor.conclude(record, self._turn, context.output, quick))
        except Exception as error:
            if record.status != "failed":
                await self._withhold_pieces(error)
                self._executor.failed(record, self._turn.position, error)
        finally:
            context.close()
            del context.hold  # a cycle, and freeing thousands of those at once stalls the event loop
            for holding in self._holding:
                holding.cancel()
            if record.output is None:
                context.output.discard()
        if context.answered:
            record.answered_by = context.answered[1].answered_by
            record.personal = context.answered[0].person
        return self.record

    async def _act(self) -> bool:
        """Whether there is an output to conclude."""
        turn, record, executor = self._turn, self.record, self._executor
        if record.acted:
            return self._ask_what_next()
        if turn.answers and not turn.abandons:
            asking, answer = (executor.outputs.records[key] for key in turn.answers[-1])
            assert asking.asked
            record.fingerprint = asking.fingerprint
            if asking.asked.held and asking.acted:  # the process that held the step is gone
                return self._ask_what_next(DROPPED_AT_QUESTION)
            if asking.asked.kind == INTERRUPTED and self._follow(answer):
                return False
        if (fingerprint := await work(self._identify)) is None:
            record.status = "skipped"
            return False
        # Before anything that can fail, such as a missing secret, for that must not cost it its record.
        earlier = executor.memo.peek(record.key, fingerprint) if turn.previous is None else None
        if earlier and earlier.acted and self._goes_by(earlier, fingerprint):
            return False
        keys, step = await work(self._fill)
        permit = self._context.permit = permit_at(turn.position, executor)
        permit.require_for(turn.node, turn.action, turn.position.scope.frame.workflow, keys, self._context.env)
        if turn.abandons:
            if isinstance(step, TurnTaking):
                await self._in_time(step.abandon(self._context), _ABANDON_SECONDS)
            return False
        if earlier and not earlier.acted and self._goes_by(earlier, fingerprint):
            return False
        if turn.only_if_kept:
            record.status = "skipped"
            return False
        idempotent = turn.settings.idempotent
        if idempotent is None:
            deciding = step.is_idempotent(keys, permit.tools)
            idempotent = await (self._in_time(deciding) if turn.action.decides_idempotence else deciding)
        if not step.waits:
            is_safe = idempotent or (isinstance(step, TurnTaking) and step.is_turn_safe(self._context.notes))
            await self._keeper.begin(None if is_safe else Begun(record.key, fingerprint))
            record.acted, record.undoes_since = not idempotent, turn.position.scope.undoes_since
        record.fingerprint = fingerprint
        return await self._run(step)

    def _goes_by(self, earlier: Record, fingerprint: str) -> bool:
        """Whether a record from before settles this turn: it is kept, or a person is asked about it."""
        turn, memo = self._turn, self._executor.memo
        only_looks = not earlier.acted and not turn.action.calls_model
        if earlier.status == "failed" or (only_looks and memo.is_outdated(turn.node)):
            return False
        if self._executor.outputs.is_intact(earlier) and (kept := memo.take(self.record.key, fingerprint)):
            self.record = kept
            return True
        if earlier.acted and not turn.settings.idempotent:
            self.record.fingerprint = fingerprint
            self._ask_what_next()
            return True
        return False

    @cached_property
    def _env(self) -> Template | None:
        action, frame = self._turn.action, self._turn.position.scope.frame
        is_withheld = action.is_delegated and frame.is_composed  # its secrets were not granted for this
        has_one = action.kind.uses_env and not is_withheld and frame.workflow.env.written["env"]
        return frame.workflow.env if has_one else None

    @property
    def _templates(self) -> list[Template]:
        return [self._turn.action.keys, *([self._env] if self._env else [])]

    def _identify(self, quick: bool) -> str | None:
        """The step's fingerprint; None if it is skipped."""
        turn = self._turn
        view = View(self._executor.facts, turn.position.scope, quick)
        if turn.when and not discreetly(view, partial(holds, turn.when)):
            return None
        return self._executor.fingerprints.of(turn.node.digest, self._templates, view)

    def _fill(self, quick: bool) -> tuple[Json, Step]:
        action = self._turn.action
        view = View(self._executor.facts, self._turn.position.scope, quick)
        is_shown = action.kind.waits or action.calls_model  # its keys are for a person or a model to read
        return discreetly(view.for_showing() if is_shown else view, self._make)

    def _make(self, view: View) -> tuple[Json, Step]:
        if self._env:
            self._context.env = fill_keys(EnvKeys, view.fill(self._env.render)).env
        keys = view.fill(self._turn.action.keys.render)
        return keys, self._executor.step(self._turn, keys)

    async def _run(self, step: Step) -> bool:
        record = self.record
        try:
            # The engine times a step that waits, and all the turns of one that takes turns.
            doing = step.run(self._context)
            await (doing if step.waits or self._turn.action.takes_turns else self._in_time(doing))
            if self._turn.node.verify:
                self._context.keep_notes()
        except Suspended as suspended:
            return self._suspend(suspended)
        except Exception as error:
            await self._withhold_pieces(error)
            record.status, record.error = "failed", self._executor.failure(self._turn.position, error)
            record.error.may_have_acted = record.error.code == "timeout" and record.acted
            record.control = error.retry_after if isinstance(error, StepError) else None
        return True

    async def _withhold_pieces(self, error: Exception) -> None:
        """A step's error quotes its keys, where an expression may have put a part of a secret."""
        facts, turn = self._executor.facts, self._turn
        if isinstance(error, FlowError) and facts.outputs.artifacts.has_secrets:
            view = View(facts, turn.position.scope, quick=False)
            error.message = await asyncio.to_thread(without_pieces, error.message, self._templates, view)

    def _suspend(self, suspended: Suspended) -> bool:
        record = self.record
        self._context.keep_notes()
        if suspended.calls is not None:
            record.output = Output(
                put_value(self._executor.outputs, record.key, [keys for _, keys in suspended.calls], False)
            )
            record.status = "delegating"
            record.control = {"calls": [list(callee) for callee, _ in suspended.calls], "pause": suspended.pause}
            return False
        record.status = "waiting" if suspended.asked else "sleeping"
        record.acted &= self._turn.action.takes_turns
        record.asked = suspended.asked
        record.control = self._question_expires if suspended.asked else suspended.until
        return suspended.asked is None

    @property
    def _question_expires(self) -> bool:
        """Whether the step's `timeout` is each question's too. That of an agent, or of its call, is for work alone."""
        return not (self._turn.action.takes_turns or self._turn.action.is_delegated)

    async def _in_time(self, doing: Awaitable[T], seconds: float | None = None) -> T:
        seconds = seconds or self._turn.settings.timeout or DEFAULT_TIMEOUT
        try:
            async with asyncio.timeout(seconds) as timeout:
                self._timeout = timeout
                return await doing
        except TimeoutError:
            if not timeout.expired():
                raise
            raise FlowError("timeout", f"not done within its timeout of {seconds:g} s") from None

    def _ask_what_next(self, cause: str = STOPPED) -> bool:
        record, position = self.record, self._turn.position
        self._context.keep_notes()
        record.status, record.acted, record.undoes_since = "waiting", True, position.scope.undoes_since
        record.asked = interruption(position, cause)
        return False

    def _follow(self, answer: Record) -> bool:
        """Do as the person decided about an interruption. False if the step is to run again."""
        record, outputs, turn = self.record, self._executor.outputs, self._turn
        decision = outputs.value(answer.key, masked=False, quick=False)
        record.answered_by = answer.answered_by
        if decision["action"] == "retry":
            return False
        record.acted, record.undoes_since = True, turn.position.scope.undoes_since
        if decision["action"] == "fail":
            comment = f": {decision['comment']}" if decision.get("comment") else ""
            raise FlowError("abandoned", f"it was interrupted, and a person gave it up{comment}")
        # It stands untested, as a failed test could have the step run again.
        if turn.node.verify:
            record.ruling = Ruling("unsure", "a person accepted it after an interruption, so it was not tested")
        is_structured = bool(turn.settings.parse or turn.node.output_schema)
        output = decision.get("output", None if is_structured else "")
        is_text = isinstance(output, str) and not turn.node.output_schema
        if is_text:
            self._context.output.write(output.encode())
        else:
            self._context.output.set_data(output)
        record.output = self._context.output.close(record.key, turn.settings.parse if is_text else None, quick=False)
        return True

    async def _hold(self, asked: Asked) -> Record:
        """If the step stops asking but goes on, the wait is withdrawn, and its next turn must still be taken up."""
        self._holding.append(holding := asyncio.create_task(self._wait_in_memory(asked)))
        try:
            return await asyncio.shield(holding)
        except asyncio.CancelledError:
            self._keeper.withdraw(self.record.key)
            raise

    async def _wait_in_memory(self, asked: Asked) -> Record:
        """The step's timeout stands still meanwhile."""
        async with self._asking:
            loop, record = asyncio.get_running_loop(), self.record
            timeout = None if self._turn.action.takes_turns else self._timeout
            if timeout:
                left = (timeout.when() or loop.time()) - loop.time()
                timeout.reschedule(None)
            waiting = Record(record.key, 0, "waiting", asked=asked, fingerprint=record.fingerprint, acted=record.acted)
            waiting.control = self._question_expires
            record.key, turn = await self._keeper.hold(waiting)
            if timeout:
                timeout.reschedule(loop.time() + left)
            return self._executor.outputs.records[turn.answers[-1][1]]


def permit_at(position: Position, executor: Executor) -> Permit:
    granted = executor.facts.granted() if position.scope.frame.is_composed else None
    return Permit(executor.environment, granted)


async def is_idempotent(node: Node, tools: ToolServers) -> bool:
    """As far as can be told before the step's expressions are filled in."""
    declared = node.written.get("idempotent")
    if declared is not None:
        return declared is True
    if isinstance(node.body, Action):
        try:
            async with asyncio.timeout(60):
                return await node.body.kind.is_idempotent(node.written, tools)
        except (FlowError, TimeoutError):  # the step itself will say what is wrong
            return False
    blocks = node.body_blocks()
    if isinstance(node.body, Call):
        blocks = [block for block in (node.body.workflow.body.steps, node.body.workflow.body.cleanup) if block]
    for inner in (each for block in blocks for each in block.nodes):
        for each in (inner, *(inner.handler.nodes if inner.handler else ())):
            if not await is_idempotent(each, tools):
                return False
    return True
