"""The commands that set flowtool up: `install`, `login` and `doctor`."""

import threading
import webbrowser
from argparse import Namespace
from dataclasses import asdict

from flowtool.cli.printing import DONE, FAILED, say, show, show_json, show_reply
from flowtool.service.replies import Reply, fitting, room_beside
from flowtool.service.service import Service
from flowtool.service.setup import logins

_INSTALLED = {"added": "added {} to {}", "updated": "updated {} in {}", "unchanged": "{} is in {} already"}


async def install(service: Service, arguments: Namespace) -> int:
    from flowtool.service.hosts import installing

    reply = installing.install(service, arguments.host)
    if arguments.json:
        show_json(reply)
    else:
        show(_INSTALLED[reply["status"]].format(reply["server"], reply["file"]))
        say(reply["next"])
    return DONE


async def login(service: Service, arguments: Namespace) -> int:
    name = arguments.server

    def open_page(server_url: str, url: str) -> None:
        say(f"To sign in to {server_url}, open this in a browser on this machine:\n{url}")
        if not arguments.no_open:  # some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    if not arguments.logout:
        reply, text = await logins.sign_in(service, name, open_page), f"signed in to {name}"
    elif "revoked" in (reply := await logins.sign_out(service, name)):
        text = f"signed out of {name}" + ("" if reply["revoked"] else "; the server did not confirm a revocation")
    else:
        text = f"there is no login for {name}"
    show_reply(reply, text, arguments)
    return DONE


async def doctor(service: Service, arguments: Namespace) -> int:
    from flowtool.service.setup.doctor import examine

    findings = await examine(service)
    problems = sum(each.status == "problem" for each in findings)
    if arguments.json:
        worst_first = sorted(findings, key=lambda each: ["problem", "warning", "ok"].index(each.status))
        reply: Reply = {"problems": problems}
        reply["findings"] = fitting(map(asdict, worst_first), room_beside(reply))
        more = len(findings) - len(reply["findings"])
        show_json(reply | ({"more_findings": more} if more else {}))
    else:
        for each in findings:
            lines = [*f"{each.subject}: {each.message}".splitlines(), *([f"To do: {each.fix}"] if each.fix else [])]
            show(f"{each.status:9}" + f"\n{'':9}".join(lines))
    return FAILED if problems else DONE
