"""What holds for a workflow's own steps holds after `kill -9`, inside a child, and for an agent's tools."""

import json
from base64 import b64encode
from urllib.parse import quote

import pytest

from support.checking import repaired
from support.models import call, one
from support.people import consent
from support.processes import GRANDCHILDREN, all_gone, pids_in
from support.project import eventually
from support.scripts import until_exists
from support.toolboxes import configure, stdio_entry
from support.wire import Wire

ASK = "{id: q, type: ask, message: Go on?}"
DATA = {"zip": "007", "id": 12345678901234567890, "none": None, "list": [1, 1.5, True, "on"]}
TEXT = 'a; touch x $(touch x) it\'s\n"q": ${{ 1 + 1 }}'

nested = pytest.mark.parametrize("nest", ["child", "agent"], indirect=True)


def answer(project, waiting, value="yes"):
    return project.call("workflow_answer", run=waiting["run"], answer=value)


def test_values_keep_their_types_and_characters_across_a_kill(project, nest):
    inner = f"""
        inputs: {{data: object, text: string}}
        steps:
          - {{id: copy, type: script, run: cat, stdin: "${{{{ inputs.data }}}}"}}
          - {ASK}
          - {{id: typed, type: script, run: [echo, 1.10, 010, no, 2027-01-02]}}
          - {{id: said, type: script, run: 'printf %s "$TEXT"', env: {{TEXT: "${{{{ inputs.text }}}}"}}}}
        result: ${{{{ [inputs.data, steps.copy.data, steps.said.text, steps.typed.text] }}}}
    """
    reply = answer(project, nest.killed_while_waiting(inner, data=DATA, text=TEXT))
    assert json.dumps(nest.result(reply)) == json.dumps([DATA, DATA, TEXT, "1.10 010 no 2027-01-02"])
    assert not (project.dir / "x").exists()


def test_a_value_that_cannot_be_used_is_named_after_a_kill(project, nest):
    inner = f"""
        inputs: {{row: object}}
        steps:
          - {{id: big, type: script, run: seq 400000}}
          - {ASK}
          - {{id: passed, type: script, run: "true", env: {{BIG: "${{{{ steps.big.text }}}}"}}, on_error: continue}}
          - {{id: absent, type: value, value: "${{{{ inputs.row.absent }}}}", on_error: continue}}
          - {{id: sum, type: value, value: "${{{{ inputs.row.id + 1 }}}}", on_error: continue}}
        result: ${{{{ [steps.passed.error.message, steps.absent.error.message, steps.sum.error.message] }}}}
    """
    passed, absent, overflow = nest.result(answer(project, nest.killed_while_waiting(inner, row=DATA)))
    assert all(word in passed for word in ("env.BIG", "stdin", ".path"))
    assert "zip" in absent
    assert "64" in overflow


def test_a_downstream_server_keeps_its_state_until_it_dies_and_goes_with_a_killed_flowtool(project, nest):
    configure(project, box=stdio_entry("sessions"))
    inner = f"""
        steps:
          - {{id: first, type: tool, tool: box.count, args: {{key: k}}}}
          - {{id: page, type: tool, tool: box.numbers, args: {{up_to: 2}}}}
          - {{id: second, type: tool, tool: box.count, args: {{key: k}}}}
          - {{id: crash, type: tool, tool: box.crash, args: {{last_words: bye}}, on_error: continue}}
          - {{id: child, type: tool, tool: box.start_child}}
          - {ASK}
        result: ${{{{ [steps.second.data.count, steps.page.data.numbers, steps.crash.error.code, steps.child.data.pid] }}}}
    """
    *seen, child = nest.result(answer(project, nest.killed_while_waiting(inner)))
    assert seen == [2, [1, 2], "server_lost"]
    all_gone([child])


def test_an_agents_own_calls_keep_their_values_and_explain_their_failures_across_a_kill(project, model):
    configure(project, box=stdio_entry("sessions"))
    model.says(
        call("box__echo", value=DATA),
        call("box__numbers", up_to=2),
        call("box__count", key="k"),
        call("box__count", key="k"),
        call("box__crash", last_words="out of cheese"),
        call("ask", message="Go on?"),
        call("query_result", call="it/tool[0]", expression="data.value"),
        call("query_result", call="it/tool[1]", expression="data.numbers"),
        call("script", run=["printf", "%s", TEXT]),
        call("query_result", call="it/tool[0]", expression="data.value.absent"),
        call("script", run=["echo", "x" * 140_000]),
        "Done.",
    )
    project.workflow("job", one("agent", tools=["box.*", "script", "ask"]))
    waiting = (wire := Wire(project)).call("job")
    wire.kill()
    assert answer(project, waiting)["result"] == "Done."
    *_, count, crash, _, data, numbers, text, absent, too_large = model.results()
    given = [json.loads(each)["result"] for each in (count, data, numbers, text)]
    assert json.dumps(given) == json.dumps([{"count": 2}, DATA, [1, 2], TEXT])
    assert "out of cheese" in crash
    assert "zip" in absent
    assert "run.1" in too_large
    assert "stdin" in too_large


