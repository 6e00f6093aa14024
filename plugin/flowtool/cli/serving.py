"""The commands that stay up: `serve` and `worker`."""

import asyncio
import gc
import re
import signal
from argparse import Namespace
from collections.abc import Callable, Coroutine
from ipaddress import ip_address
from socket import socket
from typing import TYPE_CHECKING, Any

from flowtool.cli.printing import DONE, INTERRUPTED, say
from flowtool.errors import FlowError
from flowtool.language.settings.engine import NAME
from flowtool.service.service import Service

if TYPE_CHECKING:
    from flowtool.server.app import App

GOOD_TOKEN_LENGTH = 16


async def serve(service: Service, arguments: Namespace) -> int:
    gc.disable()  # loading the SDK makes many objects, and no garbage
    from flowtool.server.app import App
    from flowtool.server.stdio import serve_stdio

    gc.freeze()
    gc.enable()
    app, signals = App(service), catch_stop_signals()
    serving = serve_stdio(app) if arguments.http is None else _over_http(app, arguments.http)
    return await until_stopped(service, signals, serving, app.leaving.set)


def _over_http(app: "App", address: str) -> Coroutine[Any, Any, None]:
    from flowtool.server.http import serve_http
    from flowtool.server.http.access import Access, listen

    secrets = app.service.environment.secrets
    secrets.refresh()
    host, listener = listen(address)
    access = Access.read(secrets.variables(), host)
    secrets.hide(access.token)
    port = listener.getsockname()[1]
    say(f"Serving {app.service.places.project} at http://{f'[{host}]' if ':' in host else host}:{port}/mcp")
    if access.is_made:
        say(f"Token, for this start only (FLOWTOOL_TOKEN sets a lasting one): {access.token}")
    warn_of_exposure("FLOWTOOL_TOKEN", access.token, listener)
    return serve_http(app, listener, access)


def warn_of_exposure(variable: str, token: str, listener: socket) -> None:
    """`variable` is the one that sets the token."""
    if len(token) < GOOD_TOKEN_LENGTH:
        say(f"{variable} is short enough to guess: use {GOOD_TOKEN_LENGTH} random characters or more.")
    if not ip_address(listener.getsockname()[0]).is_loopback:
        say("Other machines can reach this address, and the token travels unencrypted: use a tunnel, or a TLS proxy.")


async def worker(service: Service, arguments: Namespace) -> int:
    service.environment.refresh()
    labels = [label.strip() for label in arguments.labels.split(",") if label.strip()]
    if not all(re.fullmatch(NAME, label, re.ASCII) for label in labels) or not arguments.slots:
        raise FlowError("bad_arguments", "--labels takes names such as gpu,linux, and --slots a number above 0")
    runner = service.runs.runner
    await runner.enlist(labels, arguments.slots)
    where = f", from the queue {runner.engine.temporal.task_queue} on Temporal" if runner.engine else ""
    signals = catch_stop_signals()
    say(f"Carrying on the runs of {service.places.project}{where}. Ctrl-C stops.")
    return await until_stopped(service, signals, runner.until_dismissed(), lambda: None)


def catch_stop_signals() -> asyncio.Queue[int]:
    """Call it before saying that the process is up: whoever reads that may stop it at once."""
    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    return signals


async def until_stopped(
    service: Service, signals: asyncio.Queue[int], main: Coroutine[Any, Any, object], on_stop: Callable[[], None]
) -> int:
    """The first signal lets the steps in flight finish; a second ends them. Neither cancels a run."""
    serving, working = asyncio.create_task(main), asyncio.create_task(service.work())
    stop = asyncio.create_task(signals.get())
    await asyncio.wait([serving, stop], return_when=asyncio.FIRST_COMPLETED)
    on_stop()
    serving.cancel()
    working.cancel()
    draining = asyncio.create_task(service.drain())
    # A host closes the input and then sends SIGTERM, so that one still counts as the first.
    forced = asyncio.create_task(_second(stop, signals))
    await asyncio.wait([draining, forced], return_when=asyncio.FIRST_COMPLETED)
    code = INTERRUPTED if stop.done() and stop.result() == signal.SIGINT else DONE
    draining.cancel()
    forced.cancel()
    await asyncio.wait([serving, working])
    if not serving.cancelled() and (error := serving.exception()):
        raise error
    return code


async def _second(first: asyncio.Task[int], signals: asyncio.Queue[int]) -> None:
    await first
    await signals.get()
