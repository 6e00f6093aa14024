"""A goal ends its schedule when met, and pauses it at its limits."""

import json

import pytest

from flowtool.errors import FlowError
from support import models
from support.project import eventually

COUNT = """
    steps:
      - {id: keep, type: remember, values: {count: "${{ default(state.count, 0) + 1 }}"}}
    result: {count: "${{ steps.keep.data.count }}"}
"""


@pytest.fixture
def aim(project, clock, person):
    project.workflow("job", COUNT)
    return lambda **goal: person("set", workflow="job", cron="* * * * *", goal=goal)


@pytest.fixture
def model(project):
    with models.Scripted() as model:
        project.configure(json.dumps({"models": {"default": model.entry()}, "notify": "tell"}))
        project.workflow("tell", "steps: [{id: a, type: value, value: 1}]")
        yield model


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


def test_a_judge_gives_each_verdict_with_its_reason(model, aim, tick, person):
    model.says(*map(models.verdicts, ("fail", "unsure", "pass")))
    aim(judge="The count is high, not ${{ secrets.X }}")
    met = [tick("job") for _ in range(3)][-1]
    assert (met["status"], verdicts(met)) == ("met", ["not_met", "unknown", "met"])
    assert (met["history"][2]["reason"], met["spent"]["tokens"], len(model.asked)) == ("it is a fail", 360, 3)
    assert "The count is high, not ${{ secrets.X }}" in model.heard()
    assert json.loads(model.asked[-1]["messages"][-1]["content"]) == {"count": 3}
    eventually(lambda: len(person("runs", workflow="tell")) >= 3)
    assert len(person("runs", workflow="tell")) == 3  # nothing of the judge's own runs


def test_a_judge_that_fails_gives_no_verdict(model, aim, tick):
    model.says(models.failure(400, message="no such model"))
    aim(judge="The count is high")
    [last] = tick("job")["history"]
    assert (last["verdict"], "no such model" in last["reason"]) == ("unknown", True)


def test_a_judge_needs_a_model(aim):
    with pytest.raises(FlowError, match=r"in `goal`: .*model"):
        aim(judge="The count is high")


def test_a_judge_needs_consent_to_the_power_model(project, model, aim):
    asked = project.call("workflow_schedule", action="set", workflow="job", cron="@daily", goal={"judge": "It is high"})
    assert asked["waiting"][0]["message"].endswith("\n- schedule\n- model")


def test_the_budget_is_for_all_of_a_goals_runs(project, model, aim, tick, person):
    project.workflow("job", "steps: [{id: a, type: model, prompt: Hello}]")
    aim(check="false", max_runs=9, budget={"tokens": 200})
    assert tick("job")["status"] == "active"
    assert tick("job")["reason"] == {"code": "budget", "message": "its budget for tokens is spent: 240 of 200"}
    with pytest.raises(FlowError, match="budget for tokens is spent"):
        person("resume", id="job")
    assert aim(check="false", max_runs=9, budget={"tokens": 300})["spent"]["tokens"] == 240
    project.workflow("job", "steps: [{id: a, type: model, prompt: Hello}, {id: b, type: model, prompt: Again}]")
    run = tick("job", until=lambda now: now["history"][0]["status"] == "waiting")["history"][0]["run"]
    assert "tokens 120 of 60" in project.call("workflow_status", run=run)["waiting"][0]["message"]


def test_a_cost_budget_refuses_a_goal_whose_workflow_or_judge_has_no_price(project, model, aim):
    with pytest.raises(FlowError, match=r"in `goal`: the price of .* is not known"):
        aim(judge="The count is high", budget={"cost": 5})
    project.workflow("job", "steps: [{id: a, type: model, prompt: Hello}]")
    with pytest.raises(FlowError, match=r"in `goal`: the price of .* is not known"):
        aim(check="false", budget={"cost": 5})


def test_a_cost_budget_pauses_a_goal_whose_cost_becomes_unknown(project, model, aim, tick):
    model.says(models.verdicts("fail"))
    models.use_model(project, model.entry(price={"input": 1, "output": 1}))
    aim(judge="The count is high", budget={"cost": 5})
    models.use_model(project, model.entry())
    reason = tick("job")["reason"]
    assert (reason["code"], "price is unknown" in reason["message"]) == ("budget", True)
