"""Stays with a run: shows its progress, puts its questions to the person, and reports its end."""

import asyncio
from argparse import Namespace
from shlex import quote

from flowtool.cli import prompts
from flowtool.cli.display import display
from flowtool.cli.printing import (
    DONE,
    FAILED,
    INTERRUPTED,
    WAITING,
    say,
    say_problems,
    show_json,
    show_value,
    usage_words,
)
from flowtool.cli.serving import catch_stop_signals
from flowtool.runtime.storage.waits import WaitRow
from flowtool.service.replies import Reply
from flowtool.service.runs.progress import Follower
from flowtool.service.service import Service

EXIT_CODES = {
    "succeeded": DONE,
    "failed": FAILED,
    "cancelled": FAILED,
    "waiting": WAITING,
    "running": WAITING,
}
_LOOK_SECONDS = 0.1
_HELD = (
    "A tool keeps its call open for its question, and a call ends with the process that made it. The answer then needs"
    " a new call, and a person's consent unless the step is idempotent. At a terminal or through `flowtool serve`,"
    " the first call gets it."
)


async def attend(service: Service, run_id: str, arguments: Namespace, follower: Follower | None = None) -> int:
    """Carry the run on until it ends or must wait. Ctrl-C cancels it; SIGTERM leaves it to another process."""
    signals = catch_stop_signals()
    follower = follower or Follower(service.runs.runner, run_id)
    code = None
    task = asyncio.create_task(_carry_on(service, run_id, follower, asks=prompts.at_a_terminal()))
    while not task.done():
        signalled = asyncio.create_task(signals.get())
        await asyncio.wait([task, signalled], return_when=asyncio.FIRST_COMPLETED)
        if signalled.cancel():
            continue
        task.cancel()
        await asyncio.wait([task])
        if code is not None:
            return code
        code = 128 + signalled.result()
        if code == INTERRUPTED:
            say("\nCancelling. Ctrl-C again leaves at once.")
            await service.runs.cancel(run_id)
            task = asyncio.create_task(_carry_on(service, run_id, follower, asks=False))
        else:
            task = asyncio.create_task(_leave(service, run_id))
    holds_a_call = any(wait.asked.held for wait in service.runs.answers.open_waits(run_id, 100))
    if holds_a_call and not service.runs.runner.engine:  # on Temporal, a worker keeps the call
        say(_HELD)
    finished = await report(service, task.result(), arguments)
    return code or finished


async def follow(service: Service, run_id: str, follower: Follower, *, takes_part: bool, asks: bool = False) -> Reply:
    """Until the run is no longer running or, with `asks`, has a question."""
    said = None
    with display() as shown:
        while True:
            reply = await service.runs.wait(run_id, _LOOK_SECONDS, takes_part=takes_part)
            shown.update(await follower.look())
            hindrance = service.runs.hindrance(run_id)
            if reply["status"] != "running" or (hindrance and not takes_part) or (asks and _question(service, run_id)):
                return reply
            if hindrance and hindrance != said and service.runs.runner.engine:
                say(said := hindrance)


async def _carry_on(service: Service, run_id: str, follower: Follower, *, asks: bool) -> Reply:
    while True:
        reply = await follow(service, run_id, follower, takes_part=True, asks=asks)
        if asks and (wait := _question(service, run_id)):
            asks = await _ask_while_running(service, run_id, wait)
        elif reply["status"] != "running":
            return reply


async def _ask_while_running(service: Service, run_id: str, wait: WaitRow) -> bool:
    """The prompt goes away if its wait does: answered elsewhere, timed out or withdrawn."""
    asking = asyncio.create_task(prompts.ask(service, run_id, wait))
    try:
        while not asking.done():
            await asyncio.wait([asking], timeout=2 * _LOOK_SECONDS)
            await service.runs.wait(run_id, 0)
            if not asking.done() and not service.runs.answers.is_open(run_id, wait):
                say(f"\n{wait.id} no longer waits for an answer.")
                return True
        return asking.result()
    finally:
        asking.cancel()


def _question(service: Service, run_id: str) -> WaitRow | None:
    return next((wait for wait in service.runs.answers.open_waits(run_id, 100) if not wait.asked.name), None)


async def _leave(service: Service, run_id: str) -> Reply:
    await service.drain()
    return await service.runs.wait(run_id, 0, takes_part=False)


async def report(service: Service, reply: Reply, arguments: Namespace) -> int:
    run_id, status = reply["run"], reply["status"]
    if arguments.json:
        show_json(reply)
        return EXIT_CODES[status]
    say_problems(reply)
    say_state(service, reply)
    if status == "succeeded":
        show_value(reply["result"] if "result" in reply else await service.runs.reader.value(run_id, "result"))
    return EXIT_CODES[status]


def say_state(service: Service, reply: Reply) -> None:
    run_id = reply["run"]
    say(f"run {run_id} {reply['status']}" + (f", asleep until {reply['wake_at']}" if "wake_at" in reply else ""))
    if "usage" in reply:
        say(usage_words(reply["usage"]))
    if cleanup := reply.get("cleanup"):
        say("cleanup: " + ", ".join(f"{path} {status}" for path, status in cleanup.items()))
    for wait in reply.get("waiting", ()):
        say(f"{wait['kind']}: {wait['message']}\n  flowtool answer {run_id} {quote(wait['id'])}")
    if more := reply.get("more_waiting"):
        say(f"and {more} more waits")
    if service.runs.hindrance(run_id):
        say(reply["next"])
