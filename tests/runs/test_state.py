"""What a workflow remembers between runs."""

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
