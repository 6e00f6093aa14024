"""The wall clock jumps while the server is up."""

import pytest

from support.project import eventually
from support.scripts import until_exists

DAY = 86_400


@pytest.mark.parametrize("seconds", [400 * DAY, -400 * DAY], ids=["forward", "back"])
def test_a_step_in_flight_and_an_open_wait_go_on(project, jump, seconds):
    project.workflow(
        "job",
        f"""
        steps:
          - {{id: a, type: script, timeout: 60, run: 'touch began; {until_exists("go")}'}}
          - {{id: q, type: ask, message: Which?}}
        """,
    )
    run = project.call("workflow_start", workflow="job", wait=0)["run"]
    eventually((project.dir / "began").exists)
    jump(seconds)
    project.write("go", "")
    assert project.call("workflow_status", run=run, wait=30)["status"] == "waiting"
    jump(seconds)
    assert project.call("workflow_answer", run=run, answer="this")["result"] == "this"
    assert all(each["seconds"] >= 0 for each in project.receipts(run).values())


def test_timers_keep_to_the_time_that_they_were_given(project, jump):
    project.workflow("job", "steps: [{id: a, type: sleep, duration: 1h}, {id: q, type: ask, message: A, timeout: 1h}]")
    run = project.call("workflow_start", workflow="job", wait=0)["run"]
    wake_at = eventually(lambda: project.call("workflow_status", run=run).get("wake_at"))
    jump(-DAY)
    assert project.call("workflow_status", run=run)["wake_at"] == wake_at
    jump(2 * DAY)
    assert project.call("workflow_status", run=run, wait=30)["status"] == "waiting"
    jump(DAY)
    assert project.call("workflow_status", run=run, wait=30)["error"]["code"] == "timeout"
