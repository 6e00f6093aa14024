"""What a retry or a reuse makes of verdicts, and of outputs that were let stand."""

import json

import pytest

from support.models import as_person, failure, one, verdicts
from support.project import eventually

SEND = {"id": "send", "type": "script", "run": "cat >> sent", "stdin": "${{ steps.it.text }}"}
GATE = {"id": "gate", "type": "script", "run": ["test", "-e", "ok"]}
SCRIPT = {"type": "script", "run": "echo x >> log; echo hi"}
KINDS = {
    "model": {"type": "model", "prompt": "Go."},
    "script": SCRIPT,
    "value": {"type": "value", "value": "hi"},
    "group": {"type": "group", "steps": [{"id": "inner", **SCRIPT}]},
}


def workflow(step, *others):
    return json.dumps({"description": "Verifies.", "steps": [{"id": "it", **step}, *others]})


def retry(project, reply):
    return project.call("workflow_control", run=reply["run"], action="retry")


@pytest.mark.parametrize("on_fail", ["review", "warn"])
@pytest.mark.parametrize("kind", KINDS)
def test_an_output_that_was_let_stand_is_kept_with_its_verdict(project, model, kind, on_fail):
    def done():
        return len(model.asked), project.read("log"), project.read("sent")

    project.write("log", "")
    model.says(lambda sent: verdicts("fail") if "You are a judge" in str(sent) else f"Draft {len(model.asked)}")
    verify = {"judge": "It is fine", "attempts": 2, "on_fail": on_fail}
    reply = project.run(workflow({**KINDS[kind], "verify": verify}, SEND, GATE))
    if on_fail == "review":
        reply = as_person(project, reply, action="accept")
    before = done()
    assert retry(project, reply)["error"]["step"] == "gate"
    project.write("ok", "")
    for again in (retry(project, reply), project.call("workflow_start", workflow="job1", reuse=reply["run"])):
        assert (again["status"], done()) == ("succeeded", before)
        assert [each["code"] for each in again.get("warnings", ())] == ["verify_failed"] * (on_fail == "warn")
        assert project.receipts(again["run"])["it"]["verdict"] == {"verdict": "fail", "reason": "it is a fail"}


def test_a_failed_check_keeps_its_warning(project):
    first = project.run(workflow({**SCRIPT, "verify": {"check": "false", "on_fail": "warn"}}))
    again = project.call("workflow_start", workflow="job1", reuse=first["run"])
    assert (again["warnings"], project.read("log")) == (first["warnings"], "x\n")
    assert project.receipts(again["run"])["it"]["verdict"]["verdict"] == "fail"


def test_an_output_accepted_after_an_interruption_has_not_passed(project):
    project.write("log", "")
    project.workflow("job", workflow({**SCRIPT, "run": "echo x >> log; sleep 60", "verify": {"check": "false"}}))
    reply = project.call("workflow_start", workflow="job", wait=0)
    eventually(lambda: project.read("log"))
    project.call("workflow_control", run=reply["run"], action="cancel")
    assert as_person(project, retry(project, reply), action="accept")["status"] == "succeeded"
    assert project.receipts(reply["run"])["it"]["verdict"]["verdict"] == "unsure"


def test_a_verdict_that_could_not_be_read_is_asked_for_again(project, model):
    model.says("Hello.", "junk", "junk", "junk", "Hello.", verdicts("pass"))
    failed = project.run(one("model", verify={"judge": "It is fine", "on_fail": "fail"}))
    assert "could not be read" in failed["error"]["message"]
    assert (retry(project, failed)["result"], len(model.asked)) == ("Hello.", 6)


@pytest.mark.parametrize("kind", ["script", "group"])
def test_when_the_judge_is_down_only_the_judge_is_tried_again(project, model, kind):
    model.says(*[failure(500)] * 3, verdicts("pass"))
    step = {**KINDS[kind], "retry": {"attempts": 2, "delay": 0}, "verify": {"judge": "It is fine"}}
    assert (project.result(workflow(step)), project.read("log"), len(model.asked)) == ("hi", "x\n", 4)
