import json
import subprocess
import sys
from pathlib import Path

import pytest
from a2a.types import Message, Part, Role

from support.web import Reply

CARD = "/.well-known/agent-card.json"


def scripted(web, *replies):
    """For what no SDK server would send."""
    interface = {"url": f"{web.url}/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    web.on(CARD, Reply({"name": "Odd", "supportedInterfaces": [interface]}))
    web.on("/rpc", *(each if isinstance(each, Reply) else Reply({"jsonrpc": "2.0", **each}) for each in replies))
    return {"id": "it", "type": "a2a", "url": web.url, "message": "hello"}


def task(state, **more):
    return {"id": "t1", "contextId": "c1", "status": {"state": f"TASK_STATE_{state}", **more}}


def test_text_goes_as_the_user_and_the_artifact_comes_back(project, serve, kind):
    agent = serve(kind=kind)
    text, task_id = project.result(agent.workflow("[steps.it.text, steps.it.task_id]", message="naïve\n$(id)"))
    [job] = agent.jobs
    assert (text, task_id, job.message.role) == ("got naïve\n$(id)", job.task_id, Role.ROLE_USER)
    assert agent.requests[-1]["headers"]["a2a-version"] == kind[1]


def test_data_keeps_its_types_both_ways(project, serve, kind):
    async def mirror(job, agent):
        await job.open()
        await job.add_artifact([job.message.parts[1]])
        await job.complete()

    agent = serve(mirror, kind)
    data = {"code": "007", "count": 3, "items": [1, 2.5, {"ok": True}]}
    assert json.dumps(project.result(agent.workflow("steps.it.data", data=data))) == json.dumps(data)
    assert b'"count":3,' in agent.requests[1]["body"]


def test_integers_that_a_double_cannot_hold_cross_the_wire_exactly(project, web):
    big = 12345678901234567891
    step = scripted(web, {"result": {"message": {"messageId": "m", "parts": [{"data": {"id": big + 1}}]}}})
    assert project.result(json.dumps({"steps": [{**step, "data": {"id": big}}]})) == {"id": big + 1}
    assert str(big).encode() + b"}" in web.sent_to("/rpc")[0].body


def test_a_plain_reply_needs_no_task_and_a_later_step_goes_on_with_the_conversation(project, serve):
    async def chat(job, agent):
        reply = Message(message_id="m", role=Role.ROLE_AGENT, context_id=job.context_id, parts=[Part(text="1.10")])
        await job.event_queue.enqueue_event(reply)

    agent = serve(chat)
    result = project.result(f"""
        steps:
          - {{id: a, type: a2a, url: "{agent.url}", message: one}}
          - {{id: b, type: a2a, url: "{agent.url}", message: two, context_id: "${{{{ steps.a.context_id }}}}"}}
    """)
    assert result == "1.10"
    assert [job.context_id for job in agent.jobs] == [agent.jobs[0].context_id] * 2


def test_artifacts_become_files(project, serve, web, kind):
    async def make(job, agent):
        await job.open()
        await job.add_artifact([Part(text="sum")], "a", "summary")
        await job.add_artifact([Part(text="mary")], "a", append=True)
        await job.add_artifact(
            [Part(raw=b"\x89PNG\xff", filename="../../up.png", media_type="image/png")], name="chart"
        )
        await job.add_artifact([Part(url=f"{web.url}/rows.csv"), Part(url="gs://bucket/key")], name="rows")
        await job.complete(job.say("All done"))

    web.on("/rows.csv", Reply(b"a,b\n"))
    everything = "[steps.it.text, steps.it.message, steps.it.files, steps.it.artifacts]"
    text, message, files, artifacts = project.result(serve(make, kind).workflow(everything, auth={"bearer": "t0ken"}))
    assert (text, message) == ("summary", "All done")
    assert [(Path(each).suffix, Path(each).read_bytes()) for each in files] == [
        (".png", b"\x89PNG\xff"),
        (".csv", b"a,b\n"),
    ]
    assert all(Path(each).resolve().is_relative_to(project.home) for each in files)
    assert [each["name"] for each in artifacts] == ["summary", "chart", "rows", "rows"]
    assert Path(artifacts[0]["path"]).read_text() == "summary"
    assert (artifacts[3]["url"], artifacts[3]["path"]) == ("gs://bucket/key", None)
    assert "authorization" not in web.requests[0].headers


@pytest.mark.parametrize(("end", "word"), [("failed", "failed"), ("reject", "rejected"), ("cancel", "cancelled")])
def test_a_task_that_ends_badly_fails_the_step_with_the_agents_reason(project, serve, end, word):
    async def give_up(job, agent):
        await job.open()
        await getattr(job, end)(job.say("no stock"))

    agent = serve(give_up)
    error = project.error(agent.workflow())
    assert error["code"] == "task_failed"
    assert f"Clerk reports task {agent.jobs[0].task_id} as {word}: no stock" in error["message"]


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        ({"error": {"code": -32005, "message": "text only"}}, "agent_error", "Odd did not take the message: text only"),
        ({"error": {"code": 7, "message": "out of coins"}}, "agent_error", "out of coins"),
        ({"result": {"task": {}}}, "agent_error", "did not take the message"),
        ({"result": 5}, "agent_error", "did not take the message"),
        (Reply(b"<html>1234567890123456789"), "agent_error", "<html>"),
        (Reply(b"busy", 503), "http_status", "503"),
    ],
)
def test_a_refused_or_garbled_reply_is_explained_and_the_message_is_not_sent_again(project, web, reply, code, words):
    error = project.error(json.dumps({"steps": [scripted(web, reply)]}))
    assert (error["code"], len(web.sent_to("/rpc"))) == (code, 1)
    assert words in error["message"]


