"""What users do with schedules. Whatever makes a workflow run later needs a person, or the power `schedule`."""

import asyncio
import re
import secrets
import time
from collections.abc import Callable

from msgspec import Struct, convert, to_builtins
from msgspec.structs import replace

from flowtool.errors import FlowError
from flowtool.language.model import Workflow
from flowtool.language.text.issues import choices
from flowtool.language.text.source import tool_name
from flowtool.runtime.records import Blob, Mandate
from flowtool.runtime.storage.schedules import Plan, Schedule
from flowtool.service.authoring.estimates import estimate
from flowtool.service.replies import Reply
from flowtool.service.runs.starting import Options
from flowtool.service.schedules import goals, showing
from flowtool.service.schedules.cadence import next_tick
from flowtool.service.schedules.plans import checked_plan
from flowtool.service.schedules.ticking import paused
from flowtool.service.service import Service
from flowtool.values import Json, clip, listing

_ACTIONS = ("set", "list", "get", "pause", "resume", "close")
_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
_ENDED = ("met", "closed")


class _Change(Struct):
    """A set or a resume, as it waits for consent."""

    id: str
    plan: Plan
    base: str | None
    """The edition that it changes."""
    edition: str


async def act(
    service: Service,
    action: str,
    *,
    by_person: bool,
    workflow: str | None = None,
    id: str | None = None,
    cron: str | list[str] | None = None,
    timezone: str | None = None,
    inputs: Json = None,
    goal: Json = None,
    offset: int = 0,
) -> Reply:
    """A schedule, a list of them, or else the run that waits for consent. `offset` pages a list or a history."""
    if action not in _ACTIONS:
        raise FlowError("bad_arguments", f"`{clip(action, 40)}` is not an action. {choices(action, _ACTIONS)}")
    settings = {"cron": cron, "timezone": timezone, "inputs": inputs, "goal": goal}
    given = {key: value for key, value in settings.items() if value is not None}
    if given and action != "set":
        raise FlowError("bad_arguments", f"only `set` takes {listing(f'`{key}`' for key in given)}")
    service.environment.refresh()
    await service.runs.runner.fetch_all()
    name = workflow and tool_name(workflow)
    if action == "set":
        return await _set(service, name, id, given, by_person)
    if action == "list":
        found = [each for each in service.runs.store.schedules.all() if name in (None, each.plan.workflow)]
        return showing.listed(service, [each for each in found if id in (None, each.id)], offset)
    schedule = _find(service, name, id)
    if action == "resume":
        return await _resume(service, schedule, by_person)
    if action != "get":
        schedule = _update(service, schedule.id, _pause if action == "pause" else _close)
    return showing.whole(service, schedule, offset)


def errand(service: Service, workflow: Workflow, arguments: Json) -> Json:
    """Carries out a change that has been consented to. Safe to repeat, as it is after a crash."""
    return _carry_out(service, convert(arguments, _Change))


def _find(service: Service, workflow: str | None, schedule_id: str | None) -> Schedule:
    schedules = service.runs.store.schedules
    if schedule_id is not None and (schedule := schedules.get(schedule_id)):
        if workflow not in (None, schedule.plan.workflow):
            raise FlowError("bad_arguments", f"the schedule `{schedule.id}` is of `{schedule.plan.workflow}`")
        return schedule
    everything = schedules.all()
    ids, wanted = [each.id for each in everything], schedule_id or workflow
    if not wanted:
        raise FlowError("bad_arguments", f"say which schedule, by its `id`. There are: {listing(ids)}")
    found = [each for each in everything if each.plan.workflow == wanted]
    found = [each for each in found if each.status not in _ENDED] or found
    if len(found) > 1:
        problem = f"`{wanted}` has several schedules: give the id of one of {listing(each.id for each in found)}"
        raise FlowError("bad_arguments", problem)
    if not found:
        raise FlowError("unknown_schedule", f"there is no schedule `{clip(wanted, 80)}`. {choices(wanted, ids)}")
    return found[0]


async def _set(
    service: Service, name: str | None, schedule_id: str | None, given: dict[str, Json], by_person: bool
) -> Reply:
    if schedule_id is not None and not _ID.fullmatch(schedule_id):
        problem = f"`{clip(schedule_id, 80)}` can't be an id: use up to 64 ASCII letters, digits, `_`, `-` and `.`"
        raise FlowError("bad_arguments", problem)
    if not name and schedule_id is None:
        raise FlowError("bad_arguments", "`set` needs `workflow`, or the `id` of a schedule to change")
    if not name:
        kept = _find(service, None, schedule_id)
        schedule_id, name = kept.id, kept.plan.workflow
        given = {key: value for key, value in to_builtins(kept.plan).items() if value is not None} | given
    workflow = await _workflow(service, name, by_person)
    plan = await asyncio.to_thread(checked_plan, service, workflow, given, time.time())
    schedule_id = schedule_id or name
    return await _request(
        service, workflow, schedule_id, plan, service.runs.store.schedules.get(schedule_id), by_person
    )


