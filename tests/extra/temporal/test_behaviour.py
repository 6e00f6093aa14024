"""The tests of the local host, run again with the `project` fixture on Temporal."""

import os
import subprocess
import sys

import pytest

from support.project import REPOSITORY
from support.temporal import SERVERS

SUITES = ["runs", "steps", "composing", "models", "faces", "schedules", "console", "test_examples.py"]


@pytest.mark.parametrize("suite", SUITES)
def test_it_behaves_as_on_the_local_host(servers, suite):
    command = [sys.executable, "-m", "pytest", "--host=temporal", "--numprocesses=3", "-q", f"tests/{suite}"]
    environ = os.environ | {SERVERS: str(servers)}
    done = subprocess.run(command, cwd=REPOSITORY, env=environ, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout[-20_000:]
