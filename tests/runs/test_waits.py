import pytest

from support.project import eventually
from support.scripts import counted, until_exists

ASK = f"""
    steps:
      - {{id: before, type: script, run: '{counted("before")}'}}
      - {{id: q, type: ask, message: How many?, schema: {{type: integer, minimum: 1}}}}
      - {{id: after, type: script, run: '{counted("after")}'}}
    result: ${{{{ steps.q.data }}}}
"""


def ids(reply):
    return [each["id"] for each in reply.get("waiting", [])]


def test_a_wait_outlives_its_server_and_its_file_and_nothing_runs_twice(project):
    waiting = project.run(ASK)
    assert waiting["waiting"] == [
        {"id": "q", "kind": "question", "message": "How many?", "schema": {"type": "integer", "minimum": 1}}
    ]
    (project.dir / "workflows/job1.yaml").unlink()
    project.restart()
    assert project.call("workflow_status", run=waiting["run"]) == waiting
    assert project.call("workflow_answer", run=waiting["run"], id="q", answer=3)["result"] == 3
    late = project.call("workflow_answer", run=waiting["run"], id="q", answer=4)["error"]
    assert (late["code"], "already been answered" in late["message"]) == ("too_late", True)
    assert (project.read("before"), project.read("after")) == ("\n", "\n")
    assert project.receipts(waiting["run"])["q"]["answered_by"] == "the caller, through workflow_answer"


def test_a_bad_answer_gets_the_reason_and_leaves_the_wait_open(project):
    run = project.run(ASK)["run"]
    error = project.call("workflow_answer", run=run, id="q", answer=0)["error"]
    assert (error["code"], "minimum" in error["message"]) == ("bad_answer", True)
    assert "Open now: q" in project.call("workflow_answer", run=run, id="nope", answer=1)["error"]["message"]
    assert project.call("workflow_answer", run=run, id="q", answer="2")["result"] == 2


def test_a_wait_deep_inside_shows_in_the_parent_which_resumes_after_it(project):
    project.workflow(
        "child",
        "steps: [{id: l, type: loop, until: steps.q.data == 'done', steps: [{id: q, type: ask, message: More?}]}]",
    )
    reply = project.run(
        "steps: [{id: c, type: workflow, workflow: child, for_each: [0]}, {id: z, type: value, value: '${{ steps.c.data }}'}]"
    )
    assert ids(reply) == ["c[0]/l[0]/q"]
    reply = project.call("workflow_answer", run=reply["run"], id="c[0]/l[0]/q", answer="more")
    assert ids(reply) == ["c[0]/l[1]/q"]
    assert project.call("workflow_answer", run=reply["run"], answer="done")["result"] == ["done"]


def test_a_waiting_item_frees_its_slot_and_takes_one_again_to_go_on(project):
    project.configure("limits: {call_seconds: 0.05}")
    run = project.run(
        f"""
        steps:
          - id: each
            type: group
            for_each: [a, b, c]
            steps:
              - {{id: ok, type: approval, approver: anyone, message: "${{{{ item }}}}?"}}
              - {{id: act, type: script, run: 'echo + >> log; {until_exists("go")}; echo - >> log'}}
        """
    )["run"]
    waits = eventually(lambda: len(found := ids(project.call("workflow_status", run=run))) == 3 and found)
    for wait in waits:
        assert project.call("workflow_answer", run=run, id=wait, answer={"approved": True})["status"] == "running"
    project.write("go", "")
    eventually(lambda: project.call("workflow_status", run=run, wait=1)["status"] == "succeeded")
    assert project.read("log").split() == ["+", "-"] * 3


def test_a_rejection_fails_the_step_keeps_the_answer_and_is_never_retried(project):
    text = "steps: [{id: ok, type: approval, approver: anyone, message: Go?, retry: 3, on_error: %s}]\nresult: ${{ steps.ok.data }}"
    no = {"approved": False, "comment": "not today"}
    error = project.call("workflow_answer", run=project.run(text % "fail")["run"], answer=no)["error"]
    assert (error["code"], error["message"]) == ("rejected", "rejected: not today")
    assert project.call("workflow_answer", run=project.run(text % "continue")["run"], answer=no)["result"] == no


