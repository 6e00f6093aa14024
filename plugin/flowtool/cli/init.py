"""The `init` command."""

from argparse import Namespace

from flowtool.cli.printing import DONE, say, show, show_json
from flowtool.service import examples
from flowtool.service.service import Service


async def init(service: Service, arguments: Namespace) -> int:
    name, created = examples.copy_example(service.places.project, arguments.example)
    shown = [service.places.show(path) for path in created]
    if arguments.json:
        show_json({"created": shown})
        return DONE
    for path in shown:
        show(f"created {path}")
    if not shown:
        show(f"workflows/{name}.yaml is there already, and is left as it is")
    say(f"Try it: flowtool run {name}\nMore, with --from: {', '.join(examples.names())}")
    return DONE