def test_a_task_that_the_agent_has_forgotten_fails(project, web):
    step = scripted(web, {"result": {"task": task("WORKING")}}, {"error": {"code": -32001, "message": "not found"}})
    after = {"id": "after", "type": "value", "value": "${{ [steps.it.error.message, steps.it.task_id] }}"}
    result = project.result(json.dumps({"steps": [{**step, "on_error": "continue"}, after]}))
    assert result == ["Odd did not show task t1: not found", "t1"]


def test_a_question_that_still_shows_after_its_answer_is_not_asked_twice(project, web):
    asking = task("INPUT_REQUIRED", message={"messageId": "q", "parts": [{"text": "Which?"}]})
    done = task("COMPLETED", message={"messageId": "d", "parts": [{"text": "done"}]})
    results = [{"task": asking}, asking, {"task": task("INPUT_REQUIRED")}, asking, done]
    waiting = project.run(json.dumps({"steps": [scripted(web, *({"result": each} for each in results))]}))
    assert project.call("workflow_answer", run=waiting["run"], answer="this")["result"] == "done"


def test_a_mock_in_a_workflow_test_has_the_steps_fields(project, serve):
    agent = serve()
    project.workflow("job", agent.workflow("[steps.it.text, size(steps.it.files)]"))
    project.write("workflows/job.test.yaml", "[{name: mocked, mocks: {it: {text: hi}}, expect: {result: [hi, 0]}}]")
    assert (project.cli("test").returncode, agent.requests) == (0, [])


def test_the_checker_finds_mistakes(project):
    issues = project.issues("steps: [{id: a, type: a2a, url: 'grpc://agent', auth: {}}]")
    assert {(each["code"], each["path"]) for each in issues} == {
        ("missing_key", "steps.0"),
        ("bad_value", "steps.0.url"),
        ("missing_key", "steps.0.auth"),
    }


def test_a_message_that_cannot_be_sent_makes_no_request(project, serve):
    agent = serve()
    assert project.error(agent.workflow(message=""))["code"] == "bad_request"
    deep = "${{ parseJson('" + "[" * 60 + "]" * 60 + "') }}"
    assert "nested too deeply" in project.error(agent.workflow(data=deep))["message"]
    assert agent.requests == []


def test_the_sdk_is_not_loaded_with_the_step_type():
    code = "import sys, flowtool_steps.a2a; print({'a2a', 'httpx', 'google.protobuf'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
