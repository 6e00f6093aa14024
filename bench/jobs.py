"""What is measured, what a right answer is, and what flowtool aims for."""

import json
from dataclasses import dataclass

VALUE = 42
CHAIN = 100
ITEMS = 1000
SCRIPT_ITEMS = 300
SCRIPTS_AT_ONCE = 8
TOOL_CALLS = 20
ROWS = 100_000
LOWEST_SCORE = 90

FLOOR = "floor"
BEST_PEER = "best peer"


@dataclass(frozen=True)
class Job:
    name: str
    title: str
    target: float
    """The most that flowtool may take, as a multiple of `baseline`."""
    baseline: str
    answer: int | None = None
    """None for a job that is not a call."""


FIRST_START = Job("first_start", "Start to first tool list, new state folder", 1.15, FLOOR)
START = Job("start", "Start to first tool list, later", 1.15, FLOOR)
MEMORY = Job("memory", "Peak memory over the calls, MB", 1, BEST_PEER)
JOBS = [
    FIRST_START,
    START,
    Job("step", "One pure step", 2.5, FLOOR, VALUE),
    Job("chain", f"{CHAIN} pure steps in a chain", 0.25, BEST_PEER, VALUE),
    Job("items", f"{ITEMS:,} pure items", 0.25, BEST_PEER, ITEMS),
    Job("scripts", f"{CHAIN} scripts in a chain", 1.2, FLOOR, 0),
    Job("script_items", f"{SCRIPT_ITEMS} script items, {SCRIPTS_AT_ONCE} at once", 1.3, FLOOR, SCRIPT_ITEMS),
    Job("tools", f"{TOOL_CALLS} downstream tool calls", 0.05, BEST_PEER, VALUE),
    Job(
        "filter",
        f"Filter {ROWS:,} rows (20 MB) from a script",
        0.8,
        FLOOR,
        ROWS * (100 - LOWEST_SCORE) // 100,
    ),
    MEMORY,
]


def write_rows(path):
    rows = [
        {"id": n, "name": f"user{n}", "score": n % 100, "active": n % 3 == 0, "note": f"{n:0>123}"} for n in range(ROWS)
    ]
    path.write_text(json.dumps(rows))
