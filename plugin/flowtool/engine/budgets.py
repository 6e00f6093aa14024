"""Budgets are tested before each turn and call. A spent one asks a person once, however many steps it holds up."""

from itertools import count

from flowtool.engine.operations import Consult
from flowtool.engine.run import Halt, Run
from flowtool.engine.scheduler import Region
from flowtool.engine.scope import CANCELLED, Position, Purse
from flowtool.step import Budget

_BEFORE_A_TURN = ("tokens", "cost", "turns")
_BEFORE_A_CALL = ("tool_calls",)


def with_default(run: Run, position: Position, default: Budget) -> Position:
    """Under those of a step type's own limits that no budget over the step sets."""
    scope = position.scope
    limits = {
        name: limit
        for name, limit in default.model_dump(exclude_none=True).items()
        if all(each.left(name) is None for each in scope.purses)
    }
    budget = Budget.model_validate(limits) if limits else None
    return Position(position.node, position.path, run.with_budget(scope, position.path, budget))


def spent_purse(position: Position, *, for_a_call: bool = False) -> Purse | None:
    names = _BEFORE_A_CALL if for_a_call else _BEFORE_A_TURN
    return next((each for each in position.scope.purses if any(each.left(name) == 0 for name in names)), None)


async def afford(run: Run, position: Position, region: Region, *, for_a_call: bool = False) -> None:
    """Until every budget over the step has something left."""
    while purse := spent_purse(position, for_a_call=for_a_call):
        if region.cancelled:
            raise Halt(CANCELLED)
        if purse.is_asking:
            await run.scheduler.follow(purse.followers, region)
        else:
            await _ask_for_more(run, purse, position, region)


def left_at(position: Position) -> Budget:
    purses = position.scope.purses
    lefts = {name: [left for each in purses if (left := each.left(name)) is not None] for name in Budget.model_fields}
    return Budget.model_validate({name: min(left, default=None) for name, left in lefts.items()})


async def _ask_for_more(run: Run, purse: Purse, position: Position, region: Region) -> None:
    limits = purse.limits.model_dump(exclude_none=True)
    used = {name: getattr(purse.spent, name) for name in limits}
    account = ", ".join(
        f"{name} {'unknown' if used[name] is None else round(used[name], 4)} of {limits[name]}" for name in limits
    )
    message = (
        f"The budget of {f'`{purse.path}`' if purse.path else 'the run'} is spent: {account}."
        f" `{position.path}` needs more. Give new totals, or cancel the run."
    )
    fields = {
        name: {"type": "number" if name == "cost" else "integer", "minimum": 0, "description": f"Now {limit}"}
        for name, limit in limits.items()
    }
    spent = [name for name in limits if purse.left(name) == 0]
    schema = {"type": "object", "properties": fields, "required": spent, "additionalProperties": False}
    asking = Position(position.node, _wait_id(run, purse, position), position.scope)
    run.budget_waits.add(asking.path)
    purse.is_asking = True
    try:
        answer = await run.consult(Consult(asking, "budget", message, schema, None), region)
        purse.raise_to(answer.control)
    finally:
        purse.is_asking = False
        run.budget_waits.remove(asking.path)
        run.scheduler.release(purse.followers)


def _wait_id(run: Run, purse: Purse, position: Position) -> str:
    """`budget`, or else `budget-2`…, which no step's id can be. A step's wait goes by its id or its `name`."""
    frame, usual = position.scope.frame, f"{purse.path}/budget".lstrip("/")
    while frame.caller:
        frame = frame.caller
    nodes = [node for workflow in frame.workflow.family for node in workflow.nodes.values()]
    taken = [*run.budget_waits, *(node.written.get("name") for node in nodes)]
    taken += [usual for node in nodes if node.id == "budget"]
    ids = (usual if number == 1 else f"{usual}-{number}" for number in count(1))
    return next(each for each in ids if each not in taken)
