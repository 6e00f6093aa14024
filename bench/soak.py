"""Keeps one server under 50 concurrent callers, and fails if a call goes wrong or anything grows.

Usage: python -m bench.soak [MINUTES]
"""

import argparse
import asyncio
import os
import random
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
from mcp import Client, StdioServerParameters

from bench.contestants.base import FLOOR_SERVER, write

CALLERS = 50
MEAN_PAUSE_SECONDS = 1.0
LARGE_LINES = 100_000
# How far the last third may lie above the middle one, besides a tenth: what calls in flight explain.
SLACK = {"memory MB": 2, "descriptors": 8, "threads": 2, "processes": 4, "disk MB": 10}

N = "${{ inputs.n }}"
WORKFLOWS = {
    "pure": ([{"type": "value", "for_each": "lists.range(20)", "value": N}], "steps.s0.data[19]"),
    "script": ([{"type": "script", "run": ["echo", N]}], "steps.s0.data"),
    "large": (
        [{"type": "script", "run": ["seq", LARGE_LINES]}],
        f"size(steps.s0.lines) - {LARGE_LINES} + inputs.n",
    ),
    "tool": ([{"type": "tool", "tool": "floor.echo", "args": {"n": N}}], "steps.s0.data.n"),
    "child": ([{"type": "workflow", "workflow": "script", "inputs": {"n": N}}], "steps.s0.data"),
    "sleep": ([{"type": "sleep", "duration": 1.5}], "inputs.n"),
    "wait": ([{"type": "ask", "message": "Which?", "schema": {"type": "integer"}}], "steps.s0.data"),
    "cancel": ([{"type": "script", "run": "sleep 600 & wait"}], "inputs.n"),
}
MIX = {"pure": 6, "script": 4, "large": 1, "tool": 4, "child": 1, "sleep": 1, "wait": 2, "cancel": 1}


def prepare(folder, keep_seconds):
    write(folder / "home" / "config.yaml", {"limits": {"keep_seconds": keep_seconds}})
    write(folder / "flowtool.yaml", {"mcp_servers": {"floor": FLOOR_SERVER}})
    for name, (steps, result) in WORKFLOWS.items():
        workflow = {
            "description": f"The {name} job.",
            "inputs": {"n": "integer"},
            "steps": [{"id": f"s{index}", **step} for index, step in enumerate(steps)],
            "result": "${{ " + result + " }}",
        }
        write(folder / "workflows" / f"{name}.yaml", workflow)
    env = {"PATH": os.environ["PATH"], "FLOWTOOL_HOME": str(folder / "home")}
    return StdioServerParameters(command=sys.executable, args=["-m", "flowtool", "serve"], cwd=folder, env=env)


async def do_job(client, job, n):
    async def call(tool, **arguments):
        return (await client.call_tool(tool, arguments)).structured_content

    if job == "cancel":
        run = (await call("workflow_start", workflow=job, inputs={"n": n}, wait=0.1))["run"]
        reply = await call("workflow_control", run=run, action="cancel")
        is_right = reply.get("status") == "cancelled"
    else:
        reply = await call(job, n=n)
        if job == "wait":
            reply = await call("workflow_answer", run=reply["run"], answer=n)
        is_right = reply.get("result") == n
    if not is_right:
        raise ValueError(reply)


async def keep_calling(client, seed, until, counts):
    dice = random.Random(seed)
    while time.monotonic() < until:
        await asyncio.sleep(dice.uniform(0, 2 * MEAN_PAUSE_SECONDS))
        [job] = dice.choices(list(MIX), list(MIX.values()))
        counts["jobs"] += 1
        try:
            await asyncio.wait_for(do_job(client, job, dice.randrange(10**9)), 60)
        except Exception as error:
            counts["errors"] += 1
            print(f"{job}: {error!r}", file=sys.stderr)


def measure(server, home):
    disk = 0
    for parent, _, names in os.walk(home):
        for name in names:
            with suppress(FileNotFoundError):
                disk += os.stat(os.path.join(parent, name)).st_size
    return {
        "memory MB": server.memory_info().rss / 1e6,
        "descriptors": server.num_fds(),
        "threads": server.num_threads(),
        "processes": len(server.children(recursive=True)),
        "disk MB": disk / 1e6,
    }


async def soak(folder, seconds):
    """Gives the counts of jobs and errors, and a hundred samples."""
    counts, samples = Counter(), []
    async with Client(prepare(folder, keep_seconds=min(60, seconds / 10))) as client:
        [server] = psutil.Process().children()
        began = time.monotonic()
        callers = asyncio.gather(*(keep_calling(client, seed, began + seconds, counts) for seed in range(CALLERS)))
        server.cpu_percent()
        print(*(f"{title:>12}" for title in ("seconds", "jobs", "errors", "CPU %", *SLACK)))
        for number in range(1, 101):
            await asyncio.sleep(began + seconds * number / 100 - time.monotonic())
            samples.append(await asyncio.to_thread(measure, server, folder / "home"))
            if number % 10 == 0:
                row = time.monotonic() - began, counts["jobs"], counts["errors"], server.cpu_percent()
                print(*(f"{figure:12.0f}" for figure in (*row, *samples[-1].values())), flush=True)
        await callers
    return counts, samples


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("minutes", type=float, nargs="?", default=10)
    with TemporaryDirectory() as folder:
        counts, samples = asyncio.run(soak(Path(folder), parser.parse_args().minutes * 60))
    print(f"\n{counts['jobs']:,} jobs, {counts['errors']} errors. Medians of the middle and the last third:")
    has_grown = False
    for name, slack in SLACK.items():  # the first third is for caches to fill and retention to begin
        middle, last = (median(sample[name] for sample in part) for part in (samples[34:67], samples[67:]))
        grows = last > middle * 1.1 + slack
        has_grown |= grows
        print(f"{name:>12} {middle:8.1f} {last:8.1f}  {'GROWS' if grows else 'flat'}")
    sys.exit(1 if has_grown or counts["errors"] else 0)


if __name__ == "__main__":
    main()
