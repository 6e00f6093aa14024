"""One attempt at a step: a plug-in's action, or a control-flow type."""

from collections.abc import Awaitable, Callable
from functools import partial

from flowtool.engine import steps
from flowtool.engine.host import Completion
from flowtool.engine.operations import (
    Choose,
    Collect,
    CollectRounds,
    Evaluate,
    Execute,
    Inspect,
    Mask,
    Raise,
    TestIdempotent,
    Wait,
)
from flowtool.engine.pacing import Deadline, Slots
from flowtool.engine.run import Call, Halt, Run, outcome_of
from flowtool.engine.scheduler import FIRM, Region
from flowtool.engine.scope import CANCELLED, SKIPPED, Frame, Outcome, Position, Ref, Scope
from flowtool.language import model
from flowtool.language.model import Action, Node
from flowtool.language.syntax import Settings
from flowtool.language.template import Template


async def attempt(
    run: Run,
    node: Node,
    settings: Settings,
    when: Template | None,
    position: Position,
    region: Region,
) -> tuple[Outcome, float | None]:
    """The outcome and, where the other side has said, how long to wait before another attempt."""
    action = node.body if isinstance(node.body, Action) else run.stand_ins and run.stand_ins(position)
    if action:
        completion = await _execute(run, Execute(position, node, action, settings, when, ()), region)
        if completion.status == "sleeping":
            sleep = partial(_sleep, run, completion, position)
            return await _limited(run, settings.timeout, position, region, sleep), None
        return _inspected(run, completion), completion.control
    outcome = await _limited(run, settings.timeout, position, region, partial(_control, run, node, position))
    if outcome.error and outcome.error.code == "timeout" and outcome.error.step == position.path:
        idempotent = await run.do("idempotent", TestIdempotent(position, node), region)
        outcome.error.may_have_acted = not idempotent.control
    if outcome.status == "succeeded" and (settings.parse or node.output_schema or node.retry_until or node.check):
        inspect = Inspect(position, outcome.output, settings.parse, node.output_schema)
        outcome = await _inspect(run, inspect, region)
    return outcome, None


async def _execute(run: Run, turn: Execute, region: Region) -> Completion:
    """Take turns until the step has no more questions."""
    scheduler, position, kind = run.scheduler, turn.position, turn.action.kind
    if kind.pure:
        return await scheduler.perform(position.path, turn, region)
    gates = () if kind.waits else run.calls[position.scope.frame].gates
    timeout = turn.settings.timeout if kind.waits else None
    while True:
        scheduler.count(region, busy=1)
        for gate in gates:
            await gate.take()
        scheduler.count(region, busy=-1)
        completion = await scheduler.perform(position.path, turn, region)
        for gate in gates:
            gate.give_back()
        if completion.status != "waiting":
            return completion
        wait = Wait(position, completion.key, timeout and scheduler.now + timeout)
        answered = await scheduler.perform(f"{position.path}:wait", wait, region)
        if answered.status == "cancelled":
            return answered
        answers = (*turn.answers, (completion.key, answered.key))
        turn = Execute(position, turn.node, turn.action, turn.settings, None, answers)


async def _sleep(run: Run, completion: Completion, position: Position, region: Region) -> Outcome:
    await run.sleep("sleep", completion.control, position, region)
    return Outcome("succeeded", completion.key)


async def _inspect(run: Run, inspect: Inspect, region: Region) -> Outcome:
    return _inspected(run, await run.scheduler.perform(f"{inspect.position.path}:inspect", inspect, region))


def _inspected(run: Run, completion: Completion) -> Outcome:
    """A success that carries an error failed a check that only warns."""
    if completion.status == "succeeded" and completion.error:
        run.warnings.append(completion.error)
        return Outcome("succeeded", completion.key)
    return outcome_of(completion)


async def _limited(
    run: Run,
    seconds: float | None,
    position: Position,
    outer: Region,
    work: Callable[[Region], Awaitable[Outcome]],
) -> Outcome:
    async def to_outcome(region: Region) -> Outcome:
        try:
            return await work(region)
        except Halt as halt:
            return halt.outcome

    if seconds is None:
        return await to_outcome(outer)
    return await Deadline(run.scheduler, position, seconds).limit(outer, to_outcome)


async def _control(run: Run, node: Node, position: Position, region: Region) -> Outcome:
    match node.body:
        case model.Group() as group:
            return await _group(run, group, position, region)
        case model.Loop() as loop:
            return await _loop(run, loop, position, region)
        case model.Branch() as branch:
            return await _branch(run, branch, position, region)
        case model.Call(child, inputs):
            bound = await run.do("inputs", Evaluate(position, inputs, as_inputs=child.inputs), region)
            frame = Frame(child, bound.key, position.scope.frame)
            scope = Scope(frame, position.path + "/", {}, {}, None, position.scope.undoes_since)
            outcome = await run_workflow(run, scope, region)
            if position.scope.frame.is_composed and outcome.status == "succeeded":  # its secrets stay its own
                return Outcome("succeeded", (await run.do("masked", Mask(position, outcome.output), region)).key)
            return outcome
        case model.Stop() as stop:
            return await _stop(run, stop, position, region)
    raise AssertionError(node.body)


