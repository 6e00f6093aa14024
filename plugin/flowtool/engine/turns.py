"""A plug-in's step, turn by turn: between two turns lie its waits, pauses and the calls that it asked for."""

from dataclasses import replace

from flowtool.engine import bodies
from flowtool.engine.budgets import afford, left_at, spent_purse
from flowtool.engine.host import Completion
from flowtool.engine.operations import Execute, Wait
from flowtool.engine.pacing import Slots
from flowtool.engine.run import Halt, Receipt, Run
from flowtool.engine.scheduler import FIRM, Region
from flowtool.engine.scope import Outcome, Position, Ref, Variable
from flowtool.language.compiling.inner import GIVEN
from flowtool.language.model import Action, Node
from flowtool.language.syntax import DEFAULT_TIMEOUT
from flowtool.step import Callee, Usage


class Turns:
    def __init__(self, run: Run, first: Execute, receipt: Receipt) -> None:
        self._run = run
        self._turn = first
        self._receipt = receipt
        if first.feedback and first.node.callees:  # a rework goes on from the last try, and may query its calls
            inside = first.position.path + "/"
            first.results = tuple(
                (each.path, each.outcome)
                for each in run.ended
                if each.outcome and each.path.startswith(inside) and each.node in first.node.callees.values()
            )

    async def take(self, region: Region) -> Completion:
        """Until the step has ended."""
        run, position, action = self._run, self._turn.position, self._turn.action
        while True:
            completion = await (self._one_within_budget(region) if action.calls_model else self._one(region))
            if completion.status == "waiting":
                self._turn = replace(self._turn, when=None, previous=completion.key)
                timeout = self._turn.settings.timeout if action.kind.waits or completion.control else None
                wait = Wait(position, completion.key, timeout and run.scheduler.now + timeout)
                answered = await run.scheduler.perform(f"{position.path}:wait", wait, region)
                if answered.status == "cancelled":
                    return answered
                self._turn.answers += ((completion.key, answered.key),)
            elif completion.status == "delegating":
                self._turn = replace(self._turn, when=None, previous=completion.key, answers=(), feedback=None)
                await run.sleep("pause", run.scheduler.now + completion.control["pause"], position, region)
                for number, callee in enumerate(completion.control["calls"]):
                    self._turn.results += (await self._call(Callee(*callee), Ref(completion.key, number), region),)
                self._turn.new_results = len(completion.control["calls"])
            else:
                return completion

    async def abandon(self, outer: Region) -> None:
        if self._turn.previous is None:
            return
        with Region(outer, shield=FIRM) as region:
            last = replace(self._turn, abandons=True)
            completion = await self._run.scheduler.perform(f"{last.position.path}:abandon", last, region)
        if completion.error:
            self._run.warnings.append(completion.error)

    async def _one_within_budget(self, region: Region) -> Completion:
        """The turn is set aside while it runs, so that steps beside it can't take it too."""
        run, turn = self._run, self._turn
        if run.before and turn.previous is None:  # what is kept costs nothing, so no budget may hold it up
            kept = await run.scheduler.perform(turn.position.path, replace(turn, only_if_kept=True), region)
            if kept.status != "skipped":
                return kept
        while True:
            await afford(run, turn.position, region)
            gates = await self._take_gates(region)
            if not spent_purse(turn.position):  # others may have spent it while this one queued
                break
            for gate in gates:
                gate.give_back()
        turn.budget = left_at(turn.position)
        self._charge(Usage(turns=1))
        completion = await self._perform(gates, region)
        self._charge(Usage(turns=-1))
        return completion

    async def _one(self, region: Region) -> Completion:
        return await self._perform(await self._take_gates(region), region)

    async def _take_gates(self, region: Region) -> tuple[Slots, ...]:
        run, turn = self._run, self._turn
        gates = () if turn.action.kind.waits else run.calls[turn.position.scope.frame].gates
        run.scheduler.count(region, busy=1)
        for gate in gates:
            await gate.take()
        run.scheduler.count(region, busy=-1)
        return gates

    async def _perform(self, gates: tuple[Slots, ...], region: Region) -> Completion:
        self._receipt.has_begun = self._receipt.has_begun or not region.cancelled
        completion = await self._run.scheduler.perform(self._turn.position.path, self._turn, region)
        for gate in gates:
            gate.give_back()
        if completion.usage:
            self._receipt.latest = completion.key
            self._spend(completion.usage)
        return completion

    async def _call(self, callee: Callee, given: Ref, region: Region) -> tuple[str, Outcome]:
        position = self._turn.position
        await afford(self._run, position, region, for_a_call=True)
        self._spend(Usage(tool_calls=1))
        path = f"{position.path}/{callee.name}[{self._receipt.usage.tool_calls - 1}]"
        node = self._turn.node.callees[callee]
        receipt = await run_inner(self._run, node, path, given, position, region, self._turn.settings.timeout)
        assert receipt.outcome
        if receipt.outcome.status == "cancelled":
            raise Halt(receipt.outcome)
        return path, receipt.outcome

    def _spend(self, usage: Usage) -> None:
        self._receipt.usage += usage
        self._run.usage += usage
        self._charge(usage)

    def _charge(self, usage: Usage) -> None:
        for purse in self._turn.position.scope.purses:
            purse.spent += usage


async def run_inner(
    run: Run, node: Node, path: str, given: Variable, owner: Position, region: Region, timeout: float | None = None
) -> Receipt:
    """A judge or a call, as a step of its own. The default timeout must not cut short its owner's longer one."""
    settings = node.settings.fixed
    assert settings
    if timeout and timeout > DEFAULT_TIMEOUT and isinstance(node.body, Action) and not node.body.kind.waits:
        settings = settings.model_copy(update={"timeout": timeout})
    receipt = run.open_receipt(node, path)
    receipt.attempts = 1
    position = Position(node, path, owner.scope.inner(path, {GIVEN: given}))
    outcome: Outcome = (await bodies.attempt(run, receipt, settings, None, position, region))[0]
    run.close_receipt(receipt, outcome)
    return receipt
