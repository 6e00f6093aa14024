"""What holds for a workflow's own step holds inside a child, and inside a workflow that an agent calls."""

import json
from base64 import b64encode

import pytest

from support.models import Scripted, call, one, use_model
from support.people import consent
from support.processes import GRANDCHILDREN, all_gone, pids_in
from support.project import eventually
from support.scripts import until_exists
from support.toolboxes import configure, stdio_entry
from support.wire import Wire

ASK = "{id: q, type: ask, message: Go on?}"


class Nest:
    """The workflow `outer`, which calls `inner` as a child or as an agent's tool, and gives what came of it."""

    def __init__(self, project, model):
        self.project, self.model = project, model

    def write(self, inner, **inputs):
        self.project.workflow("inner", inner)
        if self.model:
            self.model.says(call("inner", **inputs), lambda sent: sent["messages"][-1]["content"])
            self.project.workflow("outer", one("agent", tools=["inner"]))
        else:
            self.project.write("inputs.json", json.dumps(inputs))
            passed = {name: f"${{{{ steps.given.data.{name} }}}}" for name in inputs}
            given = {"id": "given", "type": "read_file", "path": "inputs.json"}
            child = {"id": "it", "type": "workflow", "workflow": "inner", "inputs": passed}
            self.project.workflow("outer", json.dumps({"steps": [given, child]}))

    def run(self, inner, **inputs):
        self.write(inner, **inputs)
        return self.project.call("outer")

    def answer_after_restart(self, waiting):
        self.project.restart()
        return self.project.call("workflow_answer", run=waiting["run"], answer="yes")

    def result(self, reply):
        return json.loads(reply["result"])["result"] if self.model else reply["result"]

    def error(self, reply):
        return reply["result"] if self.model else json.dumps(reply["error"])


@pytest.fixture(params=["child", "agent"])
def nest(request, project, monkeypatch):
    monkeypatch.setattr("flowtool.service.service._FIRST_LOOK_SECONDS", 0.01)
    if request.param == "child":
        yield Nest(project, None)
        return
    with Scripted() as model:
        use_model(project, model.entry())
        yield Nest(project, model)


def test_values_keep_their_types_and_characters_across_a_restart(project, nest):
    data = {"zip": "007", "id": 12345678901234567890, "none": None, "list": [1, 1.5, True, "on"]}
    text = 'a; touch x $(touch x) it\'s\n"q": ${{ 1 + 1 }}'
    inner = f"""
        inputs: {{data: object, text: string}}
        steps:
          - {{id: typed, type: script, run: [echo, 1.10, 010, no, 2027-01-02]}}
          - {ASK}
          - {{id: said, type: script, run: 'printf %s "$TEXT"', env: {{TEXT: "${{{{ inputs.text }}}}"}}}}
        result: ${{{{ [inputs.data, steps.said.text, steps.typed.text] }}}}
    """
    reply = nest.answer_after_restart(nest.run(inner, data=data, text=text))
    assert json.dumps(nest.result(reply)) == json.dumps([data, text, "1.10 010 no 2027-01-02"])
    assert not (project.dir / "x").exists()


def test_a_downstream_server_keeps_its_state_and_its_json_text_is_readable(project, nest):
    configure(project, box=stdio_entry("sessions"))
    inner = """
        steps:
          - {id: first, type: tool, tool: box.count, args: {key: k}}
          - {id: page, type: tool, tool: box.numbers, args: {up_to: 2}}
          - {id: second, type: tool, tool: box.count, args: {key: k}}
        result: ${{ [steps.second.data.count, steps.page.data.numbers] }}
    """
    assert nest.result(nest.run(inner)) == [2, [1, 2]]


def test_a_value_too_large_for_a_program_is_named(nest):
    inner = """
        steps:
          - {id: big, type: script, run: seq 400000}
          - {id: a, type: script, run: "true", env: {BIG: "${{ steps.big.text }}"}}
    """
    error = nest.error(nest.run(inner))
    assert "env.BIG" in error
    assert "stdin" in error


def test_a_missing_field_lists_what_is_there_after_a_restart(nest):
    inner = f"inputs: {{row: object}}\nsteps: [{ASK}]\nresult: ${{{{ inputs.row.absent }}}}"
    assert "present" in nest.error(nest.answer_after_restart(nest.run(inner, row={"present": 1})))


def test_a_misspelt_key_is_an_issue_with_its_file_and_line_and_costs_no_other_tool(project, nest):
    project.workflow("other", "steps: [{id: a, type: value, value: 1}]")
    issues = nest.run("steps:\n  - {id: a, type: script, run: touch ran, timout: 1}")["issues"]
    assert "timout" in json.dumps(issues)
    assert "inner.yaml" in json.dumps(issues)
    assert "other" in project.session.tools()


