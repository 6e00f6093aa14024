"""The commands about runs."""

from argparse import Namespace

from flowtool.cli import prompts
from flowtool.cli.attending import EXIT_CODES, attend, follow, report, say_state
from flowtool.cli.inputs import inputs_given, json_given
from flowtool.cli.printing import (
    DONE,
    WAITING,
    duration,
    receipt_cells,
    say,
    say_problems,
    show,
    show_json,
    show_value,
    table,
)
from flowtool.errors import FlowError
from flowtool.service.replies import Reply
from flowtool.service.runs import answers, reports
from flowtool.service.runs.progress import Follower
from flowtool.service.runs.starting import Options
from flowtool.service.service import Service


async def run(service: Service, arguments: Namespace) -> int:
    workflow = await service.startable(arguments.name)
    options = Options(reuse=arguments.reuse, stop_after=arguments.stop_after)
    [run_id] = await service.runs.start(workflow, [inputs_given(arguments, workflow.inputs)], options)
    code = await attend(service, run_id, arguments)
    await service.runs.runner.sweep_if_due()
    return code


async def status(service: Service, arguments: Namespace) -> int:
    runs, run_id = service.runs, arguments.run
    if run_id is None and arguments.follow:
        run_id = next((each["run"] for each in (await runs.newest(None, None))["runs"]), None)
    if run_id is None:
        return await _list_runs(service, arguments)
    if arguments.follow:
        reply = await follow(service, run_id, Follower(runs.runner, run_id), takes_part=False)
        return await report(service, reply, arguments)
    reply = await runs.wait(run_id, 0, takes_part=False)
    if arguments.json:
        show_json(await runs.with_receipts(reply, arguments.offset))
    else:
        receipts = reports.receipts(await runs.reader.replay(run_id), arguments.offset)
        show(table(list(map(receipt_cells, receipts))))
        say_problems(reply)
        say_state(service, reply)
    return DONE if reply["status"] == "running" else EXIT_CODES[reply["status"]]


async def _list_runs(service: Service, arguments: Namespace) -> int:
    reply = await service.runs.newest(arguments.workflow, arguments.status, arguments.offset)
    if arguments.json:
        show_json(reply)
    elif reply["runs"]:
        show(table(list(map(_run_cells, reply["runs"]))))
        if "next_offset" in reply:
            say(f"More with --offset {reply['next_offset']}")
    else:
        say("No runs.")
    return DONE


def _run_cells(run: Reply) -> list[str]:
    took = duration(run["seconds"]) if "seconds" in run else ""
    name = run["workflow"] + (f" (only to {run['only_to']} it)" if "only_to" in run else "")
    return [run["run"], name, run["status"], run["started"], took]


async def answer(service: Service, arguments: Namespace) -> int:
    if arguments.comment is not None and not (arguments.approve or arguments.reject):
        raise FlowError("bad_arguments", "--comment goes with --approve or --reject")
    config, run_id = service.environment.refresh(), arguments.run
    wait = await service.runs.answers.look_up(run_id, arguments.id)
    follower = await _from_now_on(service, run_id)
    by = answers.UNATTENDED if config.unattended_answers else answers.PROGRAM
    by = answers.TERMINAL if prompts.at_a_terminal() else by
    if arguments.approve or arguments.reject:
        comment = {"comment": arguments.comment} if arguments.comment else {}
        await service.runs.answers.give(run_id, arguments.id, {"approved": arguments.approve, **comment}, by)
    elif arguments.value is not None:
        await service.runs.answers.give(run_id, arguments.id, json_given(arguments.value, "--value"), by)
    elif wait is None or (wait.asked.name and not wait.asked.schema):
        await service.runs.answers.give(run_id, arguments.id, None, by)
    elif not prompts.at_a_terminal():
        raise FlowError("bad_arguments", "there is no terminal to ask at: give --approve, --reject or --value")
    elif not await prompts.ask(service, run_id, wait):
        return WAITING
    return await attend(service, run_id, arguments, follower)


async def read(service: Service, arguments: Namespace) -> int:
    service.environment.refresh()
    if arguments.json:
        show_json(await service.runs.reader.page(arguments.run, arguments.expr, arguments.offset))
    else:
        show_value(await service.runs.reader.value(arguments.run, arguments.expr))
    return DONE


async def cancel(service: Service, arguments: Namespace) -> int:
    follower = await _from_now_on(service, arguments.run)
    await service.runs.cancel(arguments.run)
    return await attend(service, arguments.run, arguments, follower)


async def retry(service: Service, arguments: Namespace) -> int:
    await service.runs.retry(arguments.run)
    return await attend(service, arguments.run, arguments)


async def _from_now_on(service: Service, run_id: str) -> Follower:
    follower = Follower(service.runs.runner, run_id)
    await follower.look()
    return follower
