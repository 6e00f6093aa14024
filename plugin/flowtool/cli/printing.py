"""Replies as text for people. Results go to standard output, and everything else to standard error."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from flowtool.service.replies import Reply
from flowtool.values import Json, encode, readable, visible

DONE, FAILED, BAD_CALL, WAITING, INTERRUPTED = 0, 1, 2, 3, 130

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def plain(text: str) -> str:
    """A step's text must not steer the terminal: colours are dropped, and other controls shown."""
    return visible(_COLOUR.sub("", text))


def say(text: str, end: str = "\n") -> None:
    with suppress(OSError):
        _write(sys.stderr, plain(text) + end)


def show(text: str) -> None:
    try:
        _write(sys.stdout, (plain(text) if sys.stdout.isatty() else text).removesuffix("\n") + "\n")
    except OSError as error:
        say(f"error: standard output can't be written: {error.strerror} [file_error]")
        sys.exit(BAD_CALL)


def _write(stream: TextIO, text: str) -> None:
    """A reader that has left, as `head` does, must not stop a run or change an exit code."""
    try:
        print(text, end="", file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python would try again as it exits
        if not isinstance(error, BrokenPipeError):
            raise


def show_json(reply: Reply) -> None:
    show(encode(reply).decode())


def show_reply(reply: Reply, text: str, arguments: Namespace) -> None:
    show(encode(reply).decode() if arguments.json else text)


def show_value(value: Json) -> None:
    show(readable(value))


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def problem_line(problem: Reply, kind: str = "error") -> str:
    place = f"{problem['file']}:{problem['line']}: " if "file" in problem else ""
    step = f"step {problem['step']}: " if "step" in problem else ""
    return f"{place}{kind}: {step}{problem['message']} [{problem['code']}]"


def say_problems(reply: Reply) -> None:
    for key, kind in (("warnings", "warning"), ("issues", "error")):
        for problem in reply.get(key, ()):
            say(problem_line(problem, kind))
        if more := reply.get(f"more_{key}"):
            say(f"and {more} more {key}")
    if "error" in reply:
        say(problem_line(reply["error"]))


def print_refusal(reply: Reply, arguments: Namespace) -> int:
    if arguments.json:
        show_json(reply)
    else:
        say_problems(reply)
    return BAD_CALL


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
    minutes = int(seconds // 60)
    return f"{minutes} min {int(seconds % 60)} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def size(count: float) -> str:
    for unit in ("B", "KB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} GB"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def usage_words(usage: Reply) -> str:
    cost = "cost unknown" if usage["cost"] is None else f"${usage['cost']:.4f}"
    return f"{usage['tokens']:,} tokens, {cost}"


def receipt_cells(receipt: Reply) -> list[str]:
    notes = [
        f"{receipt.get('items_ended', receipt['items'])}/{receipt['items']} items" if "items" in receipt else "",
        f"{receipt['attempts']} attempts" if receipt.get("attempts", 0) > 1 else "",
        usage_words(receipt["usage"]) if "usage" in receipt else "",
        f"verdict {receipt['verdict']['verdict']}" if "verdict" in receipt else "",
        "reused" if receipt.get("reused") else "",
        f"answered by {receipt['answered_by']}" if "answered_by" in receipt else "",
        receipt["error"]["code"] if "error" in receipt else "",
    ]
    return [
        receipt["id"] + (f" ({receipt['title']})" if "title" in receipt else ""),
        receipt["status"],
        duration(receipt["seconds"]) if "seconds" in receipt else "",
        size(receipt["bytes"]) if "bytes" in receipt else "",
        ", ".join(filter(None, notes)),
    ]
