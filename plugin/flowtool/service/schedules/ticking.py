"""Moves one schedule on: records how its last run ended, and fires its tick.

Any number of processes may try at once. Each change is one `put`, which fails for all but the first of them, and a
run is stored in the same transaction as the change that claims it.
"""

import logging
from collections.abc import Callable

from msgspec.structs import replace

from flowtool.errors import FlowError
from flowtool.runtime.records import RunOptions
from flowtool.runtime.storage.notices import Notice
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.storage.schedules import Goal, Schedule, Tick
from flowtool.service.runs.endings import ending_of, find_run, problem_in
from flowtool.service.runs.notifying import notices_of
from flowtool.service.runs.starting import Options
from flowtool.service.schedules import goals
from flowtool.service.schedules.cadence import next_tick
from flowtool.service.service import Service
from flowtool.values import clip

log = logging.getLogger("flowtool")

_FAILURES_TO_PAUSE = 5
_TICKS_KEPT = 100
_REASON_LENGTH = 400
_CORRECTION_SECONDS = 3 * 3600
_HOST_TROUBLE = ("storage", "disk_full", "damaged_journal", "store_unreachable", "temporal_unreachable")
"""No fault of the schedule's: the tick stays due."""


async def advance(service: Service, schedule_id: str, now: float) -> None:
    """Raises `Overtaken` if another process did it first."""
    schedule = service.runs.store.schedules.get(schedule_id)
    assert schedule
    if schedule.run and _has_ended(find_run(service, schedule.judge or schedule.run)):
        await _settle(service, schedule, schedule.run)
    elif schedule.due is not None and schedule.due <= now:
        # From now and not from when it was due, so that missed ticks become one.
        ahead = replace(schedule, due=next_tick(schedule.plan.cron, schedule.plan.timezone, now))
        if schedule.run:
            service.runs.store.schedules.put(replace(ahead, skipped=ahead.skipped + 1))
        else:
            await _fire(service, ahead, schedule.due, now)


def follow_corrected_clock(service: Service, now: float) -> None:
    """A clock that was far ahead has left ticks due far ahead. After a smaller step back, none may fire twice."""
    schedules = service.runs.store.schedules
    for each in schedules.all():
        cron, zone = each.plan.cron, each.plan.timezone
        if each.due and each.due > next_tick(cron, zone, now + _CORRECTION_SECONDS):
            schedules.put(replace(each, due=next_tick(cron, zone, now)))


def _has_ended(run: RunRow | None) -> bool:
    return run is None or run.ended is not None


async def _fire(service: Service, schedule: Schedule, due: float, now: float) -> None:
    def claim(run_id: str) -> None:
        fired = _with_tick(schedule, Tick(due, run_id, "running"))
        service.runs.store.schedules.put(replace(fired, run=run_id, runs=fired.runs + 1))
        notices_of(service).follow(run_id)

    plan, for_goal = schedule.plan, None
    if plan.goal:
        for_goal = RunOptions(goals.budget_left(schedule, plan.goal) or None, schedule.state_key, plan.goal.state)
    options = Options(for_goal=for_goal, on_store=claim)
    try:
        await service.runs.start(await service.workflow(plan.workflow), [plan.inputs], options)
    except FlowError as error:
        if error.code in _HOST_TROUBLE:
            raise
        _record_false_start(service, schedule, due, problem_in(service.refusal(error)), now)


def _record_false_start(service: Service, schedule: Schedule, due: float, problem: str, now: float) -> None:
    tick = Tick(due, None, "failed", reason=clip(problem, _REASON_LENGTH))
    after = _concluded(replace(_with_tick(schedule, tick), failures=schedule.failures + 1))
    message = "\n".join(filter(None, [f"{schedule.plan.workflow} could not start: {problem}", _news(schedule, after)]))
    with service.runs.store.transaction():
        service.runs.store.schedules.put(after)
        notices_of(service).add(Notice("", schedule.plan.workflow, "failed", message), now)
    log.warning("%s", message)


