import json

from a2a.helpers import new_data_part

from support.project import eventually
from support.wire import Wire


async def slow(job, agent):
    await job.open()
    await agent.until_go()
    await job.finish("finished")


async def curious(job, agent):
    await job.open()
    if len(agent.jobs) < 3:
        await job.requires_input(job.say(f"Question {len(agent.jobs)}?"))
    else:
        await job.finish(" ".join(each.text for each in agent.jobs))


def start(project, caller, workflow):
    project.workflow("job", workflow)
    return caller.call("workflow_start", workflow="job", wait=0)["run"]


def outcome(project, run):
    return project.call("workflow_status", run=run, wait=30)


def retry_interrupted(project, run):
    assert [wait["kind"] for wait in outcome(project, run)["waiting"]] == ["interrupted"]
    project.configure("policy: {unattended_answers: true}")
    return project.cli_json("answer", run, "--value", '{"action": "retry"}')


def test_after_a_kill_in_mid_task_the_same_task_is_followed_to_its_end(project, serve):
    agent, wire = serve(slow), Wire(project)
    run = start(project, wire, agent.workflow())
    eventually(lambda: agent.polls)
    wire.kill()
    agent.go.set()
    assert outcome(project, run)["result"] == "finished"
    assert len(agent.jobs) == 1


def test_after_a_kill_before_the_tasks_id_came_a_retry_finds_the_task(project, serve):
    async def quick(job, agent):
        await job.open()
        await job.finish("finished")
        done.append(job)

    agent, wire, done = serve(quick), Wire(project), []
    agent.holds_replies = True
    run = start(project, wire, agent.workflow())
    eventually(lambda: done)
    wire.kill()
    agent.go.set()
    assert retry_interrupted(project, run)["result"] == "finished"
    assert len(agent.jobs) == 1


def test_after_a_kill_while_an_answer_was_sent_a_retry_does_not_send_it_again(project, serve):
    agent, wire = serve(curious), Wire(project)
    run = start(project, wire, agent.workflow())
    wire.call("workflow_status", run=run, wait=30)
    agent.holds_replies = True
    wire.send_call("workflow_answer", run=run, answer="one")
    eventually(lambda: len(agent.jobs) == 2)
    wire.kill()
    agent.go.set()
    assert retry_interrupted(project, run)["waiting"][0]["message"] == "Clerk asks: Question 2?"
    assert len(agent.jobs) == 2


def test_questions_are_waits_that_outlast_a_restart(project, serve, kind):
    agent = serve(curious, kind)
    first = project.run(agent.workflow())
    [wait] = first["waiting"]
    assert (wait["id"], wait["kind"], wait["message"]) == ("it", "question", "Clerk asks: Question 1?")
    project.restart()
    second = project.call("workflow_answer", run=first["run"], answer="one")
    assert second["waiting"][0]["message"] == "Clerk asks: Question 2?"
    assert project.call("workflow_answer", run=first["run"], answer="two")["result"] == "hello one two"
    assert len({job.task_id for job in agent.jobs}) == 1


def test_a_question_with_a_form_takes_data_for_an_answer(project, serve):
    async def form(job, agent):
        await job.open()
        if job.is_new:
            await job.requires_input(job.new_agent_message([new_data_part({"fields": ["seats"]})]))
        else:
            await job.add_artifact(list(job.message.parts))
            await job.complete()

    waiting = project.run(serve(form).workflow("steps.it.data"))
    assert "seats" in json.dumps(waiting["waiting"])
    assert project.call("workflow_answer", run=waiting["run"], answer={"seats": 2})["result"] == {"seats": 2}


def test_a_need_for_authorization_is_a_question(project, serve):
    async def locked(job, agent):
        await job.open()
        await (job.requires_auth(job.say("Sign in first")) if job.is_new else job.finish("in"))

    waiting = project.run(serve(locked).workflow())
    assert "needs authorization" in waiting["waiting"][0]["message"]
    assert project.call("workflow_answer", run=waiting["run"], answer="done")["result"] == "in"


def test_an_agent_that_is_down_for_a_while_is_waited_for(project, serve):
    agent = serve(slow)
    agent.gate = lambda request: 503 if len(agent.polls) in (1, 2, 3) else agent.polls and agent.go.set()
    assert project.result(agent.workflow()) == "finished"
    assert len(agent.jobs) == 1


def test_a_cancel_is_passed_on(project, serve, kind):
    agent = serve(slow, kind)
    run = start(project, project, agent.workflow())
    eventually(lambda: len(agent.requests) > 2)
    project.call("workflow_control", run=run, action="cancel")
    cancelled = outcome(project, run)
    assert (cancelled["status"], cancelled.get("warnings")) == ("cancelled", None)
    assert agent.cancelled == [agent.jobs[0].task_id]


def test_a_cancelled_run_makes_a_new_task_only_once_a_person_agrees(project, serve):
    agent = serve(slow)
    run = start(project, project, agent.workflow())
    eventually(lambda: agent.polls)
    project.call("workflow_control", run=run, action="cancel")
    outcome(project, run)
    agent.go.set()
    project.call("workflow_control", run=run, action="retry")
    assert retry_interrupted(project, run)["result"] == "finished"
    assert len({job.task_id for job in agent.jobs}) == 2


def test_a_cancel_reaches_a_task_that_waits_for_an_answer(project, serve):
    agent = serve(curious)
    run = project.run(agent.workflow())["run"]
    project.call("workflow_control", run=run, action="cancel")
    assert outcome(project, run)["status"] == "cancelled"
    assert agent.cancelled == [agent.jobs[0].task_id]


def test_a_cancel_reaches_a_task_whose_id_has_not_come_yet(project, serve):
    async def noted(job, agent):
        await job.open()
        await job.start_work(job.say("busy"))
        begun.append(job)
        await agent.until_go()

    agent, begun = serve(noted), []
    agent.holds_replies = True
    run = start(project, project, agent.workflow())
    eventually(lambda: begun)
    project.call("workflow_control", run=run, action="cancel")
    assert outcome(project, run)["status"] == "cancelled"
    assert agent.cancelled == [begun[0].task_id]


def test_a_timeout_is_passed_on_and_is_not_retried(project, serve):
    project.result(serve().workflow())  # so that the timeout is not spent on loading the SDK
    agent = serve(slow)
    assert project.error(agent.workflow(timeout="700ms", retry=3))["code"] == "timeout"
    assert agent.cancelled == [job.task_id for job in agent.jobs] != []


def test_a_cancel_that_the_agent_refuses_is_a_warning(project, serve):
    agent = serve(curious)
    agent.gate = lambda request: b"CancelTask" in request["body"] and 403
    run = project.run(agent.workflow())["run"]
    project.call("workflow_control", run=run, action="cancel")
    assert f"Task {agent.jobs[0].task_id} may still be running" in json.dumps(outcome(project, run)["warnings"])
