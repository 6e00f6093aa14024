"""A goal ends its schedule when met, and pauses it at its limits."""

import pytest

COUNT = """
    steps:
      - {id: keep, type: remember, values: {count: "${{ default(state.count, 0) + 1 }}"}}
    result: {count: "${{ steps.keep.data.count }}"}
"""


@pytest.fixture
def aim(project, clock, person):
    project.workflow("job", COUNT)
    return lambda **goal: person("set", workflow="job", cron="* * * * *", goal=goal)


def verdicts(schedule):
    return [each["verdict"] for each in reversed(schedule["history"])]


def test_a_goal_stops_when_met(aim, tick, person):
    aim(check="${{ result.count == 2 }}")
    tick("job")
    met = tick("job")
    assert (met["status"], verdicts(met), "next_runs" in met) == ("met", ["not_met", "met"], False)
    assert (aim(check="result.count == 2")["runs"], verdicts(tick("job"))) == (0, ["not_met"])


def test_a_goal_pauses_at_max_runs_and_resuming_allows_as_many_again(aim, tick, person):
    aim(check="result.count > 99")
    for runs in (3, 6):
        assert [tick("job")["status"] for _ in range(3)] == ["active", "active", "paused"]
        paused = person("get", id="job")
        assert (paused["reason"]["code"], paused["runs"], "next_runs" in paused) == ("max_runs", runs, False)
        person("resume", id="job")


def test_raising_max_runs_keeps_the_progress(aim, tick):
    aim(check="result.count == 2", max_runs=1)
    assert tick("job")["status"] == "paused"
    aim(check="result.count == 2", max_runs=2)
    assert verdicts(tick("job")) == ["not_met", "met"]


def test_a_goal_has_a_state_of_its_own(project, aim, tick):
    aim(check="result.count == 12", state={"count": 10})
    tick("job")
    assert project.call("job")["result"] == {"count": 1}
    assert tick("job")["status"] == "met"


@pytest.mark.parametrize(
    ("check", "reason"), [("result.cuont > 1", "count"), ("result.count", "true or false, but is 1")]
)
def test_a_check_that_gives_no_verdict_says_why(aim, tick, check, reason):
    aim(check=check, max_runs=1)
    paused = tick("job")
    assert verdicts(paused) == ["unknown"]
    assert reason in paused["reason"]["message"]


def test_a_run_from_before_the_goal_changed_is_not_judged_by_the_new_one(project, aim, tick):
    project.workflow("job", "steps: [{id: go, type: signal, name: go}]")
    aim(check="false")
    run = tick("job", until=lambda now: now["runs"])["history"][0]["run"]
    aim(check="true")
    assert tick("job", until=lambda now: now.get("skipped"))["runs"] == 0
    project.call("workflow_answer", run=run, id="go", answer=1)
    after = tick("job", until=lambda now: now["runs"])
    assert (after["status"], len(after["history"])) == ("active", 1)
