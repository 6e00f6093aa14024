"""A run's progress on standard error: redrawn in place on a terminal, plain lines anywhere else."""

import sys
import time
from datetime import datetime
from typing import Self

from flowtool.cli.printing import duration, plain, receipt_cells, say
from flowtool.service.replies import Reply
from flowtool.service.runs.progress import News

_MARKS = {
    "succeeded": ("✓", "green"),
    "failed": ("✗", "red"),
    "skipped": ("-", "dim"),
    "cancelled": ("-", "yellow"),
    "waiting": ("?", "yellow"),
}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class PlainDisplay:
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def update(self, news: News) -> None:
        for line in _output_lines(news):
            say(line)
        for receipt in news.ended:
            say("  ".join(filter(None, receipt_cells(receipt))))


class TerminalDisplay(PlainDisplay):
    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def update(self, news: News) -> None:
        from rich.text import Text

        def line(receipt: Reply) -> Text:
            mark, colour = _MARKS.get(receipt["status"], (_SPINNER[int(time.time() * 10) % len(_SPINNER)], "cyan"))
            name, _, took, *notes = receipt_cells(receipt)
            took = took or duration(time.time() - datetime.fromisoformat(receipt["started"]).timestamp())
            return Text.assemble(
                (mark, colour), " ", plain(name), "  ", ("  ".join(filter(None, [took, *notes])), "dim")
            )

        done = [*(Text(plain(each), "dim") for each in _output_lines(news)), *map(line, news.ended)]
        if done:
            self._live.console.print(Text("\n").join(done))
        self._live.update(Text("\n").join(map(line, news.going)), refresh=True)


def display() -> PlainDisplay:
    return TerminalDisplay() if sys.stderr.isatty() else PlainDisplay()


def _output_lines(news: News) -> list[str]:
    return [f"{step} | {line}" for step, text in news.lines for line in text.splitlines()]
