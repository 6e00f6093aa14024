"""What passes through the calling model: one call of an example, against making the same calls one by one.

Bytes are those of compact JSON in UTF-8. Each is counted once, though a host sends the conversation again on each turn.

With flowtool: the server's instructions and its whole list of tools (the fixed ones and these five), the call's name
and arguments, and one copy of the reply.

One by one: the three bare tool definitions below, and a call for each step or item of that same run that ran a program,
or read or listed files. A call is the step's type and keys as the file has them; its reply is the step's output as
plain text. The model is taken to do the other steps in its head, for nothing, and never to trim an output with a
command of its own.
"""

import asyncio
import json
import re
import shutil
from pathlib import Path

import yaml

from bench import samples
from bench.project import Project, scratch_folder
from bench.table import markdown

EXAMPLES = Path(__file__).parents[1] / "workflows"
SCALES = (1, 10)
PLAIN_TOOLS = {
    "script": ("Run a command.", ("run", "stdin", "cwd", "env")),
    "read_file": ("Read a file.", ("path",)),
    "list_files": ("List files.", ("glob",)),
}
PLAIN_DEFINITIONS = [
    {"name": name, "description": words, "inputSchema": {"type": "object", "properties": {key: {} for key in keys}}}
    for name, (words, keys) in PLAIN_TOOLS.items()
]


def cases(scale):
    """For each example, its data in words, and its inputs."""
    files, released = samples.FILES * scale, samples.RELEASE_COMMITS * scale
    report = {"file": "orders.csv", "group_by": "region", "sum": "amount"}
    return {
        "csv_report": (f"{samples.ORDERS * scale:,} orders", report),
        "hotspots": (f"{samples.COMMITS * scale:,} commits to {files:,} files", {}),
        "log_triage": (f"{samples.LOG_LINES * scale:,} lines, reduced by a script either way", {}),
        "release_notes": (f"{released:,} commits", {"since": f"HEAD~{released}"}),
        "todos": (f"{files:,} files, about one note each", {}),
    }


def size(value):
    return len(json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode())


async def one_by_one(project, name, run):
    """The bytes of each call and its reply."""
    steps = {step["id"]: step for step in yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())["steps"]}
    receipts = await project.call("workflow_status", run=run, steps=True)
    assert "next_offset" not in receipts
    for receipt in receipts["steps"]:
        step_id, item = re.fullmatch(r"(\w+)(\[\d+\])?", receipt["id"]).groups()
        step = steps[step_id]
        if step["type"] in PLAIN_TOOLS and receipt["status"] == "succeeded" and bool(item) == ("for_each" in step):
            arguments = {key: step[key] for key in PLAIN_TOOLS[step["type"]][1] if key in step}
            output = await project.call("workflow_read", run=run, expr=f"size(bytes(steps['{receipt['id']}'].text))")
            yield size({"name": step["type"], "arguments": arguments}) + output["value"]


async def measure(scale):
    """A row for each example, and the bytes of flowtool's definitions."""
    rows = []
    with scratch_folder() as scratch:
        project = Project(scratch, {name: (EXAMPLES / f"{name}.yaml").read_text() for name in cases(scale)})
        shutil.copy(EXAMPLES / "log_triage.py", project.folder / "workflows")
        samples.write_samples(project.folder, scale)
        async with project.serve() as served:
            tools = (await served.client.list_tools()).tools
            ours = size([tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools])
            ours, theirs = ours + size(served.client.instructions), size(PLAIN_DEFINITIONS)
            for name, (data, inputs) in cases(scale).items():
                reply = await project.call(name, "succeeded", **inputs)
                assert "result" in reply, f"{name} would need a second call to read its result"
                ours_call = size({"name": name, "arguments": inputs}) + size(reply)
                calls = [each async for each in one_by_one(project, name, reply["run"])]
                figures = [f"{len(calls)} : 1"]
                for plain, flowtool in ((sum(calls), ours_call), (sum(calls) + theirs, ours_call + ours)):
                    figures += [f"{plain:,} : {flowtool:,}", f"{flowtool / plain - 1:+.1%}"]
                rows.append([f"`{name}`", data, *figures])
    return rows, ours


async def main():
    (usual, definitions), (large, _) = [await measure(scale) for scale in SCALES]
    heading = ["Example", "Data", "Calls, one by one : flowtool", "Bytes of calls and replies", "Change"]
    rows = [row for both in zip(usual, large, strict=True) for row in both]
    print(markdown([*heading, "With the tool definitions", "Change"], rows))
    print(f"\nTool definitions: {size(PLAIN_DEFINITIONS):,} bytes one by one, {definitions:,} with flowtool.")


if __name__ == "__main__":
    asyncio.run(main())
