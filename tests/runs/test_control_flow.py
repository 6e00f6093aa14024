import pytest

from support.project import eventually
from support.scripts import counted

BRANCH = """
    inputs: {n: integer, all: {type: boolean, default: false}}
    steps:
      - id: pick
        type: branch
        all: ${{ inputs.all }}
        cases:
          - {when: inputs.n > 10, steps: [{id: big, type: value, value: big}]}
          - {when: inputs.n > 1, steps: [{id: some, type: value, value: some}]}
        %s
    result: ${{ [steps.pick.status, steps.pick.data, steps.big.status] }}
"""


def test_a_branch_runs_the_first_case_that_holds_or_all_or_none(project):
    assert project.result(BRANCH % "", n=20) == ["succeeded", "big", "succeeded"]
    assert project.result(BRANCH % "", n=5) == ["succeeded", "some", "skipped"]
    assert project.result(BRANCH % "", n=20, all=True) == ["succeeded", ["big", "some"], "succeeded"]
    assert project.result(BRANCH % "", n=0) == ["skipped", None, "skipped"]
    assert project.result(BRANCH % "otherwise: [{id: no, type: value, value: 0}]", n=0)[1] == 0


def test_nested_repeats_each_have_their_own_steps(project):
    result = project.result(
        """
        steps:
          - id: rows
            type: group
            for_each: [1, 2]
            as: row
            steps:
              - {id: ten, type: value, value: "${{ row * 10 }}"}
              - {id: cells, type: value, for_each: [1, 2], value: "${{ steps.ten.data + item }}"}
            result: {row: "${{ index }}", cells: "${{ steps.cells.data }}"}
        """
    )
    assert result == [{"row": 0, "cells": [11, 12]}, {"row": 1, "cells": [21, 22]}]


def test_steps_inside_a_repeat_cannot_be_read_after_it(project):
    text = "steps: [{id: g, type: group, %s steps: [{id: a, type: value, value: 1}]}]\nresult: ${{ steps.a.data }}"
    assert project.result(text % "") == 1
    assert project.issues(text % "for_each: [1],")[0]["code"] == "out_of_scope"


def test_a_block_is_retried_and_polled_whole(project):
    result = project.result(
        f"""
        steps:
          - id: g
            type: group
            retry: {{attempts: 5, delay: 0, until: steps.g.data == 3}}
            steps:
              - {{id: a, type: script, run: '{counted("a")}'}}
              - {{id: b, type: script, run: '{counted("b", succeeds_at=2)}'}}
        result: ${{{{ [steps.a.text, steps.b.text] }}}}
        """
    )
    assert result == ["3", "3"]


FINALLY = """
    steps:
      - id: g
        type: group
        %s
        steps: [{id: a, type: script, run: "touch began; %s"}]
        finally: [{id: inner, type: script, run: cat >> log, stdin: "inner ${{ default(error.code, 'fine') }}"}]
    finally: [{id: outer, type: script, run: echo outer >> log}]
"""


@pytest.mark.parametrize(
    ("keys", "script", "status", "seen"),
    [
        ("", "true", "succeeded", "fine"),
        ("", "false", "failed", "exit_code"),
        ("timeout: 0.1", "sleep 300", "failed", "timeout"),
    ],
)
def test_finally_runs_after_success_failure_and_timeout(project, keys, script, status, seen):
    assert project.run(FINALLY % (keys, script))["status"] == status
    assert project.read("log") == f"inner {seen}\nouter\n"


def test_finally_runs_after_a_cancel(project):
    project.workflow("long", FINALLY % ("", "sleep 300"))
    run = project.call("workflow_start", workflow="long", wait=0)["run"]
    eventually((project.dir / "began").exists)
    assert project.call("workflow_control", run=run, action="cancel")["status"] == "cancelled"
    assert project.read("log") == "inner cancelled\nouter\n"


def test_a_failing_finally_fails_the_run_but_never_hides_the_first_error(project):
    text = "steps: [{id: a, type: script, run: '%s'}]\nfinally: [{id: f, type: script, run: 'false'}]"
    assert project.error(text % "true")["step"] == "f"
    reply = project.run(text % "false")
    assert (reply["error"]["step"], reply["warnings"][0]["step"]) == ("a", "f")


LOOP = """
    steps:
      - id: l
        type: loop
        max_iterations: %d
        until: steps.twice.data > 10
        steps: [{id: twice, type: value, value: "${{ default(previous, 1) * 2 + index }}"}]
    result: ${{ [steps.l.data, steps.l.rounds] }}
"""


