"""Budgets are tested before each turn and call. A spent one asks a person once, however many steps it holds up."""

from flowtool.engine.operations import Consult
from flowtool.engine.run import Halt, Run
from flowtool.engine.scheduler import Region
from flowtool.engine.scope import CANCELLED, Position, Purse
from flowtool.step import Budget

_BEFORE_A_TURN = ("tokens", "cost", "turns")
_BEFORE_A_CALL = ("tool_calls",)


async def afford(run: Run, position: Position, region: Region, *, for_a_call: bool = False) -> Budget:
    """Gives what is left, once every budget over the step has something."""
    purses, names = position.scope.purses, _BEFORE_A_CALL if for_a_call else _BEFORE_A_TURN
    while purse := next((each for each in purses if any(each.left(name) == 0 for name in names)), None):
        if region.cancelled:
            raise Halt(CANCELLED)
        if purse.is_asking:
            await run.scheduler.follow(purse.followers, region)
        else:
            await _ask_for_more(run, purse, position, region)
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
    asking = Position(position.node, f"{purse.path}/budget".lstrip("/"), position.scope)
    purse.is_asking = True
    try:
        answer = await run.consult(Consult(asking, "budget", message, schema, None), region)
        purse.limits = Budget.model_validate(limits | answer.control)
    finally:
        purse.is_asking = False
        run.scheduler.release(purse.followers)
