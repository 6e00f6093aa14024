"""How fast the console's pages answer in a large project. Run as `python -m bench.console`."""

import asyncio
import os
import re
import subprocess
import sys
from html import unescape
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import httpx

from bench.table import markdown
from flowtool.service.runs.starting import Options
from flowtool.service.service import Service

RUNS, WAITS, ITEMS, OUTPUT_BYTES = 10_000, 200, 5_000, 100_000_000
TARGET_MS = 200
REPEATS = 9

WORKFLOWS = {
    "small": "inputs: {n: integer}\nsteps: [{id: n, type: value, value: '${{ 1 / (inputs.n % 10) }}'}]",
    "asks": "steps: [{id: ok, type: approval, message: Go on?, details: {files: [a, b, c]}}]",
    "items": f"steps: [{{id: each, type: script, idempotent: true, for_each: lists.range({ITEMS}), run: [echo, hi]}}]",
    "large": f"steps: [{{id: log, type: script, run: 'head -c {OUTPUT_BYTES} <(yes a line of a long log)'}}]",
}


async def fill(project, environment):
    """Real runs, through the service. Gives the latest of each workflow."""
    (project / "workflows").mkdir()
    for name, text in WORKFLOWS.items():
        (project / f"workflows/{name}.yaml").write_text(text)
    batches = [("small", [{"n": n} for n in range(100)])] * ((RUNS - WAITS) // 100)
    batches += [("asks", [{}] * WAITS), ("items", [{}]), ("large", [{}])]
    service, latest = Service(project, environment), {}
    try:
        for name, batch in batches:
            runs = await service.runs.start(await service.workflow(name), batch, Options())
            replies = [await service.runs.wait(run, None) for run in runs]
            assert replies[-1]["status"] in ("succeeded", "waiting"), replies[-1]
            latest[name] = runs[-1]
    finally:
        await service.close()
    return latest


def pages(runs):
    items, large = f"/runs/{runs['items']}", f"/runs/{runs['large']}"
    return {
        f"Inbox, {WAITS} open waits": "/",
        "Runs": "/runs",
        "Runs, last page": f"/runs?offset={RUNS}",
        "Runs, filtered": "/runs?workflow=small&status=failed&offset=900",
        "A small run": f"/runs/{runs['small']}",
        f"The run of {ITEMS:,} items": items,
        "Its last page of items": f"{items}?step=each&tab=steps&offset={ITEMS}",
        "One item": f"{items}?step=each[{ITEMS - 1}]",
        "A query over the items": f"{items}?tab=query&expr=size(steps.each.data)",
        "The run with a 100 MB output": f"{large}?step=log",
        "The output's last page": f"{large}?step=log&offset={OUTPUT_BYTES}",
        "Workflows": "/workflows",
        "A workflow": "/workflows/small",
        "The editor": "/workflows/small/edit",
        "Schedules": "/schedules",
    }


def milliseconds(client, path):
    began = perf_counter()
    reply = client.get(path)
    elapsed = (perf_counter() - began) * 1000
    reply.raise_for_status()
    assert not (error := re.search(r'id="panel".*class="notice error".*', reply.text, re.DOTALL)), unescape(error[0])
    return elapsed


def main():
    with TemporaryDirectory() as folder:
        project = Path(folder, "project")
        project.mkdir()
        environment = {"PATH": os.environ["PATH"], "FLOWTOOL_HOME": f"{folder}/home"}
        print(f"Making {RUNS:,} runs", file=sys.stderr)
        runs = asyncio.run(fill(project, environment))
        command = [sys.executable, "-m", "flowtool", "console", "--port", "0", "--no-open"]
        with subprocess.Popen(command, cwd=project, env=environment, stdout=subprocess.PIPE, text=True) as console:
            try:
                url, _, token = console.stdout.readline().strip().partition("#token=")
                with httpx.Client(
                    base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False
                ) as client:
                    times = {
                        title: [milliseconds(client, path) for _ in range(1 + REPEATS)]
                        for title, path in pages(runs).items()
                    }
            finally:
                console.terminate()
    rows = [
        [title, f"{first:.0f}", f"{median(later):.0f}", "yes" if max(first, *later) < TARGET_MS else "no"]
        for title, (first, *later) in times.items()
    ]
    print(markdown(["Page", "First visit (ms)", "Later (median ms)", f"All under {TARGET_MS} ms"], rows))
    return any(row[-1] == "no" for row in rows)


if __name__ == "__main__":
    sys.exit(main())
