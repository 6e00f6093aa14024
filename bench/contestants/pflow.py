import json
import os
import subprocess

from bench import jobs
from bench.contestants.base import FLOOR_SERVER, TRUE, Contestant, write
from bench.serving import isolated


class Pflow(Contestant):
    name = "pflow"
    requirements = ("pflow-cli==0.16.0",)

    def prepare(self, rows):
        script = node("shell", block=("shell command", TRUE))
        each_value = code("int", "${item}", "{'n': given}", batch={"items": list(range(jobs.ITEMS))})
        batch = {
            "items": list(range(jobs.SCRIPT_ITEMS)),
            "parallel": True,
            "max_concurrent": jobs.SCRIPTS_AT_ONCE,
        }
        high_scores = f"{{'n': len([r for r in json.loads(given) if r['score'] >= {jobs.LOWEST_SCORE}])}}"
        values = [code("int", source, "{'n': given}") for source in sources(jobs.CHAIN)]
        workflows = {
            "step": (values[:1], "result.n"),
            "chain": (values, "result.n"),
            "items": ([each_value], "success_count"),
            "scripts": ([script] * jobs.CHAIN, "exit_code"),
            "script_items": ([node("shell", block=("shell command", TRUE), batch=batch)], "success_count"),
            "tools": ([node("mcp-floor-echo", n=source) for source in sources(jobs.TOOL_CALLS)], "result.n"),
            "filter": (
                [
                    node("shell", block=("shell command", f"cat '{rows}'")),
                    code("str", "${s0.stdout}", high_scores),
                ],
                "result.n",
            ),
        }
        self._register_downstream()
        return {
            job: (
                "workflow_execute",
                {"workflow": write(self.folder / f"{job}.pflow.md", document(job, *parts))},
            )
            for job, parts in workflows.items()
        }

    def command(self):
        return [self.programs / "pflow", "mcp", "serve"]

    def variables(self, home):
        return {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}

    def answer(self, reply):
        return int(reply.content[0].text.partition("Workflow output:")[2].strip().partition("\n")[0])

    def _register_downstream(self):
        write(self.home / ".pflow/mcp-servers.json", {"mcpServers": {"floor": FLOOR_SERVER}})
        env = {"PATH": os.environ["PATH"]} | isolated(self.home) | self.variables(self.home)
        with self.log.open("a") as log:
            sync = [self.programs / "pflow", "mcp", "sync", "floor"]
            subprocess.run(sync, env=env, cwd=self.folder, stdout=log, stderr=log, check=True)


def sources(length):
    return [jobs.VALUE, *(f"${{s{index}.result.n}}" for index in range(length - 1))]


def node(kind, block=None, **keys):
    lines = [f"- type: {kind}", *(f"- {key}: {json.dumps(value)}" for key, value in keys.items())]
    return "\n".join([*lines, "", f"```{block[0]}", block[1], "```"] if block else lines)


def code(kind, given, result, **keys):
    source = f"import json\ngiven: {kind}\nresult: dict = {result}"
    return node("code", block=("python code", source), inputs={"given": given}, **keys)


def document(job, nodes, field):
    steps = [f"### s{index}\n\nA step of the job.\n\n{text}" for index, text in enumerate(nodes)]
    output = f"### n\n\nThe answer.\n\n- source: ${{s{len(nodes) - 1}.{field}}}"
    return "\n\n".join([f"# {job}", f"The {job} job.", "## Steps", *steps, "## Outputs", output]) + "\n"