@nested
def test_a_misspelt_key_costs_no_other_tool_and_its_issue_says_which_file_to_repair(project, nest):
    project.workflow("other", "steps: [{id: a, type: value, value: 1}]")
    inner = "steps:\n  - {id: a, type: script, run: echo ran, timout: 60}"
    assert "workflows/inner.yaml:2: `timout`" in nest.run(inner)["issues"][0]["message"]
    project.restart()
    assert [name for name in project.session.tools() if "workflow_" not in name] == ["other"]
    broken = project.call("workflow_catalog")["broken"]
    assert [each["name"] for each in broken if "timout" in each["reason"]] == ["inner", "outer"]
    [issue] = project.call("inner")["issues"]
    project.write(issue["file"], repaired(inner, issue["repair"]))
    assert nest.result(project.call("outer")) == "ran"


@pytest.fixture(params=["child", "agent's workflow", "agent's script"])
def tree(request, project):
    """`outer` runs a script that reads stdin, prints what is no message, and starts grandchildren."""
    project.write("tree.sh", f"cat; echo not json\n{GRANDCHILDREN}")
    project.workflow("inner", "steps: [{id: a, type: script, run: [bash, tree.sh]}]")
    if request.param == "child":
        project.workflow("outer", "steps: [{id: it, type: workflow, workflow: inner}]")
        return
    first = call("script", run=["bash", "tree.sh"]) if "script" in request.param else call("inner")
    request.getfixturevalue("model").says(first, "Done.")
    project.workflow("outer", one("agent", tools=["inner", "script"]))


@pytest.mark.usefixtures("tree")
@pytest.mark.parametrize("ending", ["cancel", "timeout"])
def test_the_whole_process_tree_ends_with_its_step(project, jump, ending):
    run = project.call("workflow_start", workflow="outer", wait=0)["run"]
    pids = pids_in(project)
    if ending == "cancel":
        assert project.call("workflow_control", run=run, action="cancel")["status"] == "cancelled"
    else:
        jump(601, "monotonic")
    all_gone(pids)


@pytest.mark.usefixtures("tree")
def test_a_run_killed_in_a_step_is_found_by_its_key_and_taken_over_with_its_processes_ended(project):
    wire = Wire(project)
    run = wire.call("workflow_start", workflow="outer", idempotency_key="k", wait=0)["run"]
    pids = pids_in(project)
    assert wire.call("workflow_status", run=run)["status"] == "running"
    wire.kill()
    again = project.call("workflow_start", workflow="outer", idempotency_key="k")
    assert (again["run"], [each["kind"] for each in again["waiting"]]) == (run, ["interrupted"])
    all_gone(pids)
    assert pids_in(project) == pids


@nested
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


def test_an_approval_in_a_loop_outlasts_a_kill_is_a_persons_and_counts_once(project, nest):
    inner = """
        steps:
          - {id: before, type: script, run: echo before >> log}
          - {id: rounds, type: loop, until: index == 0, steps: [{id: ok, type: approval, message: Go on?}]}
          - {id: after, type: script, run: echo after >> log}
    """
    waiting = nest.killed_while_waiting(inner)
    yes = {"run": waiting["run"], "id": waiting["waiting"][0]["id"], "answer": {"approved": True}}
    assert project.call("workflow_answer", **yes)["error"]["code"] == "person_required"
    assert project.read("log") == "before\n"
    assert consent(project, waiting)[0]["status"] == "succeeded"
    assert project.call("workflow_answer", **yes)["error"]["code"] == "too_late"
    assert project.read("log") == "before\nafter\n"


def test_a_wait_expires_across_a_kill_and_a_cancelled_one_takes_no_answer(project, nest, jump):
    inner = "steps: [{id: q, type: ask, message: Go on?, timeout: 1h, default: nobody}]"
    expired = nest.killed_while_waiting(inner)
    jump(3601)
    eventually(lambda: "result" in project.call("workflow_status", run=expired["run"]))
    assert answer(project, expired)["error"]["code"] == "too_late"
    assert nest.result(project.call("workflow_status", run=expired["run"])) == "nobody"
    cancelled = nest.run(inner)
    project.call("workflow_control", run=cancelled["run"], action="cancel")
    project.restart()
    assert answer(project, cancelled)["error"]["code"] == "too_late"


def test_a_secret_stays_masked_in_each_encoding_for_a_process_that_never_had_it(project, nest):
    secret = project.env["HIDDEN"] = 'p@ss "word"/sesame'
    forms = [secret, quote(secret), json.dumps(secret), b64encode(secret.encode()).decode()]
    project.write("forms", "\n".join(forms))
    inner = f"""
        steps:
          - {{id: a, type: script, run: cat forms, env: {{S: "${{{{ secrets.HIDDEN }}}}"}}}}
          - {ASK}
          - {{id: b, type: script, run: 'tee got >&2; exit 1', stdin: "${{{{ steps.a.text }}}}"}}
    """
    waiting = nest.killed_while_waiting(inner)
    del project.env["HIDDEN"]
    reply = answer(project, waiting)
    assert project.read("got").splitlines() == forms
    assert "***" in nest.error(reply)
    seen = json.dumps([reply, project.receipts(reply["run"]), nest.model and nest.model.asked])
    assert "sesame" not in seen
    assert forms[-1][:16] not in seen
