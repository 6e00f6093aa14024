"""The `schedule` command."""

from argparse import Namespace

from flowtool.cli import prompts
from flowtool.cli.attending import report
from flowtool.cli.inputs import inputs_given, json_given
from flowtool.cli.printing import DONE, say, show, show_json, table
from flowtool.language.inputs import Inputs
from flowtool.service import schedules
from flowtool.service.replies import Reply
from flowtool.service.service import Service
from flowtool.values import Json, as_text

_FIELDS = ("id", "workflow", "status", "reason", "cron", "timezone", "next_runs", "inputs", "goal", "state_key")
_COUNTS = ("runs", "skipped", "failures", "spent")


async def schedule(service: Service, arguments: Namespace) -> int:
    action = arguments.action
    by_person = service.environment.refresh().unattended_answers or prompts.at_a_terminal()
    if action in ("set", "list"):
        which = {"workflow": arguments.target, "id": arguments.id}
    else:
        which = {"id": arguments.id or arguments.target}
    goal = None if arguments.goal is None else json_given(arguments.goal, "--goal")
    settings = {"cron": arguments.cron, "timezone": arguments.timezone, "goal": goal}
    if arguments.input or arguments.inputs is not None:
        settings["inputs"] = inputs_given(arguments, await _declared(service, arguments))
    reply = await schedules.act(service, action, by_person=by_person, **which, **settings)
    if "run" in reply:  # it waits for a person's consent, or was refused it
        return await report(service, reply, arguments)
    if arguments.json:
        show_json(reply)
    elif action == "list":
        await _print_list(service, reply, arguments)
    else:
        _print_one(reply, with_history=action == "get")
    return DONE


async def _declared(service: Service, arguments: Namespace) -> Inputs:
    name = arguments.target if arguments.action == "set" else None
    if name is None and arguments.id:
        name = (await schedules.act(service, "get", by_person=False, id=arguments.id))["workflow"]
    return (await service.workflow(name)).inputs if name else Inputs()


async def _print_list(service: Service, reply: Reply, arguments: Namespace) -> None:
    found = reply["schedules"]
    while offset := reply.get("next_offset"):
        reply = await schedules.act(service, "list", by_person=False, workflow=arguments.target, offset=offset)
        found += reply["schedules"]
    rows = [
        (
            each["id"],
            each["workflow"],
            each["status"],
            f"{'; '.join(each['cron'])} ({each['timezone']})",
            f"last {each['last']['status']}" if "last" in each else "",
            f"next {each['next_runs'][0]}" if "next_runs" in each else _text(each.get("reason", "")).partition("\n")[0],
        )
        for each in found
    ]
    if rows:
        show(table(rows))
    else:
        say("No schedules.")


def _print_one(reply: Reply, *, with_history: bool) -> None:
    rows = []
    for key in (key for key in (*_FIELDS, *_COUNTS) if reply.get(key)):
        first, *more = map(_text, reply[key] if isinstance(reply[key], list) else [reply[key]])
        rows += [(key.replace("_", " "), first), *(("", line) for line in more)]
    show(table(rows))
    if with_history and reply["history"]:
        columns = ("at", "run", "status", "verdict", "reason")
        show("\n" + table([[tick.get(key, "").partition("\n")[0] for key in columns] for tick in reply["history"]]))
    if reply.get("replaced"):
        say("It replaces the earlier schedule of that id. For a second one beside it, give --id.")
    if "next" in reply:
        say(reply["next"])


def _text(value: Json) -> str:
    is_reason = isinstance(value, dict) and value.keys() == {"code", "message"}
    return f"{value['message']} [{value['code']}]" if is_reason else as_text(value)
