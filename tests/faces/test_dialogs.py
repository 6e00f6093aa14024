"""A person answers in the host's dialog. The calling model cannot."""

import re
from functools import partial
from pathlib import Path

import pytest
from mcp_types import ElicitResult

from support.people import Person

APPROVAL = """
    inputs: {details: {type: string, default: the whole plan}}
    steps:
      - {id: ok, type: approval, message: Deploy?, details: "${{ inputs.details }}"}
      - {id: act, type: script, run: echo >> acted}
    result: ${{ steps.ok.data }}
"""
YES = {"approved": True}


def test_a_person_approves_in_the_dialog(project, era):
    project.workflow("deploy", APPROVAL)
    person = Person("accept", {"approved": True, "comment": "go"})
    with project.connect(era, elicitation_callback=person) as session:
        run = session.call("deploy")["run"]
        assert person.seen == []
        assert session.call("workflow_answer", run=run, id="ok")["result"] == {"approved": True, "comment": "go"}
    [dialog] = person.seen
    assert dialog.message == "Deploy?\n\nthe whole plan"
    assert dialog.requested_schema["required"] == ["approved"]
    assert project.receipts(run)["ok"]["answered_by"] == "a person, in the host's dialog"


@pytest.mark.parametrize(
    "person",
    [Person("decline"), Person("cancel"), Person("accept", {}), None],
    ids=["declined", "dismissed", "accepted unread", "no dialog"],
)
def test_the_model_cannot_approve(project, era, person):
    project.workflow("deploy", APPROVAL)
    with project.in_process(era, elicitation_callback=person) as session:
        run = session.call("deploy")["run"]
        reply = session.call("workflow_answer", run=run, id="ok", answer=YES)
        assert "flowtool answer" in str(reply) or reply["error"]["code"] == "bad_answer"
        assert session.call("workflow_status", run=run)["status"] == "waiting"
    assert project.read("acted") == ""


def test_the_persons_no_wins_over_the_models_yes(project, era):
    project.workflow("deploy", APPROVAL)
    with project.in_process(era, elicitation_callback=Person("accept", {"approved": False})) as session:
        assert (
            session.call("workflow_answer", run=session.call("deploy")["run"], answer=YES)["error"]["code"]
            == "rejected"
        )


def test_a_dialogs_state_is_good_once_and_only_for_its_own_wait(project):
    project.workflow("deploy", APPROVAL)
    with project.in_process("auto", elicitation_callback=Person("decline")) as session:
        first, second = (session.call("deploy")["run"] for _ in range(2))

        def answer(run, **more):
            call = partial(
                session.client.session.call_tool, "workflow_answer", {"run": run}, allow_input_required=True, **more
            )
            return project.portal.call(call)

        yes = {"answer": ElicitResult(action="accept", content=YES)}
        state = answer(first).request_state
        for run, used in ((first, "guessed"), (second, state), (first, state)):
            assert answer(run, request_state=used, input_responses=yes).result_type == "input_required"
    assert project.read("acted") == ""


def test_long_details_reach_the_person_whole_and_never_the_model(project):
    project.workflow("deploy", APPROVAL)
    person, details = Person("decline"), "line\n" * 20_000
    with project.in_process(elicitation_callback=person) as session:
        waiting = session.call("deploy", details=details)
        session.call("workflow_answer", run=waiting["run"])
    assert "line" not in str(waiting)
    assert Path(re.search(r"read them all in (.*)", person.seen[0].message)[1]).read_text() == details


def test_a_question_left_unanswered_by_the_model_goes_to_the_person_as_a_form(project, era):
    project.workflow("pick", "steps: [{id: q, type: ask, message: Which?, schema: {type: array, items: integer}}]")
    with project.in_process(era, elicitation_callback=Person("accept", {"answer": "[1, 2]"})) as session:
        assert session.call("workflow_answer", run=session.call("pick")["run"])["result"] == [1, 2]
