"""A downstream tool that asks for input."""

import json
import os
import signal

import pytest

from support.project import eventually
from support.toolboxes import call


def question(project, reply):
    """A held question may open a moment after the reply."""
    [wait] = reply.get("waiting") or eventually(
        lambda: project.call("workflow_status", run=reply["run"]).get("waiting")
    )
    return wait


def answer(project, reply, colour):
    given = colour and {"colour": colour}
    return project.call("workflow_answer", run=reply["run"], id=question(project, reply)["id"], answer=given)


def start(project, name, workflow):
    project.workflow(name, workflow)
    return project.call("workflow_start", workflow=name, wait=0)


@pytest.mark.parametrize("box", ["stdio sessions", "stdio stateless", "http sessions", "http stateless"], indirect=True)
def test_each_question_is_a_wait_of_the_run_that_caused_it(project, box):
    door, gate = f"{box} door", f"{box} gate"
    first = project.run(call("box.paint", things=[door, "roof"]))
    second = project.run(call("box.paint", things=[gate]))
    assert (first["status"], second["status"]) == ("waiting", "waiting")
    wait = question(project, first)
    assert (wait["kind"], wait["message"]) == ("question", f"What colour is the {door}?")
    assert wait["schema"]["required"] == ["colour"]

    first = answer(project, first, "red")
    assert question(project, first)["message"] == "What colour is the roof?"
    assert answer(project, second, None)["result"] == {"colours": {gate: "decline"}, "begun": 1}
    assert answer(project, first, "grey")["result"] == {"colours": {door: "red", "roof": "grey"}, "begun": 1}


def test_a_stateless_call_goes_on_after_a_restart_without_beginning_again(project, box):
    reply = answer(project, project.run(call("box.paint", things=["shed", "fence"])), "red")
    project.restart()
    assert answer(project, reply, "white")["result"] == {
        "colours": {"shed": "red", "fence": "white"},
        "begun": 1,
    }


@pytest.mark.parametrize("box", ["stdio stateless"], indirect=True)
def test_answers_outlast_a_server_that_has_forgotten_the_call(project, box):
    reply = answer(project, project.run(call("box.paint", things=["shed", "fence"])), "red")
    project.restart()
    assert answer(project, reply, "white")["result"]["colours"] == {"shed": "red", "fence": "white"}


@pytest.mark.parametrize("box", ["http sessions"], indirect=True)
def test_a_question_on_its_calls_own_stream_passes_other_runs_calls(project, box):
    other = start(project, "other", call("box.meet", mine="other", theirs="release"))
    project.result(call("box.meet", mine="watcher", theirs="other"))
    assert answer(project, project.run(call("box.paint", things=["boat"])), "blue")["result"]["colours"] == {
        "boat": "blue"
    }
    project.result(call("box.meet", mine="release", theirs="release"))
    assert project.call("workflow_status", run=other["run"], wait=20)["result"] == "other met release"


@pytest.mark.parametrize("box", ["stdio sessions"], indirect=True)
def test_questions_that_could_be_another_runs_are_refused_and_new_runs_are_kept_apart(project, box):
    other = start(project, "other", call("box.meet", mine="other", theirs="never"))
    project.result(call("box.meet", mine="watcher", theirs="other"))
    [first, second] = project.result(call("box.ask_twice"))["answers"]
    assert "could belong to any of several runs" in first == second
    assert project.call("workflow_status", run=other["run"]).keys().isdisjoint(["waiting", "result", "error"])

    assert answer(project, project.run(call("box.paint", things=["boat"])), "blue")["result"]["colours"] == {
        "boat": "blue"
    }


@pytest.mark.parametrize("box", ["stdio sessions"], indirect=True)
def test_a_cancelled_calls_late_question_reaches_no_other_run(project, box):
    stubborn = start(project, "stubborn", call("box.ask_after_cancel"))
    project.result(call("box.meet", mine="watcher", theirs="stubborn"))
    project.call("workflow_control", run=stubborn["run"], action="cancel")
    project.result(call("box.meet", mine="watcher", theirs="cancelled stubborn"))
    assert project.result(call("box.meet", mine="ask now", theirs="was refused")) == "ask now met was refused"


@pytest.mark.parametrize("box", ["stdio sessions"], indirect=True)
def test_any_number_of_runs_may_be_cancelled_at_a_question(project, box):
    for thing in "abcde":
        reply = project.run(call("box.paint", things=[thing]))
        assert question(project, reply)["message"] == f"What colour is the {thing}?"
        project.call("workflow_control", run=reply["run"], action="cancel")


@pytest.mark.parametrize("box", ["stdio sessions"], indirect=True)
def test_one_runs_items_may_all_ask_at_once(project, box):
    items = {"for_each": "['a', 'b', 'c']", "concurrency": 3}
    run = project.run(call("box.paint", items, things=["${{ item }}"], together=3))["run"]
    while (reply := project.call("workflow_status", run=run, wait=20))["status"] == "waiting":
        wait = reply["waiting"][0]
        project.call("workflow_answer", run=run, id=wait["id"], answer={"colour": wait["message"][-2] * 2})
    assert [each["colours"] for each in reply["result"]] == [{"a": "aa"}, {"b": "bb"}, {"c": "cc"}]


@pytest.mark.parametrize("box", ["http sessions"], indirect=True)
def test_a_call_that_stops_waiting_for_its_answer_ends_the_wait(project, box):
    reply = project.run(call("box.ask_until", event="bored"))
    assert question(project, reply)["message"] == "Anyone there?"
    project.result(call("box.meet", mine="bored", theirs="bored"))
    assert eventually(lambda: project.call("workflow_status", run=reply["run"]).get("result")) == "went on alone"


@pytest.mark.parametrize("box", ["stdio sessions"], indirect=True)
def test_a_servers_death_ends_the_wait_for_its_question(project, box):
    pid = project.result(call("box.about"))["pid"]
    run = project.run(call("box.paint", things=["wall"]))["run"]
    os.kill(pid, signal.SIGKILL)
    error = eventually(lambda: project.call("workflow_status", run=run).get("error"))
    assert error["code"] == "server_lost"


@pytest.mark.parametrize("box", ["http sessions", "http stateless"], indirect=True)
def test_a_question_expires_with_its_steps_timeout(project, box):
    run = project.run(call("box.paint", {"timeout": "2s"}, things=["kite"]))["run"]
    error = eventually(lambda: project.call("workflow_status", run=run).get("error"))
    assert (error["code"], error["message"]) == ("timeout", "no answer came within its timeout")
    assert "error" in project.call("workflow_answer", run=run, id="call", answer={"colour": "red"})


@pytest.mark.parametrize("box", ["http sessions"], indirect=True)
def test_a_question_that_outlives_its_call_says_so_and_keeps_its_answer(project, box):
    project.configure("policy: {unattended_answers: true}")
    project.workflow("job", call("box.paint", things=["sail"]))
    left = project.cli("run", "job", "--json")
    assert "a call ends with the process" in left.stderr
    run = json.loads(left.stdout)["run"]
    [wait] = project.cli_json("answer", run, "--value", '{"colour": "red"}')["waiting"]
    assert (wait["kind"], "stopped at its question" in wait["message"]) == ("interrupted", True)
    result = project.cli_json("answer", run, "--value", '{"action": "retry"}')["result"]
    assert result == {"colours": {"sail": "red"}, "begun": 2}
