from bench import jobs
from bench.contestants.base import FLOOR_SERVER, TRUE, Contestant, write


class Flowtool(Contestant):
    name = "flowtool"

    def prepare(self, rows):
        script = {"type": "script", "run": [TRUE]}
        each_value = {"type": "value", "for_each": f"lists.range({jobs.ITEMS})", "value": {"n": cel("item")}}
        each_script = {"for_each": f"lists.range({jobs.SCRIPT_ITEMS})", "concurrency": jobs.SCRIPTS_AT_ONCE}
        high_scores = f"size(steps.s0.data.filter(row, row.score >= {jobs.LOWEST_SCORE}))"
        workflows = {
            "step": (chain(1, "value", type="value"), "steps.s0.data.n"),
            "chain": (chain(jobs.CHAIN, "value", type="value"), f"steps.s{jobs.CHAIN - 1}.data.n"),
            "items": ([each_value], "size(steps.s0.data)"),
            "scripts": ([script] * jobs.CHAIN, f"steps.s{jobs.CHAIN - 1}.exit_code"),
            "script_items": ([script | each_script], "size(steps.s0.data)"),
            "tools": (
                chain(jobs.TOOL_CALLS, "args", type="tool", tool="floor.echo"),
                f"steps.s{jobs.TOOL_CALLS - 1}.data.n",
            ),
            "filter": (
                [{"type": "script", "run": ["cat", rows]}, {"type": "value", "value": cel(high_scores)}],
                "steps.s1.data",
            ),
        }
        write(self.folder / "flowtool.yaml", {"mcp_servers": {"floor": FLOOR_SERVER}})
        for job, (steps, result) in workflows.items():
            workflow = {
                "description": f"The {job} job.",
                "inputs": {"n": "integer"},
                "steps": [{"id": f"s{index}", **step} for index, step in enumerate(steps)],
                "result": cel(result),
            }
            write(self.folder / "workflows" / f"{job}.yaml", workflow)
        return {job: (job, {"n": jobs.VALUE}) for job in workflows}

    def command(self):
        return [self.programs / "flowtool", "serve", "--project", self.folder]

    def variables(self, home):
        return {"FLOWTOOL_HOME": str(home / "flowtool")}

    def answer(self, reply):
        return reply.structured_content["result"]


def cel(expression):
    return "${{ " + expression + " }}"


def chain(length, key, **step):
    """Steps that each hand on `n`, under `key`."""
    sources = ["inputs.n", *(f"steps.s{index}.data.n" for index in range(length - 1))]
    return [{**step, key: {"n": cel(source)}} for source in sources]
