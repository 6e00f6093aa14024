import asyncio
import json
import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from temporalio.client import Client as Temporal

from support.temporal import SERVERS, Client, serving


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    if SERVERS in os.environ:
        yield os.environ[SERVERS]
    else:
        with serving(folder := tmp_path_factory.mktemp("servers")):
            yield folder


class Team:
    """Machines that share the servers and a queue. Each has a checkout, a home and an environment of its own."""

    def __init__(self, folder, servers, stack):
        self._folder, self.servers, self._stack = folder, servers, stack
        self.queue = f"q{os.urandom(6).hex()}"
        self.world = folder / "world"
        """What steps act on, as `$WORLD`."""
        self.world.mkdir()
        self.settings, self.env = {}, {}
        self.artifacts = "s3://flowtool"
        self._count = 0

    @property
    def store_address(self):
        return f"127.0.0.1:{json.loads(Path(self.servers, 'servers.json').read_text())['ports']['s3']}"

    def machine(self, **env):
        self._count += 1
        (folder := self._folder / f"machine{self._count}").mkdir()
        machine = self._stack.enter_context(Client(folder, self.servers, self.queue))
        machine.temporal |= self.settings
        machine.engine["artifacts"] = self.artifacts
        machine.configure("")
        machine.env |= {"WORLD": str(self.world), "MACHINE": folder.name, **self.env, **env}
        self.address = machine.temporal["address"]
        return machine

    def worker(self, *options, machine=None, **env):
        machine = machine or self.machine(**env)
        process = machine.spawn("worker", *options)
        assert b"on Temporal" in (said := process.stderr.readline()), said
        process.machine = machine
        return process

    def lines(self, name):
        return (self.world / name).read_text().split() if (self.world / name).exists() else []

    def terminate(self, run):
        async def terminate():
            await (await Temporal.connect(self.address)).get_workflow_handle(f"{self.queue}/{run}").terminate()

        asyncio.run(terminate())

    def histories(self, run):
        """From the first to the last."""

        async def fetch():
            client, found, execution = await Temporal.connect(self.address), [], None
            while execution != "":
                handle = client.get_workflow_handle(f"{self.queue}/{run}", run_id=execution)
                found.append(history := await handle.fetch_history())
                execution = history.events[0].workflow_execution_started_event_attributes.continued_execution_run_id
            return found[::-1]

        return asyncio.run(fetch())


@pytest.fixture
def team(tmp_path, servers):
    with ExitStack() as stack:
        yield Team(tmp_path, servers, stack)


@pytest.fixture
def share(team, tmp_path):
    """A folder, as the team's store."""
    (folder := tmp_path / "share").mkdir()
    team.artifacts = str(folder)
    return folder


@pytest.fixture
def start_temporal(team, share, tmp_path):
    """Gives the team a server of its own, which it may kill and start again."""
    team.servers = tmp_path / "servers"
    with ExitStack() as stack:
        yield lambda: stack.enter_context(serving(team.servers, "--only", "temporal"))
