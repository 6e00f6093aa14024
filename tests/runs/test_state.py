"""What a workflow remembers between runs."""

import pytest

COUNT = """
    inputs:
      who: {type: string, default: ""}
      then: {type: string, default: go}
    state_key: ${{ inputs.who }}
    steps:
      - {id: keep, type: remember, values: {runs: "${{ default(state.runs, 0) + 1 }}"}}
      - {id: pause, type: signal, name: go, when: inputs.then == 'wait'}
      - {id: fail, type: stop, when: inputs.then == 'fail', error: no}
    result: ${{ state }}
"""


def test_state_is_a_snapshot_kept_only_by_a_run_that_succeeds(project):
    project.workflow("count", COUNT)
    assert project.call("count")["result"] == {}
    assert project.call("count", then="fail")["status"] == "failed"
    assert project.call("workflow_start", workflow="count", stop_after="keep")["result"] == {"runs": 2}
    project.restart()
    assert project.call("count")["result"] == {"runs": 1}


def test_each_key_has_its_own_state_which_the_cli_shows_and_resets(project):
    project.workflow("count", COUNT)
    for who in ("", "a", "a", "b"):
        project.call("count", who=who)
    assert project.cli_json("state", "count") == {
        "workflow": "count",
        "state": {"runs": 1},
        "keys": {"a": {"runs": 2}, "b": {"runs": 1}},
    }
    project.cli("state", "count", "--key", "a", "--reset")
    assert [project.call("count", who=who)["result"] for who in "ab"] == [{}, {"runs": 1}]


def test_a_run_whose_state_changed_meanwhile_fails_and_its_retry_reads_it_anew(project):
    project.workflow("count", COUNT)
    slow = project.call("count", then="wait")["run"]
    project.call("count")
    assert project.call("workflow_answer", run=slow, id="go")["error"]["code"] == "state_conflict"
    assert project.call("workflow_control", run=slow, action="retry")["result"] == {"runs": 1}
    assert project.call("count")["result"] == {"runs": 2}


def test_a_childs_state_is_its_own_and_is_kept_only_if_the_whole_run_succeeds(project):
    project.workflow("count", COUNT)
    parent = "steps: [{id: c, type: workflow, workflow: count}, {id: a, type: script, run: '%s'}]"
    project.error(parent % "false")
    project.result(parent % "true")
    assert project.call("count")["result"] == {"runs": 1}


def test_state_holds_no_secret_and_has_a_limit(project):
    project.env["A_TOKEN"] = "a-secret-token"
    project.configure("limits: {state_bytes: 100}")
    text = "steps: [{id: a, type: script, run: '%s'}, {id: r, type: remember, values: {v: '${{ steps.a.text }}'}}]"
    project.result(text % "echo $A_TOKEN")
    assert project.cli_json("state", "job1")["state"] == {"v": "***"}
    assert "limits.state_bytes" in project.error(text % "seq 99")["message"]


def test_a_conflict_after_finally_has_run_cannot_be_retried(project):
    project.workflow("count", COUNT + "    finally: [{id: unlock, type: script, run: 'true'}]")
    slow = project.call("count", then="wait")["run"]
    project.call("count")
    assert project.call("workflow_answer", run=slow, id="go")["cleanup"] == {"unlock": "succeeded"}
    assert project.call("workflow_control", run=slow, action="retry")["error"]["code"] == "cannot_retry"


@pytest.mark.parametrize(
    ("value", "key", "kept"),
    [
        ("default(state.seen, []) + [inputs.x]", "''", None),
        ("[default(state.other, inputs.x)]", "''", [2]),
        ("[inputs.x]", "string(inputs.x)", None),
    ],
)
def test_calls_of_one_child_do_not_overwrite_what_each_other_read(project, value, key, kept):
    project.workflow(
        "seen",
        f"""
        inputs: {{x: integer}}
        state_key: ${{{{ {key} }}}}
        steps: [{{id: keep, type: remember, values: {{seen: "${{{{ {value} }}}}"}}}}]
        """,
    )
    reply = project.run(
        "steps: [{id: a, type: workflow, workflow: seen, for_each: '[1, 2]', inputs: {x: '${{ item }}'}}]"
    )
    if "state.seen" in value:
        assert (reply["error"]["code"], "more than once" in reply["error"]["message"]) == ("state_conflict", True)
    else:
        assert reply["status"] == "succeeded"
    assert project.cli_json("state", "seen").get("state", {}).get("seen") == kept


def test_a_discarded_attempt_remembers_nothing(project):
    project.workflow("child", "steps: [{id: keep, type: remember, values: {from_child: 1}}]")
    project.workflow(
        "job",
        """
        steps:
          - {id: first_of_all, type: remember, values: {before: 1}}
          - id: block
            type: group
            retry: {attempts: 2, delay: 0.01}
            steps:
              - {id: look, type: script, run: test -e once, ok_codes: [0, 1]}
              - {id: first, type: remember, when: steps.look.exit_code == 1, values: {discarded: 1}}
              - {id: child, type: workflow, workflow: child, when: steps.look.exit_code == 1}
              - {id: each, type: remember, values: {last: "${{ steps.look.exit_code }}"}}
              - {id: work, type: script, run: "test -e once || { touch once; exit 1; }"}
        """,
    )
    assert project.call("job")["status"] == "succeeded"
    assert project.cli_json("state", "job")["state"] == {"before": 1, "last": 0}
    assert project.cli_json("state", "child")["state"] == {}


def test_a_state_key_that_is_null_is_named_with_its_line(project):
    error = project.error(
        "inputs: {k: {type: string, required: false}}\nstate_key: ${{ inputs.k }}\nsteps: [{id: a, type: remember, values: {a: 1}}]"
    )
    assert (error["message"].startswith("`state_key` is null"), error["line"]) == (True, 2)
