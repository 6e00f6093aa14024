"""Real Temporal and S3 servers, and a project whose runs go to them. `pytest --host temporal` loads this."""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from textwrap import dedent

import pytest
from anyio.from_thread import start_blocking_portal

from flowtool.service.service import Service
from support.project import REPOSITORY, Project, eventually

SERVERS = "FLOWTOOL_TEST_SERVERS"
"""Names the folder of servers that are running already."""


@contextmanager
def serving(folder, *options):
    command = [sys.executable, REPOSITORY / "scripts/temporal-servers", folder, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Ready" in line for line in process.stdout), "the servers did not start"
            yield process
        finally:
            process.terminate()


def settled(machine, run):
    """Its reply, once it is no longer running."""

    def look():
        return (reply := machine.call("workflow_status", run=run, wait=1))["status"] != "running" and reply

    return eventually(look, 110)


class Relay:
    """Stands before a server on loopback, to add TLS or to be cut."""

    def __init__(self, behind, tls=None):
        self._behind, self._tls = behind, tls
        self._cut_at = None

    def __enter__(self):
        with ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            self.address = stack.enter_context(portal.wrap_async_context_manager(self._listening()))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @contextmanager
    def cut(self, at=b""):
        """Closes each connection that carries those bytes."""
        self._cut_at = at
        yield
        self._cut_at = None

    @asynccontextmanager
    async def _listening(self):
        server = await asyncio.start_server(self._relay, "127.0.0.1", 0, ssl=self._tls)
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        server.close()

    async def _relay(self, reader, writer):
        behind = await asyncio.open_connection(*self._behind.split(":"))
        with suppress(asyncio.CancelledError):
            await asyncio.gather(self._pipe(reader, behind[1]), self._pipe(behind[0], writer))

    async def _pipe(self, reader, writer):
        with suppress(OSError), closing(writer):
            while (chunk := await reader.read(65536)) and (self._cut_at is None or self._cut_at not in chunk):
                writer.write(chunk)


class Client(Project):
    """With no worker of its own. Those with the same servers and queue are one team."""

    def __init__(self, folder, servers, queue=None):
        super().__init__(folder)
        settings = json.loads((Path(servers) / "servers.json").read_text())
        self.env |= settings["variables"]
        self.temporal = {"address": settings["address"], "task_queue": queue or f"q{os.urandom(6).hex()}"}
        self.engine = {"temporal": self.temporal, "artifacts": "s3://flowtool"}
        self.configure("")

    def configure(self, text):
        text = dedent(text)
        engine = f'"engine": {json.dumps(self.engine)}'
        super().configure(f"{{{engine}, {text[1:]}" if text.startswith("{") else f"{text}\n{engine}\n")


class Staffed(Client):
    """With a worker that shares its checkout, config and environment. It has its own state, unless it needs a process too."""

    def __init__(self, folder, servers):
        super().__init__(folder, servers)
        self._worker, self._worker_env = ExitStack(), None

    def __enter__(self):
        self._own.enter_context(self._worker)
        return super().__enter__()

    def workflow(self, name, text):
        self._staff()
        return super().workflow(name, text)

    def cli(self, *arguments, **options):
        self._staff()
        done = super().cli(*arguments, **options)
        self._flush_spans()
        return done

    def restart(self):
        super().restart()
        self._flush_spans()

    def spawn(self, *arguments, **options):
        self._staff()
        return super().spawn(*arguments, **options)

    def connect(self, *arguments, **options):
        self._staff()
        return super().connect(*arguments, **options)

    def in_process(self, *arguments, **options):
        self._staff()
        return super().in_process(*arguments, **options)

    def _flush_spans(self):
        """A process sends the last of them when it ends."""
        if any(name.startswith("OTEL_") for name in self.env):
            self._worker.close()
            self._worker_env = None

    def _staff(self):
        if self._worker_env != self.env:
            self._worker.close()
            self._worker_env = dict(self.env)
            if any(name.startswith(("PYTHONPATH", "OTEL_")) for name in self.env):  # only a new process heeds these
                process = Project.spawn(self, "worker")
                self._worker.callback(process.wait)
                self._worker.callback(process.terminate)
                process.stderr.readline()
            else:
                portal = self._worker.enter_context(start_blocking_portal())
                self._worker.enter_context(portal.wrap_async_context_manager(self._working()))

    @asynccontextmanager
    async def _working(self):
        service = Service(self.dir, self.env)
        service.places = service.environment.places = replace(service.places, states=self.home / "state/worker")
        await service.runs.runner.enlist([], 100)
        working = asyncio.create_task(service.work())
        try:
            yield
        finally:
            working.cancel()
            with suppress(asyncio.CancelledError):
                await working
            await service.close()


def pytest_configure(config):
    if SERVERS not in os.environ:  # or else this is one of several processes that share them
        config.add_cleanup((stack := ExitStack()).close)
        os.environ[SERVERS] = folder = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(serving(folder))


def pytest_collection_modifyitems(items):
    """The manual says which tests hold for the local host alone, and why."""
    page = (REPOSITORY / "docs/temporal.md").read_text().partition("## Tests")[2]
    local = tuple(name for row in re.findall(r"^\| (.*?) \|", page, re.M) for name in re.findall(r"`(.*?)`", row))
    with_a_host = (item for item in items if {"project", "console"} & set(item.fixturenames))
    items[:] = [item for item in with_a_host if not any(each in item.nodeid for each in local)]


@pytest.fixture
def on_temporal():
    return partial(Staffed, servers=os.environ[SERVERS])
