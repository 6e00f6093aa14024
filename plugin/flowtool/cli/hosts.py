"""The commands that set flowtool up: `install`, `login` and `doctor`."""

import threading
import webbrowser
from argparse import Namespace
from dataclasses import asdict

from flowtool.cli.printing import DONE, FAILED, say, show, show_json
from flowtool.errors import FlowError
from flowtool.service.replies import Reply, fitting, room_beside
from flowtool.service.service import Service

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
    name, servers = arguments.server, service.environment.refresh().servers
    if name in servers and not servers[name].url:
        raise FlowError("login_failed", f"server '{name}' is a program: only one with a `url` has a login")
    account = service.environment.tools.login(name)

    async def open_url(url: str) -> None:
        shown = service.environment.secrets.redact(servers[name].url or "")
        say(f"To sign in to {shown}, open this in a browser on this machine:\n{url}")
        if not arguments.no_open:  # some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    reply: Reply = {"server": name, "signed_in": not arguments.logout}
    if not arguments.logout:
        if servers[name].has_own_authorization:
            raise FlowError("login_failed", f"server '{name}' has an Authorization header: remove that to use a login")
        await account.sign_in(open_url)
        text = f"signed in to {name}"
    elif account.exists():
        reply["revoked"] = await account.sign_out()
        text = f"signed out of {name}" + ("" if reply["revoked"] else "; the server did not confirm a revocation")
    else:
        text = f"there is no login for {name}"
    if arguments.json:
        show_json(reply)
    else:
        show(text)
    return DONE


async def doctor(service: Service, arguments: Namespace) -> int:
    from flowtool.service.doctor import examine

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