async def _settle(service: Service, schedule: Schedule, run_id: str) -> None:
    after = schedule
    if schedule.history and schedule.history[-1].run == run_id:  # or else it has since been set to do another thing
        run, judge = find_run(service, run_id), find_run(service, schedule.judge) if schedule.judge else None
        tick = _outcome(schedule.history[-1], run)
        has_failed = tick.status == "failed" and not _was_refused(run)
        if (goal := schedule.plan.goal) and tick.status == "succeeded":
            verdict = await _verdict(service, schedule, goal, run_id, judge)
            if verdict is None:
                return
            is_met, reason = verdict
            tick.verdict = "unknown" if is_met is None else "met" if is_met else "not_met"
            tick.reason, tick.judge = reason and clip(reason, _REASON_LENGTH), schedule.judge
            has_failed = is_met is None
        elif goal:
            tick.verdict = "not_met"
        failures = schedule.failures + 1 if has_failed else 0 if tick.status == "succeeded" else schedule.failures
        spent = goals.with_usage(goals.with_usage(schedule.spent, run), judge)
        after = _concluded(replace(schedule, history=[*schedule.history[:-1], tick], failures=failures, spent=spent))
    news = _news(schedule, after)
    with service.runs.store.transaction():
        service.runs.store.schedules.put(replace(after, run=None, judge=None))
        notices_of(service).remark(run_id, news)
        if schedule.judge:
            notices_of(service).unfollow(schedule.judge)
    if news and after.status == "paused":
        log.warning("%s", service.environment.secrets.redact(news))


def _outcome(tick: Tick, run: RunRow | None) -> Tick:
    if run is None:
        return replace(tick, status="unknown", reason="the run was removed before its outcome was recorded")
    ending = ending_of(run)
    reason = clip(problem_in(ending), _REASON_LENGTH) if "error" in ending else None
    return replace(tick, status=run.status, reason=reason)


def _was_refused(run: RunRow | None) -> bool:
    """A person's no is not a fault."""
    return bool(ending_of(run).get("error", {}).get("code") == "rejected")


async def _verdict(
    service: Service, schedule: Schedule, goal: Goal, run_id: str, judge: RunRow | None
) -> tuple[bool | None, str | None] | None:
    """None if a judge has only now been started."""
    service.environment.refresh()
    if goal.judge is None:
        return await goals.check_verdict(service, goal.check or "", run_id)
    if schedule.judge:
        return await goals.judge_verdict(service, judge)
    try:
        inputs = {"result": await service.runs.reader.value(run_id, "result")}
        options = Options(on_store=_claim_judging(service, schedule))
        await service.runs.start(goals.judging_workflow(service, goal.judge), [inputs], options)
    except FlowError as error:
        if error.code in _HOST_TROUBLE:
            raise
        return None, f"the judge could not start: {problem_in(service.refusal(error))}"
    return None


def _claim_judging(service: Service, schedule: Schedule) -> Callable[[str], None]:
    def claim(judge_id: str) -> None:
        service.runs.store.schedules.put(replace(schedule, judge=judge_id))
        notices_of(service).follow(judge_id)  # for its waits; its end is not told

    return claim


def _with_tick(schedule: Schedule, tick: Tick) -> Schedule:
    return replace(schedule, history=[*schedule.history, tick][-_TICKS_KEPT:])


def _concluded(schedule: Schedule) -> Schedule:
    """Ended or paused, if its last tick calls for that."""
    last = schedule.history[-1]
    if last.verdict == "met" and schedule.status != "closed":
        return replace(schedule, status="met", reason=None, due=None)
    if schedule.status != "active":
        return schedule
    if schedule.failures >= _FAILURES_TO_PAUSE:
        return paused(schedule, "failing", f"it failed {schedule.failures} times in a row. The last: {last.reason}")
    if problem := goals.budget_problem(schedule):
        return paused(schedule, "budget", problem)
    if goals.is_out_of_runs(schedule):
        message = f"its goal is not met after {schedule.runs} run{'s' * (schedule.runs != 1)} (max_runs)"
        return paused(schedule, "max_runs", message + (f". The last: {last.reason}" if last.reason else ""))
    return schedule


def paused(schedule: Schedule, code: str, message: str) -> Schedule:
    return replace(schedule, status="paused", reason={"code": code, "message": message}, due=None)


def _news(before: Schedule, after: Schedule) -> str:
    if after.status == before.status:
        return ""
    if after.reason:
        return f"The schedule {after.id} has paused itself: {after.reason['message']}"
    return f"The schedule {after.id} has met its goal, and ended."