def test_a_loop_passes_each_round_on_and_fails_at_its_limit(project):
    assert project.result(LOOP % 3) == [12, [2, 5, 12]]
    assert project.error(LOOP % 2)["code"] == "too_many_rounds"


def test_stop_ends_its_own_workflow_and_not_its_callers(project):
    project.workflow(
        "gate",
        """
        inputs: {n: integer}
        steps:
          - {id: early, type: stop, when: inputs.n == 1, result: early}
          - {id: g, type: group, on_error: continue, steps: [{id: bad, type: stop, when: inputs.n == 2, error: "no ${{ inputs.n }}"}]}
          - {id: late, type: value, value: late}
        finally: [{id: f, type: script, run: echo >> cleaned}]
        """,
    )
    reply = project.run(
        """
        steps:
          - {id: c, type: workflow, workflow: gate, for_each: [1, 2, 3], inputs: {n: "${{ item }}"}, on_error: continue}
        result: ${{ [steps.c.data, steps.c.failures[0].error] }}
        """
    )
    assert reply["result"] == [["early", None, "late"], {"code": "stopped", "message": "no 2"}]
    assert project.read("cleaned") == "\n" * 3


def test_stop_in_a_handler_has_the_last_word(project):
    assert (
        project.result("steps: [{id: a, type: script, run: 'false', on_error: [{id: s, type: stop, result: fine}]}]")
        == "fine"
    )


def test_a_childs_error_names_its_own_file_and_the_path_to_it(project):
    project.workflow("child", "inputs: {n: integer}\nsteps:\n- {id: bad, type: script, run: 'false'}")
    error = project.error("steps: [{id: c, type: workflow, workflow: child, inputs: {n: 1}}]")
    assert (error["step"], error["file"], error["line"]) == ("c/bad", "workflows/child.yaml", 3)
    text = "steps: [{id: t, type: script, run: echo true}, {id: c, type: workflow, workflow: child, inputs: {n: '${{ steps.t.data }}'}}]"
    assert project.error(text)["code"] == "bad_arguments"


def test_children_nest_eight_deep_and_never_in_a_circle(project):
    project.workflow("w0", "steps: [{id: a, type: value, value: deep}]")
    for depth in range(1, 10):
        project.workflow(f"w{depth}", f"steps: [{{id: a, type: workflow, workflow: w{depth - 1}}}]")
    assert "limits.child_depth" in project.call("w9")["issues"][0]["message"]
    assert project.call("w8")["result"] == "deep"
    project.workflow("w0", "steps: [{id: a, type: workflow, workflow: w1}]")
    assert "w1 → w0 → w1" in project.call("w1")["issues"][0]["message"]


def test_a_stop_cuts_short_neither_a_handler_beside_it_nor_the_rest_of_finally(project):
    reply = project.run(
        """
        steps:
          - {id: a, type: script, run: "false", on_error: [{id: undo, type: script, run: touch undoing; sleep 0.2; echo undone >> log}]}
          - {id: watch, type: script, needs: [], run: "until [ -e undoing ]; do sleep 0.01; done"}
          - {id: s, type: stop, result: early}
        finally:
          - {id: f1, type: script, run: "false", recover: true, on_error: [{id: mend, type: value, value: 1}]}
          - {id: f2, type: script, run: echo f2 >> log}
        """
    )
    assert (reply["error"]["step"], project.read("log")) == ("a", "undone\nf2\n")


def test_a_handler_runs_once_when_there_is_no_list_to_go_through(project):
    text = "steps: [{id: a, type: script, run: echo x}, {id: b, type: value, for_each: steps.a.data, value: 1, recover: true, on_error: [{id: h, type: value, value: '${{ error.code }}'}]}]"
    assert project.result(text) == "parse_error"


def test_a_second_cancel_ends_a_sleep_in_finally(project):
    project.configure("limits: {call_seconds: 0.2}")
    run = project.run("steps: [{id: q, type: ask, message: A}]\nfinally: [{id: z, type: sleep, duration: 1d}]")["run"]
    project.call("workflow_control", run=run, action="cancel")
    eventually(lambda: "wake_at" in project.call("workflow_status", run=run))
    project.call("workflow_control", run=run, action="cancel")
    eventually(lambda: project.call("workflow_status", run=run)["status"] == "cancelled")