async def run_workflow(run: Run, scope: Scope, outer: Region) -> Outcome:
    frame, workflow = scope.frame, scope.frame.workflow
    position = Position(None, scope.prefix, scope)
    whole = await run.settle("settings", workflow.whole, position, outer)
    gates = (
        Slots(run.scheduler, whole.concurrency),
        *(run.calls[frame.caller].gates if frame.caller else ()),
    )
    with Region(outer) as region:
        call = run.calls[frame] = Call(region, gates)
        outcome = await _limited(run, whole.timeout, position, region, partial(_group, run, workflow.body, position))
    del run.calls[frame]
    if call.stopped and outcome.status != "failed" and not outer.cancelled:
        outcome = call.stopped
    if outcome.status == "succeeded" and workflow.output_schema and not run.stopped_after:
        return await _inspect(run, Inspect(position, outcome.output, None, workflow.output_schema), outer)
    return outcome


async def _group(run: Run, group: model.Group, position: Position, region: Region) -> Outcome:
    began = run.scheduler.now
    outcome = await steps.run_block(run, group.steps, position.scope, region)
    if group.cleanup:
        error = outcome.error or region.reason
        with Region(region, shield=FIRM) as shielded:
            cleaned = await steps.run_block(run, group.cleanup, position.scope.with_error(error, began), shielded)
        if cleaned.error and outcome.error:
            run.warnings.append(cleaned.error)
        elif cleaned.status != "succeeded" and not outcome.error:
            return cleaned
    return await _result(run, group.result, outcome, position, region)


async def _result(run: Run, result: Template | None, outcome: Outcome, position: Position, region: Region) -> Outcome:
    if result is None or outcome.status != "succeeded":
        return outcome
    leaves_run = position.node is None and position.scope.frame.caller is None
    return Outcome("succeeded", (await run.do("result", Evaluate(position, result, leaves_run), region)).key)


async def _loop(run: Run, loop: model.Loop, position: Position, region: Region) -> Outcome:
    limit = (await run.settle("rounds", loop.rounds, position, region)).max_iterations
    outputs: list[str | None] = []
    for index in range(limit):
        path = f"{position.path}[{index}]"
        previous = Ref(outputs[-1]) if outputs and outputs[-1] else None
        here = Position(position.node, path, position.scope.inner(path, {"index": index, "previous": previous}))
        outcome = await steps.run_block(run, loop.steps, here.scope, region)
        outcome = await _result(run, loop.result, outcome, here, region)
        if outcome.status != "succeeded":
            return outcome
        outputs.append(outcome.output)
        if await run.holds("until", loop.until, here, region):
            return Outcome("succeeded", (await run.do("list", CollectRounds(position, outputs), region)).key)
    message = f"`until` did not hold in {limit} rounds (max_iterations)"
    collected = await run.do("list", CollectRounds(position, outputs), region)
    return Outcome("failed", collected.key, position.failure("too_many_rounds", message))


async def _branch(run: Run, branch: model.Branch, position: Position, region: Region) -> Outcome:
    choice = (await run.do("cases", Choose(position, branch.conditions, branch.all), region)).control
    blocks = [branch.cases[number] for number in choice] or ([branch.otherwise] if branch.otherwise else [])
    outcomes: list[Outcome] = []
    for block in blocks:
        outcomes.append(await steps.run_block(run, block, position.scope, region))
        if outcomes[-1].status != "succeeded":
            return outcomes[-1]
    if outcomes and branch.all and await run.holds("all", branch.all, position, region):
        collect = Collect(position, [each.output for each in outcomes])
        return Outcome("succeeded", (await run.do("list", collect, region)).key)
    return outcomes[0] if outcomes else SKIPPED


async def _stop(run: Run, stop: model.Stop, position: Position, region: Region) -> Outcome:
    frame = position.scope.frame
    operation = Raise(position, stop.error) if stop.error else Evaluate(position, stop.result, not frame.caller)
    outcome = outcome_of(await run.scheduler.perform(f"{position.path}:result", operation, region))
    if outcome is CANCELLED or (outcome.error and outcome.error.code != "stopped"):
        return outcome
    run.stop(frame, outcome)
    # A `finally` is shielded from the workflow's cancel, so one that holds this step is told too.
    while region.outer and region.shield < FIRM and region is not run.calls[frame].region:
        region = region.outer
    run.scheduler.cancel(region, FIRM, outcome.error)
    return Outcome("succeeded", None if outcome.error else outcome.output)
