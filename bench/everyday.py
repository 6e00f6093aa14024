"""Every step type, tool and command, at a usual size and at ten times that. Part of `wide`."""

from functools import partial
from itertools import count
from time import perf_counter

from bench.contestants.base import FLOOR_SERVER, TRUE, write
from bench.project import Project, ms
from bench.stand_in import stand_in
from bench.waits import definition

USUAL = 10
SIZES = (USUAL, 10 * USUAL)

_INNER = "[{id: inner, type: value, value: '${{ item }}'}]"
_STEPS = {
    "value": "value: '${{ item }}'",
    "script": f"run: ['{TRUE}']",
    "tool": "tool: floor.echo, args: {n: '${{ item }}'}",
    "http": "url: 'URL/${{ item }}'",
    "write_file": "path: 'out/${{ item }}.json', content: '${{ lists.range(1000) }}'",
    "read_file": "path: 'out/${{ item }}.json'",
    "list_files": "glob: 'workflows/*'",
    "model": "prompt: Hello",
    "agent": "prompt: Hello, tools: [read_file]",
    "a2a": "url: 'URL', message: Hello",
    "approval": "message: Well, approver: anyone",
    "ask": "message: Which",
    "signal": "name: go",
    "sleep": "duration: 0.001",
    "branch": f"cases: [{{when: item >= 0, steps: {_INNER}}}]",
    "group": f"steps: {_INNER}",
    "loop": f"steps: {_INNER}, until: index == 2, max_iterations: 3",
    "workflow": "workflow: child",
    "remember": "values: {last: '${{ item }}'}",
}
_ANSWERS = {"approval": {"approved": True}, "ask": "this", "signal": 1}
_STOPS = "steps: [{id: end, type: stop, result: 1}]"


async def steps(scratch):
    bodies = {name: f"type: {name}, {keys}" for name, keys in _STEPS.items()}
    bodies["stop"] = "type: workflow, workflow: stops"
    with stand_in() as url:
        workflows = {
            f"use_{name}": "inputs: {n: integer}\n"
            f"steps: [{{id: s, for_each: lists.range(inputs.n), {body.replace('URL', url)}}}]"
            for name, body in bodies.items()
        }
        workflows |= {"child": "steps: [{id: a, type: value, value: 1}]", "stops": _STOPS}
        model = {"model": "openai-chat:stand-in", "base_url": f"{url}/v1"}
        project = Project(scratch, workflows, {"mcp_servers": {"floor": FLOOR_SERVER}, "models": {"default": model}})

        async def use(name, n):
            reply = await project.call(f"use_{name}", n=n)
            while reply["status"] == "waiting":
                wait = reply["waiting"][0]["id"]
                reply = await project.call("workflow_answer", run=reply["run"], id=wait, answer=_ANSWERS[name])
            assert reply["status"] == "succeeded", reply

        async with project.serve():
            for name in bodies:
                first = await ms(partial(use, name, 1))
                times = [await ms(partial(use, name, n), 3) for n in SIZES]
                yield f"`{name}` step, {USUAL} items (first use: {first:,.0f})", times, None


_WORKFLOWS = {
    "rows": """
inputs: {n: integer}
steps:
  - {id: rows, type: value, value: "${{ lists.range(inputs.n * 100).map(n, {'id': n, 'name': 'row' + string(n)}) }}"}
  - {id: each, type: value, for_each: lists.range(inputs.n), value: '${{ item }}'}
  - {id: keep, type: remember, values: {seen: '${{ steps.each.data }}'}}
result: ${{ steps.rows.data }}""",
    "asks": "steps: [{id: q, type: ask, message: Which}]",
}


def sized_project(scratch, n):
    """With n workflows of 10 steps and one of n, which has n test cases."""
    others = {f"other_{number}": definition(10, number) for number in range(n)}
    values = "steps:\n" + "".join(f"  - {{id: s{number}, type: value, value: {number}}}\n" for number in range(n))
    config = {"policy": {"grant": ["schedule"]}}
    project = Project(scratch / str(n), _WORKFLOWS | others | {"long": values}, config)
    cases = [{"name": f"case {number}", "expect": {"result": n - 1}} for number in range(n)]
    write(project.folder / "workflows/long.test.yaml", cases)
    return project


