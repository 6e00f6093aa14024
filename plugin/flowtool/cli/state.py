"""The `state` command."""

from argparse import Namespace

from flowtool.cli.printing import DONE, say, show_json, show_value
from flowtool.service.runs import remembered
from flowtool.service.service import Service


async def state(service: Service, arguments: Namespace) -> int:
    reply = remembered.state(service, arguments.name, arguments.key, reset=arguments.reset)
    if arguments.json:
        show_json(reply)
    elif arguments.reset:
        say(f"{reply['workflow']} has forgotten it.")
    else:
        show_value({key: reply[key] for key in ("state", "keys")} if "keys" in reply else reply["state"])
    return DONE
