"""A scratch project and home, reached as users reach them: through an MCP client or the CLI."""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from textwrap import dedent

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from flowtool.server.app import App
from flowtool.service.service import Service

REPOSITORY = Path(__file__).parents[2]
FLOWTOOL = [sys.executable, "-m", "flowtool"]


def eventually(condition, seconds=30):
    """For what another process does and gives no event of."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


class Session:
    """The SDK's client, for tests without `await`."""

    def __init__(self, portal, client):
        self.portal = portal
        self.client = client

    def call(self, tool, /, **arguments):
        return self.start_call(tool, **arguments).result(120)

    def start_call(self, tool, /, **arguments):
        return self.portal.start_task_soon(self._call, tool, arguments)

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    async def _call(self, tool, arguments):
        result = await self.client.call_tool(tool, arguments)
        reply, [text] = result.structured_content, result.content
        assert json.loads(text.text) == reply
        assert len(text.text.encode()) <= 10_000
        assert result.is_error == ("error" in reply or "issues" in reply)
        return reply


class Project:
    def __init__(self, folder):
        self.dir = folder.resolve() / "my project"
        self.home = folder.resolve() / "home"
        self.dir.mkdir()
        self.home.mkdir()
        self.env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(self.home),
            "FLOWTOOL_HOME": str(self.home),
            "LANG": "C.UTF-8",
        }
        self._own = ExitStack()
        self._server = ExitStack()
        self._session = None
        self._count = 0

    def __enter__(self):
        self.portal = self._own.enter_context(start_blocking_portal())
        self._own.callback(self.restart)
        return self

    def __exit__(self, *_):
        self._own.close()

    def write(self, path, content):
        """`path` is from the project folder, or absolute. Text is dedented."""
        target = self.dir / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return target

    def read(self, path):
        return (self.dir / path).read_text() if (self.dir / path).exists() else ""

    def workflow(self, name, text):
        return self.write(f"workflows/{name}.yaml", dedent(text).lstrip("\n"))

    def configure(self, text):
        """Write the user's config."""
        self.write(self.home / "config.yaml", text)

    @property
    def session(self):
        """With a server in this process, which takes `env` as it is on first use."""
        self._session = self._session or self._server.enter_context(self.in_process())
        return self._session

    def restart(self):
        self._session = None
        self._server.close()

    def call(self, tool, /, **arguments):
        return self.session.call(tool, **arguments)

    def run(self, text, /, **inputs):
        self._count += 1
        self.workflow(f"job{self._count}", text)
        return self.call(f"job{self._count}", **inputs)

    def result(self, text, /, **inputs):
        reply = self.run(text, **inputs)
        assert reply.get("status") == "succeeded", reply
        return reply["result"]

    def error(self, text, /, **inputs):
        reply = self.run(text, **inputs)
        assert reply.get("status") == "failed", reply
        return reply["error"]

    def issues(self, text):
        reply = self.run(text)
        assert "issues" in reply, reply
        return reply["issues"]

    def receipts(self, run):
        return {each["id"]: each for each in self.call("workflow_status", run=run, steps=True)["steps"]}

    def cli(self, *arguments, stdin=""):
        command = [*FLOWTOOL, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.dir, env=self.env, input=stdin, capture_output=True, text=True, timeout=120
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def cli_json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    def spawn(self, *arguments, **options):
        """A flowtool process that ends with the test at the latest."""
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen([*FLOWTOOL, *arguments], cwd=self.dir, env=self.env, **(streams | options))
        self._own.enter_context(process)
        self._own.callback(process.kill)
        return process

    @contextmanager
    def connect(self, mode="auto", **options):
        """To `flowtool serve` in a process of its own."""
        server = StdioServerParameters(command=FLOWTOOL[0], args=[*FLOWTOOL[1:], "serve"], cwd=self.dir, env=self.env)
        with self.portal.wrap_async_context_manager(Client(server, mode=mode, cache=None, **options)) as client:
            yield Session(self.portal, client)

    @contextmanager
    def in_process(self, mode="auto", **options):
        @asynccontextmanager
        async def serving():
            service = Service(self.dir, self.env)
            working = asyncio.create_task(service.work())
            try:
                async with Client(App(service).server, mode=mode, cache=None, **options) as client:
                    yield client
            finally:
                working.cancel()
                with suppress(asyncio.CancelledError):
                    await working
                await service.close()

        with self.portal.wrap_async_context_manager(serving()) as client:
            yield Session(self.portal, client)
