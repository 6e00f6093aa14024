"""What waiting runs cost: memory, start-up, an idle server, answering, takeover; and what checking costs."""

import asyncio
import json
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median

import psutil
from mcp import Client, StdioServerParameters
from platformdirs import user_cache_path

from bench.serving import isolated

WORKFLOWS = {
    "ask": "steps: [{id: q, type: ask, message: Which, timeout: 30d}]",
    "many": "inputs: {n: integer}\nsteps: [{id: q, type: ask, message: Which, for_each: lists.range(inputs.n)}]",
    "stuck": "steps: [{id: a, type: script, idempotent: true, run: 'mkdir began && sleep 60 || touch again'}]",
}


class Server:
    def __init__(self, client, process, start_ms):
        self.client, self.process, self.start_ms = client, process, start_ms

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.structured_content
        return result.structured_content


@asynccontextmanager
async def serve(project, home):
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "flowtool", "serve"],
        cwd=project,
        env=isolated(project / home) | {"FLOWTOOL_HOME": str(project / home)},
    )
    others, began = set(psutil.Process().children()), time.perf_counter()
    async with Client(command, mode="legacy") as client:
        await client.list_tools()
        [process] = set(psutil.Process().children()) - others
        yield Server(client, process, (time.perf_counter() - began) * 1000)


async def waiting_runs(project):
    for home, batches in {"one": [1], "many": [100] * 100}.items():
        async with serve(project, home) as server:
            for size in batches:
                runs = (await server.call("workflow_start", workflow="ask", batch=[{}] * size))["runs"]
                assert {each["status"] for each in runs} == {"waiting"}
    starts, megabytes, busy = {"one": [], "many": []}, {}, {}
    for home in ["one", "many"] * 7:
        async with serve(project, home) as server:
            starts[home].append(server.start_ms)
    for home in starts:
        async with serve(project, home) as server:
            await asyncio.sleep(2)
            before = sum(server.process.cpu_times()[:2])
            await asyncio.sleep(10)
            busy[home] = (sum(server.process.cpu_times()[:2]) - before) * 10
            megabytes[home] = server.process.memory_info().rss / 1e6
    yield "10,000 waiting runs add to start-up", f"{median(starts['many']) - median(starts['one']):.0f} ms", "100 ms"
    yield "10,000 waiting runs add to memory", f"{megabytes['many'] - megabytes['one']:.1f} MB", "20 MB"
    yield "An idle server with 10,000 waiting runs", f"{busy['many']:.1f}% of a core", "1%"


async def answering(project):
    async with serve(project, "answers") as server:
        for count in (100, 1000, 10_000):
            run, began = (await server.call("many", n=count))["run"], time.perf_counter()
            for index in range(count):
                reply = await server.call("workflow_answer", run=run, id=f"q[{index}]", answer="x")
            assert reply["status"] == "succeeded"
            each = (time.perf_counter() - began) * 1000 / count
            yield f"Answering {count:,} waits of one run", f"{each:.2f} ms each", "level"


async def takeover(project):
    async def appears(name):
        while not (project / name).exists():
            await asyncio.sleep(0.005)

    async with serve(project, "takeover"), serve(project, "takeover") as doomed:
        await doomed.call("workflow_start", workflow="stuck", wait=0)
        await appears("began")
        await asyncio.sleep(1)
        doomed.process.kill()
        began = time.perf_counter()
        await appears("again")
        yield "From kill -9 until another server repeats the step", f"{time.perf_counter() - began:.2f} s", "2 s"


def definition(count, salt):
    """Scripts, values and requests that read each other. The salt keeps any cache of expressions out of it."""
    steps = [{"id": "s0", "type": "script", "run": ["git", "log"]}]
    for number in range(1, count):
        before = f"steps.s{number - 1}.text"
        kinds = [
            {"type": "script", "run": 'grep "$WORD"', "stdin": f"${{{{ {before} + '{salt}' }}}}", "env": {"WORD": "a"}},
            {"type": "value", "value": f"${{{{ {before}.split(',').filter(x, size(x) > {salt}) }}}}"},
            {"type": "http", "url": f"https://example.com/${{{{ size({before}) + {salt} }}}}", "retry": 3},
        ]
        steps.append({"id": f"s{number}", **kinds[number % 3]})
    return "steps:\n" + "".join(f"  - {json.dumps(step)}\n" for step in steps)


async def checking(project):
    async with serve(project, "checking") as server:
        for count, target in ((50, "20 ms"), (2000, "in proportion")):
            times = []
            for salt in range(8):
                text, began = definition(count, salt), time.perf_counter()
                await server.call("workflow_compose", definition=text, dry_run=True)
                times.append((time.perf_counter() - began) * 1000)
            yield f"Checking {count:,} steps, through workflow_compose", f"{median(times[1:]):.1f} ms", target


async def main():
    jobs = {job.__name__: job for job in (waiting_runs, answering, takeover, checking)}
    (cache := user_cache_path("flowtool-bench")).mkdir(parents=True, exist_ok=True)
    print("| What | Measured | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        (workflows := Path(folder) / "workflows").mkdir()
        for name, text in WORKFLOWS.items():
            (workflows / f"{name}.yaml").write_text(text)
        for name in sys.argv[1:] or jobs:
            async for row in jobs[name](Path(folder)):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