def test_a_waits_timeout_holds_across_a_restart_and_a_late_answer_is_refused(project):
    plain = project.run("steps: [{id: q, type: ask, message: Now?, timeout: 1.5s}]")["run"]
    with_default = project.run("steps: [{id: q, type: ask, message: Now?, timeout: 1.5s, default: 1.10}]")["run"]
    project.restart()
    ended = eventually(lambda: project.call("workflow_status", run=plain).get("error"))
    assert ended["code"] == "timeout"
    assert eventually(lambda: project.call("workflow_status", run=with_default).get("result")) == "1.10"
    assert project.call("workflow_answer", run=plain, id="q", answer="x")["error"]["code"] == "too_late"


def test_a_cancelled_run_takes_no_answer(project):
    run = project.run(ASK)["run"]
    assert project.call("workflow_control", run=run, action="cancel") == {"run": run, "status": "cancelled"}
    assert project.call("workflow_answer", run=run, id="q", answer=1)["error"]["code"] == "too_late"
    assert project.read("after") == ""


def test_a_wait_in_finally_can_be_answered_after_a_cancel_or_cancelled_itself(project):
    text = "steps: [{id: q, type: ask, message: A}]\nfinally: [{id: f, type: ask, message: B}]"
    for second in ({"tool": "workflow_answer", "answer": "x"}, {"tool": "workflow_control", "action": "cancel"}):
        run = project.run(text)["run"]
        assert ids(project.call("workflow_control", run=run, action="cancel")) == ["f"]
        assert project.call(second.pop("tool"), run=run, **second)["status"] == "cancelled"


def test_time_spent_only_waiting_counts_against_the_wait_alone(project):
    run = project.run(
        """
        timeout: 1s
        steps:
          - {id: g, type: group, timeout: 1s, steps: [{id: q, type: ask, message: Now?, timeout: 1.5s, default: late}]}
        """
    )["run"]
    reply = eventually(
        lambda: (each := project.call("workflow_status", run=run))["status"] not in ("waiting", "running") and each
    )
    assert reply["result"] == "late"


def test_signals_queue_by_name_early_ones_too_and_one_to_a_waiter(project):
    run = project.run(
        """
        steps:
          - {id: gate, type: signal, name: "open_${{ 1 }}"}
          - {id: events, type: signal, name: event, schema: integer, for_each: [1, 2, 3]}
        """
    )["run"]
    for number in (1, 2):
        assert ids(project.call("workflow_answer", run=run, id="event", answer=number)) == ["open_1"]
    assert project.call("workflow_answer", run=run, id="event", answer="x")["error"]["code"] == "bad_answer"
    assert project.call("workflow_answer", run=run, id="typo", answer=1)["error"]["code"] == "unknown_wait"
    assert ids(project.call("workflow_answer", run=run, id="open_1")) == ["event"]
    assert project.call("workflow_answer", run=run, id="event", answer=3)["result"] == [1, 2, 3]


def test_a_sleeping_run_is_running_with_a_time_and_its_waits_can_be_answered(project):
    project.configure("limits: {call_seconds: 0.2}")
    run = project.run(
        """
        steps:
          - {id: z, type: sleep, at: 2099-01-02T09:00:00+01:00}
          - {id: q, type: ask, needs: [], message: Enough?}
          - {id: s, type: stop, result: "${{ steps.q.data }}"}
        """
    )["run"]
    reply = eventually(lambda: "wake_at" in (each := project.call("workflow_status", run=run)) and each)
    assert (reply["status"], reply["wake_at"], ids(reply)) == ("running", "2099-01-02T08:00:00.000Z", ["q"])
    project.call("workflow_answer", run=run, answer="yes")
    assert eventually(lambda: project.call("workflow_status", run=run).get("result")) == "yes"


@pytest.mark.parametrize("duration", ["50ms", "1.2s"], ids=["held", "let go"])
def test_a_sleep_ends_when_it_is_due(project, duration):
    text = f"steps: [{{id: z, type: sleep, duration: {duration}}}]\nresult: ${{{{ now() >= timestamp(steps.z.data) }}}}"
    assert project.result(text) is True


def test_many_waits_fit_in_a_reply(project):
    reply = project.run("steps: [{id: q, type: ask, for_each: lists.range(300), message: '${{ lists.range(999) }}.'}]")
    assert len(reply["waiting"]) + reply["more_waiting"] == 300


def test_a_second_answer_is_late_even_where_a_signal_could_have_any_name(project):
    run = project.run(
        "inputs: {n: string}\nsteps: [{id: q, type: ask, message: A}, {id: s, type: signal, name: '${{ inputs.n }}'}]",
        n="go",
    )["run"]
    project.call("workflow_answer", run=run, id="q", answer="first")
    assert project.call("workflow_answer", run=run, id="q", answer="second")["error"]["code"] == "too_late"
