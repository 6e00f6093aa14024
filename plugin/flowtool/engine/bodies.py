"""One attempt at a step: a plug-in's action, or a control-flow type."""

from collections.abc import Awaitable, Callable
from functools import partial

from flowtool.engine import budgets, judging, steps, turns
from flowtool.engine.host import Completion
from flowtool.engine.operations import (
    Collect,
    CollectRounds,
    Evaluate,
    Execute,
    Inspect,
    Mask,
    Raise,
    Recall,
    TestIdempotent,
)
from flowtool.engine.pacing import Deadline, Slots
from flowtool.engine.run import Call, Halt, Receipt, Run, outcome_of
from flowtool.engine.scheduler import FIRM, Region
from flowtool.engine.scope import CANCELLED, SKIPPED, Frame, Outcome, Position, Ref, Scope
from flowtool.language import model
from flowtool.language.model import Action, Node
from flowtool.language.syntax import DEFAULT_TIMEOUT, Settings
from flowtool.language.template import Template


async def attempt(
    run: Run,
    receipt: Receipt,
    settings: Settings,
    when: Template | None,
    position: Position,
    region: Region,
    feedback: tuple[str, str] | None = None,
) -> tuple[Outcome, float | None]:
    """The outcome and, where the other side has said, how long to wait before another attempt."""
    node = receipt.node
    action = node.body if isinstance(node.body, Action) else run.stand_ins and run.stand_ins(position)
    if action and action.kind.pure:
        outcome = outcome_of(
            await run.scheduler.perform(position.path, Execute(position, node, action, settings, when), region)
        )
        if action.remembers and outcome.status == "succeeded":
            frame = position.scope.frame
            if frame.state and outcome.output:
                frame.remembered.append((frame.state, outcome.output))
        return outcome, None
    if action:
        if default := getattr(action.kind, "default_budget", None):
            position = budgets.with_default(run, position, default)
        first = Execute(position, node, action, settings, when, feedback and feedback[0], feedback=feedback)
        return await _act(run, first, receipt, region)
    outcome = await _limited(run, settings.timeout, position, region, partial(_control, run, node, position))
    await _note_if_unsafe(run, node, outcome, position, region)
    if outcome.status == "succeeded" and (settings.parse or node.output_schema or node.retry_until or node.check):
        outcome = await _inspect(run, Inspect(position, outcome.output, settings.parse, node.output_schema), region)
    return outcome, None


async def _act(run: Run, first: Execute, receipt: Receipt, outer: Region) -> tuple[Outcome, float | None]:
    position, timeout = first.position, first.settings.timeout
    step, retry_after = turns.Turns(run, first, receipt), None

    async def take(region: Region) -> Outcome:
        nonlocal retry_after
        completion = await step.take(region)
        if completion.status == "sleeping":
            return await _limited(run, timeout, position, region, partial(_sleep, run, completion, position))
        retry_after = completion.control
        return outcome_of(completion)

    if not first.action.takes_turns:
        return await _limited(run, None, position, outer, take), retry_after
    outcome = await _limited(run, timeout or DEFAULT_TIMEOUT, position, outer, take)
    if outcome.status == "cancelled" or await _note_if_unsafe(run, first.node, outcome, position, outer):
        await step.abandon(outer)
    return outcome, retry_after


async def _note_if_unsafe(run: Run, node: Node, outcome: Outcome, position: Position, region: Region) -> bool:
    """Whether it ran out of time. If so, its error says whether it is safe to repeat."""
    if not outcome.error or (outcome.error.code, outcome.error.step) != ("timeout", position.path):
        return False
    tested = await run.scheduler.perform(f"{position.path}:idempotent", TestIdempotent(position, node), region)
    outcome.error.may_have_acted = not tested.control
    return True


async def _sleep(run: Run, completion: Completion, position: Position, region: Region) -> Outcome:
    await run.sleep("sleep", completion.control, position, region)
    return Outcome("succeeded", completion.key)


async def _inspect(run: Run, inspect: Inspect, region: Region) -> Outcome:
    return outcome_of(await run.scheduler.perform(f"{inspect.position.path}:inspect", inspect, region))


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
            scope = Scope(frame, position.path + "/", {}, {}, None, position.scope.undoes_since, position.scope.purses)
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
    position = await run.budgeted(workflow.budget, position, outer)
    if workflow.uses_state:
        frame.state = (await run.do("state", Recall(position), outer)).key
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
        outcome = await _inspect(run, Inspect(position, outcome.output, None, workflow.output_schema), outer)
    if frame.caller and outcome.status == "succeeded":
        frame.caller.remembered += frame.remembered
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
    if region.cancelled and outcome.status == "succeeded":
        return CANCELLED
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
    choice = await judging.chosen_cases(run, branch, position, region)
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
    run.stop(frame, outcome, region)
    return Outcome("succeeded", None if outcome.error else outcome.output)