async def _resume(service: Service, schedule: Schedule, by_person: bool) -> Reply:
    if _unended(schedule).status == "active":
        return showing.whole(service, schedule)
    workflow = await _workflow(service, schedule.plan.workflow, by_person)
    workflow.inputs.bind(schedule.plan.inputs)
    return await _request(service, workflow, schedule.id, schedule.plan, schedule, by_person)


async def _workflow(service: Service, name: str, by_person: bool) -> Workflow:
    workflow = await service.workflow(name)
    if not workflow.expose and not by_person:
        raise FlowError("not_exposed", f"`{name}` has `expose: false`: only a person can schedule it, at a terminal")
    return workflow


async def _request(
    service: Service, workflow: Workflow, schedule_id: str, plan: Plan, old: Schedule | None, by_person: bool
) -> Reply:
    change, now = _Change(schedule_id, plan, old.edition if old else None, _edition()), time.time()
    if by_person:
        return _carry_out(service, change)
    _activated(old, change, now)  # so that nobody is asked about what would be refused
    request = f"Run {plan.workflow} unattended at {' and '.join(f'`{line}`' for line in plan.cron)} ({plan.timezone})?"
    details = showing.details(plan, now)
    if guess := estimate(workflow, service.environment):
        cost = guess.usage.cost
        details += f"\nEach run calls a model, for {'an unknown amount' if cost is None else f'about ${cost:.2f}'}."
    if old and _is_replaced(old, plan):
        request += f" This replaces the schedule {old.id}."
        details += f"\n\nIn place of:\n{showing.details(old.plan, now)}"
    powers = ["schedule", "model"] if plan.goal and plan.goal.judge else ["schedule"]
    mandate = Mandate(powers, request, Blob(details), "schedule", to_builtins(change))
    [run] = await service.runs.start(workflow, [{}], Options(mandate))
    reply = await service.runs.wait(run, service.environment.config.limits.call_seconds)
    result: Reply = reply.get("result", reply)
    return result


def _carry_out(service: Service, change: _Change) -> Reply:
    schedules, replaced = service.runs.store.schedules, None
    with service.runs.store.transaction(sync=True):
        schedule = old = schedules.get(change.id)
        if schedule is None or schedule.edition != change.edition:
            if (old.edition if old else None) != change.base:
                raise FlowError("conflict", f"the schedule `{change.id}` has been changed meanwhile: ask again")
            schedule = schedules.put(_activated(old, change, time.time()))
            replaced = old is not None and _is_replaced(old, change.plan)
    return showing.whole(service, schedule, replaced=replaced)


def _is_replaced(old: Schedule, plan: Plan) -> bool:
    return old.status not in _ENDED and old.plan != plan


def _activated(old: Schedule | None, change: _Change, now: float) -> Schedule:
    """New times or limits keep the history, the spending and the state. Anything else begins afresh."""
    plan = change.plan
    due = next_tick(plan.cron, plan.timezone, now)
    if old is None or old.status in _ENDED or _aim(old.plan) != _aim(plan):
        state_key = f"goal-{change.id}-{change.edition}" if plan.goal else None
        new = Schedule(change.id, plan, change.edition, due=due, state_key=state_key)
        return replace(new, revision=old.revision, run=old.run, judge=old.judge) if old else new
    if old.due is not None and (old.plan.cron, old.plan.timezone) == (plan.cron, plan.timezone):
        due = min(due, old.due)  # a tick that is late stays due
    new = replace(old, plan=plan, edition=change.edition, status="active", reason=None, due=due, failures=0)
    if problem := goals.budget_problem(new):
        raise FlowError("budget_spent", f"`{new.id}` can't go on, as {problem}. `set` its goal with another budget")
    return replace(new, uncounted_runs=new.runs) if goals.is_out_of_runs(new) and not new.run else new


def _aim(plan: Plan) -> object:
    return plan.workflow, plan.inputs, plan.goal and (plan.goal.check, plan.goal.judge, plan.goal.state)


def _update(service: Service, schedule_id: str, change: Callable[[Schedule], Schedule]) -> Schedule:
    with service.runs.store.transaction(sync=True):
        changed = change(_find(service, None, schedule_id))
        return service.runs.store.schedules.put(replace(changed, edition=_edition()))


def _pause(schedule: Schedule) -> Schedule:
    return schedule if _unended(schedule).reason else paused(schedule, "requested", "it was paused on request")


def _close(schedule: Schedule) -> Schedule:
    return schedule if schedule.status in _ENDED else replace(schedule, status="closed", reason=None, due=None)


def _unended(schedule: Schedule) -> Schedule:
    if schedule.status in _ENDED:
        ended = "has met its goal" if schedule.status == "met" else "is closed"
        raise FlowError("schedule_ended", f"the schedule `{schedule.id}` {ended}: `set` it to begin again")
    return schedule


def _edition() -> str:
    return secrets.token_hex(4)
