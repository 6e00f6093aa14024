"""Finds the processes that a step started by a mark in their environment, which outlives its parent."""

import os
import signal
from collections.abc import Collection, Mapping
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


def end_groups(groups: Mapping[int, float]) -> None:
    """Each with when it began, so that a later process with the same number is spared."""
    import psutil

    for group, began in groups.items():
        with suppress(psutil.Error, OSError):
            is_same = not psutil.pid_exists(group) or abs(psutil.Process(group).create_time() - began) < 2
            if is_same and began > psutil.boot_time():
                os.killpg(group, signal.SIGKILL)
