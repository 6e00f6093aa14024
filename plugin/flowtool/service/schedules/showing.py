"""Schedules as replies, and as a person is shown them before consenting."""

from collections.abc import Iterator
from itertools import islice

from msgspec import to_builtins

from flowtool.runtime.storage.schedules import Plan, Schedule, Tick
from flowtool.service.replies import Reply, fitting, room_beside
from flowtool.service.runs.endings import find_run
from flowtool.service.schedules.cadence import local_time, next_tick
from flowtool.service.service import Service
from flowtool.values import Json, as_text, cut, encode, readable

_TIMES_SHOWN = 5
_PART_BYTES = 1000
_AFTER_PAUSE = {
    "failing": "Mend the cause, then `resume` it.",
    "max_runs": "`resume` allows as many runs again; `close` gives the goal up.",
    "budget": "To go on, `set` it again with the same goal and another budget.",
}


def whole(service: Service, schedule: Schedule, offset: int = 0, **more: Json) -> Reply:
    """With its history, newest first, from `offset`."""
    mask, plan = service.environment.secrets.masker().value, schedule.plan
    goal = plan.goal and {key: _small(mask(value)) for key, value in to_builtins(plan.goal).items()}
    fields = {
        "next_runs": _times(plan, schedule.due),
        "inputs": _small(mask(plan.inputs)),
        "goal": goal,
        "state_key": schedule.state_key,
        "spent": schedule.spent,
        "skipped": schedule.skipped,
        "failures": schedule.failures,
        "next": _advice(service, schedule),
    }
    reply = _head(service, schedule) | {key: value for key, value in (fields | more).items() if value}
    ticks = [mask(_tick_json(service, schedule, tick)) for tick in reversed(schedule.history)]
    return _paged(reply, "history", ticks, offset)


def listed(service: Service, schedules: list[Schedule], offset: int) -> Reply:
    ordered = sorted(schedules, key=lambda each: each.status in ("met", "closed"))
    return _paged({}, "schedules", [_line(service, each) for each in ordered], offset)


def details(plan: Plan, now: float) -> str:
    lines = [f"Workflow: {plan.workflow}", *(f"Cron: {line}" for line in plan.cron), f"Time zone: {plan.timezone}"]
    lines += ["Next runs:", *(f"  {each}" for each in _times(plan, next_tick(plan.cron, plan.timezone, now)))]
    lines += [f"Inputs: {readable(plan.inputs)}"] if plan.inputs else []
    lines.append(f"Goal: {readable(plan.goal)}" if plan.goal else "It goes on until it is paused or closed.")
    return "\n".join(lines)


def _paged(reply: Reply, key: str, items: list[Reply], offset: int) -> Reply:
    shown = fitting(items[offset:], room_beside(reply))
    end = offset + len(shown)
    return reply | {key: shown} | ({"next_offset": end} if end < len(items) else {})


def _head(service: Service, schedule: Schedule) -> Reply:
    plan = schedule.plan
    head: Reply = {"id": schedule.id, "workflow": plan.workflow, "status": schedule.status, "cron": plan.cron}
    head |= {"timezone": plan.timezone, "runs": schedule.runs}
    if reason := schedule.reason:
        head["reason"] = reason | {"message": cut(service.environment.secrets.redact(reason["message"]), 600)}
    return head


def _line(service: Service, schedule: Schedule) -> Reply:
    line = _head(service, schedule)
    if times := _times(schedule.plan, schedule.due, 1):
        line["next_runs"] = times
    if schedule.history:
        last = _tick_json(service, schedule, schedule.history[-1])
        line["last"] = {key: value for key, value in last.items() if key != "reason"}
    return line


def _tick_json(service: Service, schedule: Schedule, tick: Tick) -> Reply:
    shown: Reply = to_builtins(tick) | {"at": local_time(tick.at, schedule.plan.timezone)}
    if tick.run and tick.run == schedule.run and (run := find_run(service, tick.run)):
        shown |= {"status": run.status, "judge": schedule.judge}
    return {key: value for key, value in shown.items() if value is not None}


def _times(plan: Plan, first: float | None, count: int = _TIMES_SHOWN) -> list[str]:
    def ticks(tick: float | None) -> Iterator[str]:
        while tick is not None:
            yield local_time(tick, plan.timezone)
            tick = next_tick(plan.cron, plan.timezone, tick)

    return list(islice(ticks(first), count))


def _small(value: Json) -> Json:
    """What is too large for its share of a reply comes as the start of its text."""
    return value if len(encode(value)) <= _PART_BYTES else cut(as_text(value), _PART_BYTES)


def _advice(service: Service, schedule: Schedule) -> str | None:
    if schedule.reason:
        return _AFTER_PAUSE.get(schedule.reason["code"])
    if schedule.status != "active":
        return None
    if schedule.run and (run := find_run(service, schedule.judge or schedule.run)) and run.status == "waiting":
        return f"Ticks are skipped until run {run.id} is answered or cancelled."
    return "It fires while `flowtool worker` or a server runs in this project, and otherwise late."
