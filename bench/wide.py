"""Every step type, tool and command, large projects and runs, and a busy server.

A usual project has 10 workflows of 10 steps, 10 schedules, 100 runs and a result of 1,000 rows.
"""

import asyncio
import os
import sqlite3
import sys
import time
from collections import defaultdict
from contextlib import closing
from functools import partial
from statistics import median

from bench import everyday
from bench.contestants import Floor
from bench.contestants.base import write
from bench.jobs import write_rows
from bench.project import Project, ms, scratch_folder
from bench.serving import serve
from bench.table import figure, markdown
from bench.waits import definition
from flowtool.language.settings.limits import Limits
from flowtool.runtime.storage.retention import sweep

STORED_RUNS = 100_000
HEAVY_LIBRARIES = ("pydantic_ai", "openai", "anthropic", "google.genai", "genai_prices", "a2a")

ONE_STEP = "steps: [{id: a, type: value, value: 1}]"
THINKS = """
steps:
  - {id: a, type: model, prompt: Hello}
  - {id: b, type: agent, prompt: Hello}
  - {id: c, type: a2a, url: 'https://example.com', message: Hello}"""
LARGE = {
    "items": """
inputs: {n: integer}
steps: [{id: each, type: value, for_each: lists.range(inputs.n), value: {n: '${{ item }}'}}]
result: ${{ size(steps.each.data) }}""",
    "loop": """
inputs: {n: integer}
steps:
  - id: rounds
    type: loop
    max_iterations: 10000
    until: steps.next.data == inputs.n
    steps: [{id: next, type: value, value: '${{ default(previous, 0) + 1 }}'}]""",
    "join": """
inputs: {n: integer}
steps:
  - {id: users, type: value, value: "${{ lists.range(inputs.n).map(n, {'id': n, 'name': 'user' + string(n)}) }}"}
  - {id: orders, type: value, value: "${{ lists.range(inputs.n).map(n, {'user': n * 7 % inputs.n, 'total': 1}) }}"}
  - id: spent
    type: value
    value: |
      ${{ cel.bind(byUser, steps.orders.data.groupBy(o, o.user),
        steps.users.data.map(u, {'name': u.name, 'spent': default(byUser[u.id], []).map(o, o.total).sum()})) }}
result: ${{ steps.spent.data.map(u, u.spent).sum() }}""",
}
BUSY = {
    "quick": ONE_STEP,
    "slow": """
steps:
  - id: a
    type: value
    value: ${{ cel.bind(many, lists.range(50000), many.exists(a, many.exists(b, a * b < 0))) }}
    on_error: continue
result: ${{ steps.a.error.code == 'expression_timeout' }}""",
    "rows": "steps: [{id: a, type: script, run: [cat, rows.json], parse: json}]\nresult: true",
    "wrapped": "steps: [{id: a, type: script, run: [cat, open, rows.json, close], parse: json}]\nresult: true",
}


async def instant(scratch):
    floor = Floor(scratch / "floor", None, "")
    projects = [everyday.sized_project(scratch, n) for n in everyday.SIZES]
    for project, n in zip(projects, everyday.SIZES, strict=True):
        async with project.serve():
            await everyday.fill(project, n)
    starts, times = [], {command: ([], []) for command in ("--help", "list", "status")}
    for _ in range(5):
        async with serve(floor, floor.home) as served:
            starts.append(served.start_ms)
        for command, samples in times.items():
            for project, sample in zip(projects, samples, strict=True):
                sample.append(await ms(partial(project.cli, command)))
    for command, samples in times.items():
        yield f"`flowtool {command}`, against half the floor's start", list(map(median, samples)), median(starts) / 2


async def files(scratch):
    rows = defaultdict(list)
    for count in (100, 1000):
        project = Project(scratch / str(count), {f"w{n}": definition(10, n) for n in range(count)})
        for title in ("first start", "later start"):
            async with project.serve() as served:
                rows[title].append(served.start_ms)
        async with project.serve() as served:
            search = partial(project.call, "workflow_catalog", query="w17")
            rows["`workflow_catalog`"].append(await ms(search, 3))
            before = sum(served.process.cpu_times()[:2])
            await asyncio.sleep(2)
            rows["CPU in an idle second"].append((sum(served.process.cpu_times()[:2]) - before) * 500)
        rows["`flowtool list`"].append(await ms(partial(project.cli, "list"), 3))
    for title, times in rows.items():
        yield f"100 workflow files: {title}", times, None


async def large(scratch):
    project = Project(scratch, LARGE)

    async def run(name, n):
        reply = await project.finish(name, n=n)
        assert reply["result"] == n, reply
        runs.append(reply["run"])

    async with project.serve():
        for name, n, title in (
            ("items", 10_000, "10,000 items"),
            ("loop", 1000, "A loop of 1,000 rounds"),
            ("join", 1000, "A join of two lists of 1,000 rows"),
        ):
            runs = []
            await run(name, 1)
            yield title, [await ms(partial(run, name, size)) for size in (n, 10 * n)], None
            status = partial(project.call, "workflow_status", steps=True)
            yield f"{title}: its receipts", [await ms(partial(status, run=each)) for each in runs[1:]], None


