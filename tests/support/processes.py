"""Watching the processes that steps start."""

import psutil

from support.project import eventually

# One child in the script's group, one that leaves it, and one that drops its environment.
GRANDCHILDREN = """
    sleep 300 & echo $! >> pids
    python -c 'import os, time; os.setsid(); time.sleep(300)' & echo $! >> pids
    env -i sleep 300 & echo $! >> pids
    echo $$ >> pids
    wait
"""


def pids_in(project, count=4):
    eventually(lambda: project.read("pids").count("\n") >= count)
    return [int(pid) for pid in project.read("pids").split()]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def all_gone(pids):
    eventually(lambda: not any(map(is_alive, pids)))
