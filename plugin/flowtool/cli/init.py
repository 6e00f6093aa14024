"""The `init` command."""

import shlex
from argparse import Namespace

from flowtool.cli import prompts
from flowtool.cli.printing import DONE, say, show, show_json
from flowtool.language.text.issues import Invalid
from flowtool.service.hosts import importing
from flowtool.service.replies import Reply
from flowtool.service.service import Service
from flowtool.service.setup import examples
from flowtool.values import listing


async def init(service: Service, arguments: Namespace) -> int:
    name, created = examples.copy_example(service.places.project, arguments.example)
    reply: Reply = {"created": [service.places.show(path) for path in created]}
    tell = (lambda text: None) if arguments.json else show
    for path in reply["created"]:
        tell(f"created {path}")
    if not created:
        tell(f"workflows/{name}.yaml is there already, and is left as it is")

    for offer in await _import_servers(service, arguments):
        config = service.places.show(offer.config)
        reply.setdefault("imported", []).append({"server": offer.name, "from": offer.host, "file": config})
        moved = f", and {listing(offer.secrets)} to {service.places.secrets_file}" if offer.secrets else ""
        tell(f"added the server {offer.name}, from {offer.host}, to {config}{moved}")
        for note in offer.notes:
            say(f"  {offer.name}: {note}")
    if added := examples.add_its_servers(service, name):
        reply["servers"] = added
        tell(f"added the server{'s' * (len(added) > 1)} {listing(added)} to flowtool.yaml")

    if arguments.json:
        show_json(reply)
    else:
        _say_what_next(service, name)
    return DONE


async def _import_servers(service: Service, arguments: Namespace) -> list[importing.Offer]:
    try:
        found = importing.find_servers(service)
    except Invalid:
        if arguments.import_servers:
            raise
        return []
    offers = list(found.offers.values())
    if not arguments.import_servers and (arguments.json or not prompts.at_a_terminal()):
        if offers:
            say(f"Your assistants have MCP servers that workflows could call: {listing(found.offers)}.")
            say("`flowtool init --import-servers` adds them.")
        return []
    for reason in found.skipped:
        say(f"not imported: {reason}")
    if offers and not arguments.import_servers:
        say("\nYour assistants have MCP servers that workflows could call:")
        for offer in offers:
            what = offer.entry.get("url") or shlex.join([offer.entry["command"], *offer.entry.get("args", ())])
            say(service.environment.secrets.redact(f"  {offer.name} ({offer.host}): {what}"))
        if not await prompts.confirm("Add them to flowtool's config"):
            return []
    importing.import_servers(service, offers)
    return offers


def _say_what_next(service: Service, name: str) -> None:
    command, inputs = examples.command_to_run(service, name)
    if needs := examples.prerequisites(name):
        say(f"It needs {needs}.")
    say("\n  ".join([f"Try it: {command}", *inputs]))
    say("Give it to your assistant: flowtool install HOST")
    say(f"More, with --from: {', '.join(examples.names())}")
