"""The `trust` command."""

from argparse import Namespace

from flowtool.cli import prompts
from flowtool.cli.printing import DONE, FAILED, say, show_reply, table
from flowtool.errors import FlowError
from flowtool.service.service import Service
from flowtool.service.setup import trust as trusting

_NOTHING = "There is nothing."


async def trust(service: Service, arguments: Namespace) -> int:
    if arguments.revoke is not None:
        revoked = trusting.revoke(service, arguments.revoke)
        show_reply({"revoked": revoked}, "\n".join(f"revoked {power}" for power in revoked) or _NOTHING, arguments)
        return DONE
    if arguments.list:
        reply = trusting.grants(service)
        rows = [
            (each["power"], f"for definition {each['definition']}" if "definition" in each else "for the project")
            for each in reply["grants"]
        ]
        rows += [(power, f"policy.{key}") for key, powers in reply["policy"].items() for power in powers]
        show_reply(reply, table(rows) or _NOTHING, arguments)
        return DONE
    servers = trusting.untrusted_servers(service)
    for described in servers.values():
        say(described)
    if servers and prompts.at_a_terminal() and not await prompts.confirm("Let flowtool start these"):
        return FAILED
    if servers and not prompts.at_a_terminal() and not service.environment.config.unattended_answers:
        raise FlowError("person_required", "trust is a person's to give: run this at a terminal")
    trusting.trust_servers(service, list(servers))
    trusted = trusting.trusted_servers(service)
    show_reply({"trusted": trusted}, "\n".join(f"trusted {name}" for name in trusted) or _NOTHING, arguments)
    return DONE
