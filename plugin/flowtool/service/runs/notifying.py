"""Calls the user's `notify` workflow, once, whenever a run that nobody attends waits or ends."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from shlex import quote

from flowtool.errors import FlowError
from flowtool.runtime.records import Asked
from flowtool.runtime.storage.notices import Notice, Notices
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.storage.schedules import Overtaken
from flowtool.service.runs.endings import MESSAGE_LENGTH, ending_of, find_run, problem_in
from flowtool.service.runs.starting import Options
from flowtool.service.service import Service
from flowtool.values import as_text, clip, decode

_AT_A_TIME = 20
_STALE_SECONDS = 86_400
"""So that mending a long-broken `notify` sets off no flood."""


def unattended(service: Service) -> Callable[[str], None]:
    """For `Options.on_store`: marks the run as one that nobody attends."""
    return notices_of(service).follow


def notices_of(service: Service) -> Notices:
    return Notices(service.runs.store.database)


def has_work(service: Service) -> bool:
    notices = notices_of(service)
    return notices.has_news() or bool(notices.oldest(1))


async def tell(service: Service, now: float) -> None:
    """A notice is removed in the transaction that stores its `notify` run, so no crash loses or repeats it."""
    notices, name = notices_of(service), service.environment.refresh().notify
    with service.runs.store.transaction():
        _gather(service, notices, now)
        notices.drop(now - _STALE_SECONDS if name else float("inf"))
    if not name:
        return
    for number, notice in notices.oldest(_AT_A_TIME):
        with suppress(Overtaken):
            await _call(service, name, notice, Options(on_store=partial(_claim, notices, number)))


async def _call(service: Service, name: str, notice: Notice, options: Options) -> None:
    try:
        workflow = await service.workflow(name)
        told = notice._replace(message=service.environment.secrets.redact(notice.message))
        inputs = {key: value for key, value in told._asdict().items() if key in workflow.inputs}
        await service.runs.start(workflow, [inputs], options)
    except FlowError as error:
        problem = f"`{name}`, the config's `notify`, can't be started: {problem_in(service.refusal(error))}"
        raise FlowError("cannot_notify", problem) from None


def _claim(notices: Notices, number: int, run_id: str) -> None:
    if not notices.take(number):
        raise Overtaken


def _gather(service: Service, notices: Notices, now: float) -> None:
    runs = service.runs.store.runs
    for run_id, wait_id, stored in notices.take_waits(_AT_A_TIME):
        run, asked = runs.get(run_id), decode(stored, type=Asked)
        message = f"{run.workflow} is waiting ({asked.kind}): {clip(asked.message, MESSAGE_LENGTH)}"
        message += f"\nTo answer: flowtool answer {run_id} {quote(wait_id)}"
        notices.add(Notice(run_id, run.workflow, "waiting", message), now)
    for run_id, remark in notices.take_ends(_AT_A_TIME):
        if ended := find_run(service, run_id):
            message = "\n".join(filter(None, [_how_it_ended(ended), remark]))
            notices.add(Notice(run_id, ended.workflow, ended.status, message), now)


def _how_it_ended(run: RunRow) -> str:
    ending = ending_of(run)
    if "error" in ending:
        return f"{run.workflow} failed: {problem_in(ending)}"
    if run.status == "cancelled":
        return f"{run.workflow} was cancelled"
    result = ending["result_preview"]["head"] if "result_preview" in ending else ending.get("result")
    return f"{run.workflow} succeeded" + (f": {clip(as_text(result), MESSAGE_LENGTH)}" if result is not None else "")
