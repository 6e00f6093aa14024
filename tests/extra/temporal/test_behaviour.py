"""The tests of the local host, run again with the `project` fixture on Temporal."""

import os
import subprocess
import sys

from support.project import REPOSITORY
from support.temporal import SERVERS

SUITES = ["runs", "steps", "composing", "models", "faces", "schedules", "console", "test_examples.py"]
SUITES += ["hardship/test_unruly_programs.py"]


def test_it_behaves_as_on_the_local_host(servers):
    command = [sys.executable, "-m", "pytest", "--host=temporal", "--numprocesses=4", "--dist=worksteal", "-q"]
    command += [f"tests/{suite}" for suite in SUITES]
    environ = os.environ | {SERVERS: str(servers)}
    done = subprocess.run(command, cwd=REPOSITORY, env=environ, capture_output=True, text=True, timeout=3000)
    assert done.returncode == 0, done.stdout[-40_000:]
