"""Asks the person at the terminal."""

import asyncio
import os
import sys

from flowtool.cli.printing import say
from flowtool.errors import FlowError
from flowtool.runtime.storage.waits import WaitRow
from flowtool.service.runs.answers import TERMINAL
from flowtool.service.runs.forms import Form
from flowtool.service.service import Service
from flowtool.values import Json, as_text, decode

_LONG_DETAILS = 300
_YES_OR_NO = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


def at_a_terminal() -> bool:
    return sys.stdin.isatty()


async def ask(service: Service, run_id: str, wait: WaitRow) -> bool:
    """False if the person ends the input and leaves it open."""
    answers = service.runs.answers
    say(question := f"\n{wait.id}: {wait.asked.message}")
    if details := answers.details(run_id, wait):
        say(details)
    if len(details) > _LONG_DETAILS:  # they may have pushed it off the screen
        say(question)
    form = Form(wait.asked.schema)
    while True:
        try:
            filled = {name: await _ask_field(name, field, name in form.required) for name, field in form.fields.items()}
            await answers.give(run_id, wait.id, form.answer(filled), TERMINAL, key=wait.key)
        except EOFError:
            say("")
            return False
        except FlowError as error:
            if error.code not in ("bad_answer", "too_late"):
                raise
            say(error.message)
            if error.code == "bad_answer":
                continue
        return True


async def confirm(question: str) -> bool:
    try:
        return bool(await _ask_field(question, {"type": "boolean"}, is_required=True))
    except EOFError:
        return False


async def _ask_field(name: str, field: dict[str, Json], is_required: bool) -> Json:
    options = "y/n" if field["type"] == "boolean" else "/".join(field.get("enum", ()))
    default = f"default {as_text(field['default'])}" if "default" in field else "" if is_required else "optional"
    if field.get("description"):
        say(f"  {field['description']}")
    hint = ", ".join(filter(None, (options, default)))
    while True:
        try:
            text = await _read_line(f"{field.get('title', name)}{f' [{hint}]' if hint else ''}: ")
        except UnicodeDecodeError:
            say("  That is not UTF-8.")
            continue
        if not text:
            if "default" in field or not is_required:
                return field.get("default")
        elif field["type"] == "string":
            return text
        elif field["type"] == "boolean":
            if text.lower() in _YES_OR_NO:
                return _YES_OR_NO[text.lower()]
        else:
            try:
                return decode(text)
            except ValueError:
                say("  That is not a number.")


async def _read_line(prompt: str) -> str:
    """On the event loop, so that the run's other steps, and Ctrl-C, go on working."""
    say(prompt, end="")
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(0, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(0)
    if not (line := os.read(0, 2**16)):
        raise EOFError
    return line.decode().strip()