async def fill(project, n):
    """Leaves 10 n waiting runs and n schedules. Gives a run of 100 n rows, and the waiting ones."""
    waiting = []
    for _ in range(10):
        waiting += (await project.call("workflow_start", workflow="asks", batch=[{}] * n))["runs"]
    for number in range(n):
        await project.call("workflow_schedule", action="set", workflow="asks", id=f"s{number}", cron="0 0 29 2 *")
    return (await project.finish("rows", n=n))["run"], [each["run"] for each in waiting]


async def _tool_times(project, n):
    async with project.serve() as served:
        run, waiting = await fill(project, n)
        call, salts, cancelled = project.call, count(1000), []

        async def cancel():
            cancelled.append(waiting.pop())
            await call("workflow_control", "cancelled", run=cancelled[-1], action="cancel")

        actions = {
            "tools/list": partial(served.client.list_tools, cache_mode="bypass"),
            "A workflow's own tool": partial(call, "long"),
            "`workflow_catalog`, search": partial(call, "workflow_catalog", query="other"),
            "`workflow_catalog`, one entry": partial(call, "workflow_catalog", name="long"),
            "`workflow_compose`": lambda: call("workflow_compose", definition=definition(n, next(salts))),
            "`workflow_start`, batch": partial(call, "workflow_start", workflow="asks", batch=[{}] * n),
            "`workflow_status`, list": partial(call, "workflow_status"),
            "`workflow_status`, steps": partial(call, "workflow_status", run=run, steps=True),
            "`workflow_answer`": lambda: call("workflow_answer", "succeeded", run=waiting.pop(), answer="this"),
            "`workflow_read`": partial(call, "workflow_read", run=run, expr="result.filter(r, r.id % 2 == 0)"),
            "`workflow_control`, cancel": cancel,
            "`workflow_control`, retry": lambda: call("workflow_control", run=cancelled.pop(), action="retry"),
            "`workflow_schedule`, list": partial(call, "workflow_schedule", action="list"),
        }
        return {name: await ms(action, 5) for name, action in actions.items()}


async def _command_times(project, n):
    async with project.serve():
        run, waiting = await fill(project, n)
    commands = [
        *("check", "test long", "catalog other", "graph long", "schema", "trust --list", "doctor", "schedule list"),
        *(f"run rows -i n={n}", f"status {run}", f"read {run}", "state rows", f'answer {waiting[0]} --value "x"'),
        *("install cursor", "init --from todos"),
    ]
    codes = dict.fromkeys(commands, 0) | {f"cancel {waiting[1]}": 1, f"retry {waiting[1]}": 3}
    times = {}
    for command, code in codes.items():
        name, *rest = command.split()
        times[name + " RUN" * (name == "status")] = await ms(partial(project.cli, name, *rest, code=code))
    with stand_in() as url:
        write(project.folder / "flowtool.yaml", {"mcp_servers": {"hosted": {"url": url}}})
        times["login --logout"] = await ms(partial(project.cli, "login", "hosted", "--logout"))
    times["worker"] = _until_it_says(project, "Carrying on", "worker")
    times["console"] = _until_it_says(project, "http://", "console", "--no-open", "--port", "0")
    return {f"`flowtool {name}`": time for name, time in times.items()}


def _until_it_says(project, words, *arguments):
    began = perf_counter()
    with project.spawn(*arguments) as process:
        try:
            assert any(words in line for line in process.stdout), arguments
            return (perf_counter() - began) * 1000
        finally:
            process.terminate()


async def _at_both_sizes(measure, scratch):
    usual, large = [await measure(sized_project(scratch, n), n) for n in SIZES]
    for name in usual:
        yield name, [usual[name], large[name]], None


tools = partial(_at_both_sizes, _tool_times)
commands = partial(_at_both_sizes, _command_times)
