from bench import jobs
from bench.contestants.base import TRUE, Contestant, write


class WorkflowsMcp(Contestant):
    name = "workflows-mcp"
    requirements = ("workflows-mcp==10.0.0", "mcp<2")

    def prepare(self, rows):
        # It has no pure step, so its cheapest stands in: reading a file of nine bytes. It has no tool step.
        read = {
            "type": "ReadJSONState",
            "inputs": {"path": write(self.folder / "n.json", f'{{"n": {jobs.VALUE}}}')},
        }
        script = {"type": "Shell", "inputs": {"command": TRUE, "shell": False}}
        each_script = {"for_each": list(range(jobs.SCRIPT_ITEMS)), "max_parallel": jobs.SCRIPTS_AT_ONCE}
        high_scores = f"fromjson | selectattr('score', 'ge', {jobs.LOWEST_SCORE}) | list | length"
        last = f"blocks.s{jobs.CHAIN - 1}.outputs"
        workflows = {
            "step": ([read], "blocks.s0.outputs.data.n"),
            "chain": ([read] * jobs.CHAIN, f"{last}.data.n"),
            "items": ([read | {"for_each": list(range(jobs.ITEMS))}], "blocks.s0.metadata.count"),
            "scripts": ([script] * jobs.CHAIN, f"{last}.exit_code"),
            "script_items": ([script | each_script], "blocks.s0.metadata.count"),
            "filter": (
                [{"type": "Shell", "inputs": {"command": f"cat '{rows}'", "shell": False}}],
                f"blocks.s0.outputs.stdout | {high_scores}",
            ),
        }
        calls = {}
        for job, (blocks, result) in workflows.items():
            name = job.replace("_", "-")
            workflow = {
                "name": name,
                "description": f"The {job} job.",
                "blocks": [
                    {"id": f"s{index}", "depends_on": [f"s{index - 1}"] if index else [], **block}
                    for index, block in enumerate(blocks)
                ],
                "outputs": {"n": {"value": "{{" + result + "}}", "type": "num"}},
            }
            write(self.folder / "workflows" / f"{name}.yaml", workflow)
            calls[job] = ("execute_workflow", {"workflow": name})
        return calls

    def command(self):
        return [self.programs / "workflows-mcp"]

    def variables(self, home):
        return {"WORKFLOWS_TEMPLATE_PATHS": str(self.folder / "workflows")}

    def answer(self, reply):
        return reply.structured_content["outputs"]["n"]
