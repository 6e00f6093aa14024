"""`flowtool console`."""

import os
import secrets
import sys
import webbrowser
from argparse import Namespace
from threading import Thread

from flowtool.cli import printing
from flowtool.cli.printing import say, show, show_json
from flowtool.cli.serving import catch_stop_signals, until_stopped, warn_of_exposure
from flowtool.console.app import make_app
from flowtool.console.gate import SIGN_IN, Keys
from flowtool.console.listening import address_of, listen
from flowtool.console.rendering import Wording
from flowtool.console.site import Site
from flowtool.runtime.environment import CONSOLE_TOKEN
from flowtool.service.service import Service
from flowtool.service.webserver import serve


async def console(service: Service, arguments: Namespace) -> int:
    service.environment.refresh()
    given = os.environ.pop(CONSOLE_TOKEN, "").strip()
    keys = Keys(given or secrets.token_urlsafe(24))
    service.environment.secrets.hide(keys.token)
    site = Site(service, keys, Wording(printing.duration, printing.size, printing.plain))
    with listen(arguments.host, arguments.port) as listener:
        signals = catch_stop_signals()
        address = address_of(listener)
        link = address if given else f"{address}#token={keys.token}"
        if arguments.json:
            show_json({"url": link})
        else:
            say(f"The console of {service.places.project} is at this address. Ctrl-C stops it.")
            show(link)
        if given:
            say(f"Sign in with the value of {CONSOLE_TOKEN}.")
        warn_of_exposure(CONSOLE_TOKEN, keys.token, listener)
        if not arguments.no_open and _has_screen():
            # Any process can read a browser's command line, so that gets a pass for one use and not the token.
            Thread(target=webbrowser.open, args=[f"{address}#token={keys.new_pass(SIGN_IN)}"], daemon=True).start()
        return await until_stopped(service, signals, serve(make_app(site, arguments.host), listener), site.leaving.set)


def _has_screen() -> bool:
    """Without one, `webbrowser` would put a text browser in the terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