def test_a_key_gives_the_same_run_after_a_restart(project, nest):
    nest.write(f"steps: [{{id: a, type: script, run: echo >> ran}}, {ASK}]")
    first = project.call("workflow_start", workflow="outer", idempotency_key="k")
    project.restart()
    assert project.call("workflow_start", workflow="outer", idempotency_key="k") == first
    assert project.read("ran") == "\n"


def test_a_cancel_ends_the_whole_process_tree(project, nest):
    project.write("tree.sh", GRANDCHILDREN)
    nest.write("steps: [{id: a, type: script, run: [bash, tree.sh]}]")
    run = project.call("workflow_start", workflow="outer", wait=0)["run"]
    pids = pids_in(project)
    assert project.call("workflow_control", run=run, action="cancel")["status"] == "cancelled"
    all_gone(pids)


def test_a_crashed_run_is_taken_over_with_its_processes_ended_and_none_touched_the_protocol(project, nest):
    project.write("tree.sh", f"cat; echo not json\n{GRANDCHILDREN}")
    nest.write("steps: [{id: a, type: script, run: [bash, tree.sh]}]")
    wire = Wire(project)
    run = wire.call("workflow_start", workflow="outer", wait=0)["run"]
    pids = pids_in(project)
    assert wire.call("workflow_status", run=run)["status"] == "running"
    wire.kill()
    [wait] = project.call("workflow_status", run=run, wait=30)["waiting"]
    assert (wait["kind"], wait["id"].endswith("/a")) == ("interrupted", True)
    all_gone(pids)


@pytest.mark.parametrize("nest", ["child"], indirect=True)
def test_a_client_that_vanishes_in_a_call_loses_nothing(project, nest):
    nest.write(f"steps: [{{id: a, type: script, run: 'echo >> ran; {until_exists('go')}; echo done'}}]")
    wire = Wire(project)
    wire.send_call("outer")
    eventually(lambda: project.read("ran"))
    wire.process.stdout.close()
    wire.close_input()
    project.write("go", "")
    assert wire.process.wait(30) == 0
    [run] = project.call("workflow_status")["runs"]
    assert nest.result(project.call("workflow_status", run=run["run"], wait=30)) == "done"
    assert project.read("ran") == "\n"


def test_an_approval_outlasts_a_restart_is_a_persons_and_counts_once(project, nest):
    inner = """
        steps:
          - {id: before, type: script, run: echo before >> log}
          - {id: ok, type: approval, message: Go on?}
          - {id: after, type: script, run: echo after >> log}
    """
    waiting = nest.run(inner)
    answer = {"run": waiting["run"], "id": waiting["waiting"][0]["id"], "answer": {"approved": True}}
    project.restart()
    assert project.call("workflow_answer", **answer)["error"]["code"] == "person_required"
    assert consent(project, waiting)[0]["status"] == "succeeded"
    assert project.call("workflow_answer", **answer)["error"]["code"] == "too_late"
    assert project.read("log") == "before\nafter\n"


def test_a_wait_expires_across_a_restart_and_a_cancelled_one_takes_no_answer(project, nest):
    nest.write("steps: [{id: q, type: ask, message: Go on?, timeout: 0.3, default: nobody}]")
    run = project.call("outer")["run"]
    project.restart()
    eventually(lambda: "result" in project.call("workflow_status", run=run))
    assert nest.result(project.call("workflow_status", run=run)) == "nobody"
    waiting = nest.run(f"steps: [{ASK}]")
    project.call("workflow_control", run=waiting["run"], action="cancel")
    assert nest.answer_after_restart(waiting)["error"]["code"] == "too_late"


def test_a_secret_stays_masked_for_a_process_that_never_had_it(project, nest):
    secret = project.env["HIDDEN"] = "p@ss word/1234"
    inner = f"""
        steps:
          - {{id: a, type: script, run: 'echo "$S"; printf %s "$S" | base64', env: {{S: "${{{{ secrets.HIDDEN }}}}"}}}}
          - {ASK}
          - {{id: b, type: script, run: 'cat >&2; exit 1', stdin: "${{{{ steps.a.text }}}}"}}
    """
    waiting = nest.run(inner)
    del project.env["HIDDEN"]
    reply = nest.answer_after_restart(waiting)
    assert "***" in nest.error(reply)
    seen = json.dumps([reply, project.receipts(reply["run"]), nest.model and nest.model.asked])
    assert secret not in seen
    assert b64encode(secret.encode()).decode()[:16] not in seen
