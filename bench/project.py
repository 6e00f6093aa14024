"""A scratch project with a home of its own, used through MCP and the command line."""

import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from platformdirs import user_cache_path

from bench.contestants.base import write
from bench.serving import isolated, serve

PROGRAMS = Path(sys.executable).parent


@contextmanager
def scratch_folder():
    """Not in the system's temporary folder: that is often in memory, where syncing a journal costs nothing."""
    (cache := user_cache_path("flowtool-bench")).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="run-", dir=cache) as folder:
        yield Path(folder)


class Project:
    def __init__(self, scratch, workflows, config=None):
        self.folder, self.home, self.log = scratch / "project", scratch / "home", scratch / "stderr.log"
        write(self.home / "flowtool/config.yaml", config or {})
        self.folder.mkdir()
        self.more_variables = {}
        for name, text in workflows.items():
            write(self.folder / f"workflows/{name}.yaml", text)

    def command(self):
        return [PROGRAMS / "flowtool", "serve"]

    def variables(self, home):
        path = f"{PROGRAMS}{os.pathsep}{os.defpath}"
        return {"FLOWTOOL_HOME": str(home / "flowtool"), "PATH": path, "NO_PROXY": "127.0.0.1"} | self.more_variables

    @asynccontextmanager
    async def serve(self):
        async with serve(self, self.home) as served:
            self._client = served.client
            yield served

    async def call(self, tool, /, expect=None, **arguments):
        """The reply, which must have the status `expect`, or else be no error."""
        result = await self._client.call_tool(tool, arguments)
        reply = result.structured_content
        assert reply.get("status") == expect if expect else not result.is_error, (tool, reply)
        return reply

    async def finish(self, workflow, /, **inputs):
        return await self.call("workflow_start", "succeeded", workflow=workflow, inputs=inputs, wait=120)

    def spawn(self, *arguments):
        return subprocess.Popen(
            [PROGRAMS / "flowtool", *arguments],
            cwd=self.folder,
            env=isolated(self.home) | self.variables(self.home),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def cli(self, *arguments, code=0):
        process = self.spawn(*arguments)
        printed, _ = process.communicate()
        assert process.returncode == code, (arguments, printed[-2000:])
        return printed


async def ms(action, repeats=1):
    """The median time of a function that may be asynchronous."""
    times = []
    for _ in range(repeats):
        began = perf_counter()
        if hasattr(outcome := action(), "__await__"):
            await outcome
        times.append((perf_counter() - began) * 1000)
    return median(times)
