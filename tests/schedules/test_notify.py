"""The `notify` workflow hears of each wait and end of an unattended run."""

import pytest

from support.project import eventually

TELL = """
    inputs: {run: string, workflow: string, status: string, message: string}
    steps: [{id: told, type: value, value: "${{ inputs }}"}]
"""


@pytest.fixture
def told(project, person):
    project.configure("notify: tell")
    project.workflow("tell", TELL)

    def told(count):
        eventually(lambda: len(person("runs", workflow="tell")) >= count)
        runs = reversed(person("runs", workflow="tell"))
        return [project.call("workflow_status", run=each["run"], wait=10)["result"] for each in runs]

    return told


def test_each_wait_and_the_end_are_told_once_across_restarts(project, person, tick, told):
    project.workflow("job", "steps: [{id: a, type: ask, message: First?}, {id: b, type: ask, message: Second?}]")
    project.call("job")  # attended, so never told
    person("set", workflow="job", cron="@daily")
    run = tick("job", until=lambda now: now["runs"])["history"][0]["run"]
    for count, wait in enumerate("ab", 1):
        assert told(count)[-1]["message"].endswith(f"flowtool answer {run} {wait}")
        project.restart()
        project.call("workflow_answer", run=run, id=wait, answer="yes")
    notices = told(3)
    assert [(each["run"], each["status"]) for each in notices] == [
        (run, "waiting"),
        (run, "waiting"),
        (run, "succeeded"),
    ]
    assert "First?" in notices[0]["message"]
    assert (notices[2]["workflow"], notices[2]["message"]) == ("job", "job succeeded: yes")


def test_it_gets_only_the_inputs_that_it_declares(project, person, tick, told):
    project.workflow("tell", "{inputs: {status: string}, steps: [{id: told, type: value, value: '${{ inputs }}'}]}")
    project.workflow("job", "steps: [{id: a, type: stop, error: broken}]")
    person("set", workflow="job", cron="@daily")
    tick("job")
    assert told(1) == [{"status": "failed"}]


def test_it_hears_why_a_schedule_paused_and_of_a_tick_that_could_not_start(project, person, tick, told):
    project.env["API_TOKEN"] = "swordfish-1234"
    job = project.workflow("job", "steps: [{id: a, type: script, run: 'echo $API_TOKEN >&2; exit 1'}]")
    person("set", workflow="job", cron="@daily", goal={"check": "true", "max_runs": 1})
    tick("job")
    [notice] = told(1)
    assert notice["message"].startswith("job failed: step a: ")
    assert "The schedule job has paused itself: its goal is not met after 1 run" in notice["message"]
    assert ("***" in notice["message"], "swordfish" in notice["message"]) == (True, False)
    person("resume", id="job")
    job.unlink()
    tick("job")
    notice = told(2)[1]
    assert (notice["run"], notice["status"]) == ("", "failed")
    assert notice["message"].startswith("job could not start: there is no workflow `job`")


def test_news_is_kept_while_notify_is_broken_and_schedules_go_on(project, person, tick, told, caplog):
    project.workflow("tell", "steps: [")
    project.workflow("job", "steps: [{id: a, type: value, value: 1}]")
    person("set", workflow="job", cron="* * * * *")
    runs = [tick("job")["history"][0]["run"] for _ in range(2)]
    eventually(lambda: "`tell`, the config's `notify`, can't be started: workflows/tell.yaml" in caplog.text)
    project.workflow("tell", TELL)
    assert [each["run"] for each in told(2)] == runs
