"""The commands about runs."""

import sys
from argparse import Namespace
from contextlib import suppress

from flowtool.cli import prompts
from flowtool.cli.attending import EXIT_CODES, attend, follow, report, say_state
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
from flowtool.language.inputs import Inputs
from flowtool.language.schemas import types_of
from flowtool.language.source import tool_name
from flowtool.language.yaml import load_yaml
from flowtool.service import answers, reports
from flowtool.service.progress import Follower
from flowtool.service.service import Service
from flowtool.service.starting import Options
from flowtool.values import Json, decode


async def run(service: Service, arguments: Namespace) -> int:
    workflow = await service.startable(arguments.name)
    options = Options(reuse=arguments.reuse, stop_after=arguments.stop_after)
    [run_id] = await service.runs.start(workflow, [inputs_given(arguments, workflow.inputs)], options)
    code = await attend(service, run_id, arguments)
    await service.runs.runner.sweep_if_due()
    return code


def inputs_given(arguments: Namespace, declared: Inputs) -> dict[str, Json]:
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if arguments.inputs == "-" else arguments.inputs
    inputs = {} if text is None else _json(text, "--inputs")
    if not isinstance(inputs, dict):
        raise FlowError("bad_arguments", "--inputs must be a JSON object")
    for pair in arguments.input:
        name, equals, value = pair.encode(errors="replace").decode().partition("=")
        if not equals:
            raise FlowError("bad_arguments", f"-i takes KEY=VALUE, not `{pair}`")
        inputs[name] = value
        schema = declared[name].schema if name in declared else None
        is_text = schema is None or "string" in types_of(schema.json)
        if schema and not is_text:
            with suppress(FlowError):  # it then stays text, and the input's own error says why that won't do
                typed = load_yaml(value, max_nodes=10**6).value
                if not schema.misfits(typed, name) or schema.misfits(value, name):
                    inputs[name] = typed
    return inputs


def _json(text: str, option: str) -> Json:
    try:
        return decode(text)
    except (ValueError, RecursionError) as error:
        raise FlowError("bad_arguments", f"{option} is not JSON ({error}); text needs its own double quotes") from None


async def status(service: Service, arguments: Namespace) -> int:
    runs, run_id = service.runs, arguments.run
    if run_id is None and arguments.follow:
        run_id = next((each["run"] for each in (await runs.newest(None, None))["runs"]), None)
    if run_id is None:
        return await _list_runs(service, arguments)
    if arguments.follow:
        return await report(
            service, await follow(service, run_id, Follower(runs.runner, run_id), takes_part=False), arguments
        )
    reply = await runs.wait(run_id, 0, takes_part=False)
    if arguments.json:
        show_json(await runs.with_receipts(reply, arguments.offset))
    else:
        show(
            table(
                [receipt_cells(each) for each in reports.receipts(await runs.reader.replay(run_id), arguments.offset)]
            )
        )
        say_problems(reply)
        say_state(service, reply)
    return DONE if reply["status"] == "running" else EXIT_CODES[reply["status"]]


async def _list_runs(service: Service, arguments: Namespace) -> int:
    reply = await service.runs.newest(
        arguments.workflow and tool_name(arguments.workflow), arguments.status, arguments.offset
    )
    if arguments.json:
        show_json(reply)
    elif rows := [
        (
            each["run"],
            each["workflow"],
            each["status"],
            each["started"],
            duration(each["seconds"]) if "seconds" in each else "",
        )
        for each in reply["runs"]
    ]:
        show(table(rows))
        if "next_offset" in reply:
            say(f"More with --offset {reply['next_offset']}")
    else:
        say("No runs.")
    return DONE


async def answer(service: Service, arguments: Namespace) -> int:
    config, run_id = service.environment.refresh(), arguments.run
    wait = await service.runs.answers.look_up(run_id, arguments.id)
    follower = await _from_now_on(service, run_id)
    by = answers.UNATTENDED if config.unattended_answers else answers.PROGRAM
    by = answers.TERMINAL if prompts.at_a_terminal() else by
    if arguments.approve or arguments.reject:
        comment = {"comment": arguments.comment} if arguments.comment else {}
        await service.runs.answers.give(run_id, arguments.id, {"approved": arguments.approve, **comment}, by)
    elif arguments.value is not None:
        await service.runs.answers.give(run_id, arguments.id, _json(arguments.value, "--value"), by)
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
