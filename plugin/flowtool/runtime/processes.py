"""Finds the processes that a step started by a mark in their environment, which outlives its parent."""

import os
import signal
from collections.abc import Collection
from contextlib import suppress

STEP_MARK = "FLOWTOOL_STEP"
SERVER_MARK = "FLOWTOOL_OWNER"
_ROUNDS = 50


def step_mark(run_id: str, key: str) -> str:
    return f"{run_id}/{key}"


def end_marked(variable: str, marks: Collection[str]) -> None:
    """Kill them and their groups, and look again until none is left, as one may have been forking."""
    import psutil

    for _ in range(_ROUNDS):
        found = False
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if pid != os.getpid() and psutil.Process(pid).environ().get(variable) in marks:
                    found = True
                    if (group := os.getpgid(pid)) != os.getpgrp():
                        os.killpg(group, signal.SIGKILL)
                    os.kill(pid, signal.SIGKILL)
        if not found:
            return
