"""What steps cost on Temporal, against bare activities, and how their throughput grows with workers."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from statistics import median

import psutil
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker

from flowtool.api import Project

CHAIN, ROUNDS = 50, 5
LATENCY, SLOTS, ITEMS = 0.5, 16, 640
STEPS = {
    "read": "type: read_file, path: a.txt",
    "write": "type: write_file, path: b.txt, content: b, idempotent: false",
}


@activity.defn
async def nothing() -> None:
    pass


@workflow.defn(sandboxed=False)
class Bare:
    @workflow.run
    async def run(self, count: int) -> None:
        for _ in range(count):
            await workflow.execute_activity(nothing, start_to_close_timeout=timedelta(minutes=1))


@contextmanager
def started(command, word, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options) as process:
        try:
            assert any(word in line for line in process.stdout), f"{command} did not start"
            yield process
        finally:
            process.terminate()


class Bench:
    def __init__(self, folder):
        self.folder, self.project = folder, folder / "project"
        self.servers = json.loads((folder / "servers/servers.json").read_text())
        (self.project / "workflows").mkdir(parents=True)
        (self.project / "a.txt").write_text("a")

    def machine(self, queue):
        home = Path(tempfile.mkdtemp(dir=self.folder))
        engine = {"temporal": {"address": self.servers["address"], "task_queue": queue}, "artifacts": "s3://flowtool"}
        (home / "config.yaml").write_text(json.dumps({"engine": engine}))
        return {"PATH": os.environ["PATH"], "FLOWTOOL_HOME": str(home), **self.servers["variables"]}

    def worker(self, queue, slots):
        command = [sys.executable, "-m", "flowtool", "worker", "--slots", str(slots)]
        return started(command, "Carrying on", cwd=self.project, env=self.machine(queue))

    def write(self, name, text):
        (self.project / f"workflows/{name}.yaml").write_text(text)


async def timed(doing):
    began = time.perf_counter()
    reply = await doing
    assert reply is None or reply["status"] == "succeeded", reply
    return time.perf_counter() - began


async def cost_per_step(bench):
    for name, keys in STEPS.items():
        bench.write(name, "steps:\n" + "".join(f"- {{id: s{n}, {keys}}}\n" for n in range(CHAIN)))
    client, seconds = await Client.connect(bench.servers["address"]), {name: [] for name in ("bare", *STEPS)}
    bare = Worker(client, task_queue="bare", workflows=[Bare], activities=[nothing])
    with bench.worker("chain", 100):
        async with bare, Project(bench.project, environ=bench.machine("chain")) as project:
            for number in range(ROUNDS):
                chain = client.execute_workflow(Bare.run, CHAIN, id=f"bare{number}", task_queue="bare")
                seconds["bare"].append(await timed(chain))
                for name in STEPS:
                    seconds[name].append(await timed(project.run(name)))
    for name, each in seconds.items():
        ratio = median(each) / median(seconds["bare"])
        print(f"{name}: {median(each) / CHAIN * 1000:.1f} ms a step, {ratio:.2f} times a bare activity", flush=True)


async def answer_slowly(reader, writer):
    await reader.readuntil(b"\r\n\r\n")
    await asyncio.sleep(LATENCY)
    writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\nconnection: close\r\n\r\nok")
    writer.close()


async def throughput(bench, servers, workers, slots):
    web = await asyncio.start_server(answer_slowly, "127.0.0.1", 0, backlog=1000)
    url, queue = f"http://127.0.0.1:{web.sockets[0].getsockname()[1]}/", f"flow{workers}x{slots}"
    step = f"{{id: a, type: http, url: '{url}', for_each: lists.range(inputs.n), concurrency: 256}}"
    bench.write("requests", f"inputs: {{n: integer}}\nconcurrency: 256\nsteps: [{step}]\nresult: done")
    with ExitStack() as stack:
        crew = [psutil.Process(stack.enter_context(bench.worker(queue, slots)).pid) for _ in range(workers)]
        async with web, Project(bench.project, environ=bench.machine(queue)) as project:
            await project.run("requests", {"n": workers * slots})
            before = cpu(crew), cpu(servers)
            seconds = await timed(project.run("requests", {"n": ITEMS}))
            spent = [(cpu(each) - was) / ITEMS * 1000 for each, was in zip((crew, servers), before, strict=True)]
            megabytes = max(each.memory_info().rss for each in crew) / 10**6
    print(
        f"{workers} x {slots} slots: {ITEMS / seconds:.0f} steps/s (at most {workers * slots / LATENCY:.0f});"
        f" CPU a step: workers {spent[0]:.1f} ms, servers {spent[1]:.1f} ms; {megabytes:.0f} MB a worker",
        flush=True,
    )


def cpu(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


async def main():
    script = Path(__file__).parents[1] / "scripts/temporal-servers"
    with (
        tempfile.TemporaryDirectory() as folder,
        started([sys.executable, script, f"{folder}/servers"], "Ready") as both,
    ):
        bench = Bench(Path(folder))
        await cost_per_step(bench)
        for workers, slots in ((1, SLOTS), (2, SLOTS), (4, SLOTS), (1, 100)):
            await throughput(bench, psutil.Process(both.pid).children(), workers, slots)


if __name__ == "__main__":
    asyncio.run(main())