def _copy_run(journal, count):
    """Copies of the one real run, a second apart, as so many real ones would take minutes."""
    with closing(sqlite3.connect(journal)) as database, database:
        changed = {"id": "printf('%08d', n)", "started": f"started - {count} + n", "ended": f"ended - {count} + n"}
        columns = [changed.get(row[1], row[1]) for row in database.execute("PRAGMA table_info(runs)")]
        numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"
        database.execute(f"{numbers} INSERT INTO runs SELECT {', '.join(columns)} FROM numbers, runs")
        database.execute(f"{numbers} INSERT INTO journal SELECT {changed['id']}, number, entries FROM numbers, journal")


async def _stored_times(project, count):
    project.cli("run", "quick")
    [journal] = project.home.rglob("journal.db")
    _copy_run(journal, count)
    async with project.serve() as served:
        yield "start", served.start_ms
        await project.call("quick")
        yield "a new run", await ms(partial(project.call, "quick"), 9)
        for title, filters in {
            "list": {},
            "list by a status that none has": {"status": "failed"},
            "list by a workflow that has none": {"workflow": "other"},
            "last page": {"offset": count - 10},
        }.items():
            yield title, await ms(partial(project.call, "workflow_status", **filters), 5)
    yield "`flowtool status`", await ms(partial(project.cli, "status"), 3)
    yield "a sweep that keeps all", await ms(partial(sweep, journal.parent, Limits(), time.time()))
    yield "a sweep that removes all", await ms(partial(sweep, journal.parent, Limits(), time.time() + 10**8))
    assert "No runs" in project.cli("status")


async def stored(scratch):
    rows = defaultdict(list)
    for count in (STORED_RUNS // 10, STORED_RUNS):
        project = Project(scratch / str(count), {"quick": ONE_STEP, "other": ONE_STEP})
        async for title, taken in _stored_times(project, count):
            rows[title].append(taken)
    for title, times in rows.items():
        yield f"{STORED_RUNS // 10:,} stored runs: {title}", times, None


async def busy(scratch):
    project = Project(scratch, BUSY, {"limits": {"expression_seconds": 3}})
    write_rows(rows := project.folder / "rows.json")
    rows.write_bytes(b"[" + b",".join([rows.read_bytes()[1:-1]] * 10) + b"]")
    write(project.folder / "open", '{"rows":')
    write(project.folder / "close", "}")
    async with project.serve():
        status = partial(project.call, "workflow_status", run=(await project.call("quick"))["run"])
        for name, title, target in (
            ("slow", "evaluates a slow expression", 250),
            ("rows", "parses 200 MB, a list of rows", 1000),
            ("wrapped", "parses 200 MB, rows inside a map", 1000),
        ):
            running, slowest = asyncio.create_task(project.finish(name)), 0
            while not running.done():
                slowest = max(slowest, await ms(status))
                await asyncio.sleep(0.01)
            assert (await running)["result"] is True
            yield f"The slowest status while a run {title}", [slowest], target


async def libraries(scratch):
    """Until a run needs them, it must make no difference that they are installed, or that a file names their steps."""
    plain = {"quick": ONE_STEP}
    projects = {
        "absent": Project(scratch / "absent", plain),
        "that no file needs": Project(scratch / "unneeded", plain),
        "that no run needs": Project(scratch / "uncalled", plain | {"thinks": THINKS}),
    }
    write(scratch / "sitecustomize.py", f"import sys\nsys.modules.update(dict.fromkeys({HEAVY_LIBRARIES}))")
    projects["absent"].more_variables = {"PYTHONPATH": f"{scratch}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"}
    starts, peaks = defaultdict(list), defaultdict(list)
    for _ in range(5):
        for name, project in projects.items():
            async with project.serve() as served:
                await project.call("quick")
                starts[name].append(served.start_ms)
                peaks[name].append(served.peak_mb() or 0)
    for title, figures, pick in (("Quickest start", starts, min), ("Peak MB", peaks, max)):
        target = 1.05 * pick(figures.pop("absent"))
        for name, each in figures.items():
            yield f"{title} with model and A2A libraries {name}, against 1.05 x without", [pick(each)], target


PARTS = {"steps": everyday.steps, "tools": everyday.tools, "commands": everyday.commands} | {
    part.__name__: part for part in (instant, files, large, stored, busy, libraries)
}


async def main(names):
    if unknown := set(names) - set(PARTS):
        sys.exit(f"There is no part {', '.join(unknown)}. There are: {', '.join(PARTS)}")
    rows = []
    for name in names or PARTS:
        print(f"Measuring: {name}", file=sys.stderr)
        with scratch_folder() as scratch:
            async for title, figures, target in PARTS[name](scratch):
                met = "" if target is None else "yes" if max(figures) <= target else "no"
                rows.append([title, *map(figure, [*figures, None][:2]), figure(target), met])
    print(markdown(["What (ms)", "As named, or usual", "Ten times the size", "Target", "Met"], rows))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
