"""Goals: their limits, and the verdict on a run."""

from functools import partial
from typing import Annotated

from pydantic import Field

from flowtool.errors import FlowError
from flowtool.language.model import Workflow
from flowtool.language.text.issues import Invalid, choices
from flowtool.language.text.source import Source
from flowtool.language.text.validation import fill_keys
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.storage.schedules import Goal, Schedule
from flowtool.service.authoring.estimates import model_issues
from flowtool.service.expressions import compile_query
from flowtool.service.runs.endings import ending_of, problem_in
from flowtool.service.service import Service
from flowtool.step import Budget, Keys
from flowtool.values import Json, clip, encode

_Words = Annotated[str, Field(min_length=1, max_length=2000)]


class _GoalKeys(Keys):
    check: _Words | None = None
    judge: _Words | None = None
    max_runs: Annotated[int, Field(gt=0, strict=True)] = 3
    budget: Budget = Field(default_factory=Budget)
    state: dict[str, Json] = Field(default={})


def checked_goal(service: Service, workflow: Workflow, written: Json) -> Goal:
    try:
        keys = fill_keys(_GoalKeys, written)
        if (keys.check is None) == (keys.judge is None):
            raise FlowError("bad_goal", "give either `check`, an expression, or `judge`, plain words for a model")
        issues_of = partial(
            model_issues, environment=service.environment, to_run=False, is_costed=keys.budget.cost is not None
        )
        if keys.check:
            _check_names(keys.check, workflow)
        elif issues := issues_of(judging_workflow(service, keys.judge or "")):
            raise Invalid(issues)
        if issues := [each for each in issues_of(workflow) if each.code == "unknown_price"]:
            raise Invalid(issues)
    except FlowError as error:
        message = error.issues[0].message if isinstance(error, Invalid) else error.message
        raise FlowError("bad_goal", f"in `goal`: {message}") from None
    return Goal(keys.max_runs, keys.check, keys.judge, keys.budget.model_dump(exclude_none=True), keys.state)


def _check_names(check: str, workflow: Workflow) -> None:
    for name, *rest in compile_query(check).references:
        known = list(workflow.nodes if name == "steps" else workflow.inputs)
        if name != "result" and rest and rest[0].isidentifier() and rest[0] not in known:
            raise FlowError("unknown_name", f"there is no `{name}.{rest[0]}`. {choices(rest[0], known)}")


def judging_workflow(service: Service, words: str) -> Workflow:
    """A run of its own, so that a verdict is journalled, priced, and asked for by one process alone."""
    met = {"judge": words.replace("${{", "$${{"), "steps": [{"id": "met", "type": "value", "value": True}]}
    definition = {
        "inputs": {"result": {}},
        "steps": [{"id": "verdict", "type": "branch", "input": "${{ inputs.result }}", "cases": [met]}],
    }
    return service.library.build(Source("goal_judge", "", str(service.places.project), encode(definition).decode()))


async def check_verdict(service: Service, check: str, run_id: str) -> tuple[bool | None, str | None]:
    """Whether the goal is met, or None and why that can't be told."""
    try:
        value = await service.runs.reader.value(run_id, check)
    except FlowError as error:
        return None, f"the check failed: {error.message}"
    if isinstance(value, bool):
        return value, None
    return None, f"the check must be true or false, but is {clip(encode(value).decode(), 80)}"


async def judge_verdict(service: Service, judge: RunRow | None) -> tuple[bool | None, str | None]:
    if judge is None or judge.status != "succeeded":
        ending = ending_of(judge)
        return None, f"the judge failed: {problem_in(ending)}" if "error" in ending else "the judge was cancelled"
    said = await service.runs.reader.value(judge.id, "default(steps['verdict/judge'].data[0], {})")
    return {"pass": True, "fail": False}.get(said.get("verdict")), said.get("reason") or "the judge gave no reason"


def with_usage(spent: dict[str, float | None], run: RunRow | None) -> dict[str, float | None]:
    total, usage = dict(spent), ending_of(run).get("usage", {})
    for name in Budget.model_fields if usage else ():
        before, amount = total.get(name, 0), usage[name]
        total[name] = None if before is None or amount is None else round(before + amount, 9)
    return total


def budget_left(schedule: Schedule, goal: Goal) -> dict[str, float | None]:
    return {name: round(most - (schedule.spent.get(name) or 0), 9) for name, most in goal.budget.items()}


def budget_problem(schedule: Schedule) -> str | None:
    for name, most in schedule.plan.goal.budget.items() if schedule.plan.goal else ():
        if (spent := schedule.spent.get(name, 0)) is None:
            return f"a model's price is unknown, so the budget for {name} can't be kept: limit `tokens` instead"
        if spent and spent >= most:
            return f"its budget for {name} is spent: {spent:,} of {most:,}"
    return None


def is_out_of_runs(schedule: Schedule) -> bool:
    goal = schedule.plan.goal
    return goal is not None and schedule.runs - schedule.uncounted_runs >= goal.max_runs
