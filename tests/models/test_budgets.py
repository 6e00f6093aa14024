import json

import pytest

from support.models import as_person, call, one, use_model
from support.people import consent
from support.web import Reply

ASK = {"type": "model", "prompt": "Go."}


def workflow(*steps, **keys):
    return json.dumps(
        {"description": "Spends.", "steps": [{"id": f"s{number}", **each} for number, each in enumerate(steps)], **keys}
    )


def waits(reply):
    return [(each["id"], each["kind"]) for each in reply["waiting"]]


@pytest.mark.parametrize(
    ("name", "limit", "more"), [("turns", 2, 4), ("tokens", 200, 1000), ("cost", 0.25, 1), ("tool_calls", 1, 3)]
)
def test_a_steps_spent_budget_waits_for_a_person_and_loses_nothing(project, model, name, limit, more):
    model.says(*[call("script", run="echo x >> calls")] * 3, "Done.")
    waiting = project.run(one("agent", tools=["script"], budget={name: limit}))
    assert (waits(waiting), len(model.asked)) == ([("it/budget", "budget")], 2)
    assert project.call("workflow_answer", run=waiting["run"], answer={name: more}).get("status") != "succeeded"
    project.restart()
    reply = as_person(project, waiting, **{name: more})
    assert (reply["result"], len(model.asked), project.read("calls")) == ("Done.", 4, "x\n" * 3)
    assert reply["usage"]["cost"] == pytest.approx(0.56)


def test_a_runs_budget_is_shared_with_children_and_an_agents_workflows(project, model):
    project.workflow("child", workflow(ASK, budget={"turns": 100}))
    model.says("One.", call("child"), "Three.")
    waiting = project.run(
        workflow(
            {"type": "workflow", "workflow": "child"}, {**ASK, "type": "agent", "tools": ["child"]}, budget={"turns": 2}
        )
    )
    assert (waits(waiting), len(model.asked)) == ([("budget", "budget")], 2)
    assert as_person(project, waiting, turns=4)["usage"]["turns"] == 4


def test_parallel_items_share_a_budget_and_ask_once(project, model):
    waiting = project.run(workflow({**ASK, "for_each": list(range(7)), "budget": {"turns": 3}}))
    assert (waits(waiting), len(model.asked)) == ([("s0/budget", "budget")], 3)
    assert as_person(project, waiting, turns=7)["result"] == ["Fine."] * 7
    assert len(model.asked) == 7


def test_a_budget_that_is_just_enough_asks_nobody(project, model):
    steps = {**ASK, "for_each": [1, 2, 3]}, {**ASK, "when": "false"}, {"type": "value", "value": 1}
    assert project.result(workflow(*steps, budget={"turns": 3})) == 1


def test_a_run_that_waits_for_budget_can_be_cancelled(project, model):
    waiting = project.run(workflow({**ASK, "for_each": [1, 2, 3]}, budget={"turns": 0}))
    assert project.call("workflow_control", run=waiting["run"], action="cancel")["status"] == "cancelled"


def test_an_agent_with_no_budget_stops_at_fifty_turns(project, model):
    model.says(call("list_files", glob="*.none"))
    waiting = project.run(one("agent", tools=["list_files"], max_history_bytes=1000))
    assert (waits(waiting), len(model.asked)) == ([("it/budget", "budget")], 50)


def test_a_server_that_counts_no_tokens_still_spends_them(project, model):
    choices = [{"index": 0, "message": {"role": "assistant", "content": "Fine."}, "finish_reason": "stop"}]
    model.says(Reply({"id": "c", "object": "chat.completion", "created": 1, "model": "scripted", "choices": choices}))
    assert waits(project.run(workflow(ASK, ASK, budget={"tokens": 5}))) == [("budget", "budget")]


def test_a_cost_budget_refuses_a_model_of_unknown_price(project, model):
    use_model(project, model.entry())
    assert [each["code"] for each in project.issues(workflow(ASK, budget={"cost": 1}))] == ["unknown_price"]
    assert project.error(workflow({**ASK, "model": "${{ 'default' }}"}, budget={"cost": 1}))["code"] == "unknown_price"
    assert model.asked == []


def test_compose_estimates_by_items_and_budget(project, model):
    def estimate(*steps, **keys):
        return project.call("workflow_compose", definition=workflow(*steps, **keys), dry_run=True).get("estimate")

    once = estimate(ASK)
    assert once["turns"] == 1
    assert estimate({**ASK, "for_each": [1, 2, 3]})["cost"] == pytest.approx(3 * once["cost"])
    assert estimate({**ASK, "verify": {"judge": "It is good"}})["turns"] == 2
    assert "assumes" in estimate({**ASK, "for_each": "lists.range(5)"})
    assert estimate({**ASK, "type": "agent"}, budget={"cost": 2})["cost"] == 2
    assert estimate({"type": "value", "value": 1}) is None
    use_model(project, model.entry())
    assert estimate(ASK)["cost"] == "unknown"
    assert model.asked == []


def test_a_high_or_unknown_estimate_needs_consent(project, model):
    use_model(project, model.default, policy={"confirm_above": 5})
    assert project.result(workflow(ASK)) == "Fine."
    waiting = project.run(workflow(ASK, ASK))
    assert (waiting["waiting"][0]["kind"], len(model.asked)) == ("consent", 1)
    reply, shown = consent(project, waiting)
    assert (reply["result"], "about $8.01" in shown) == ("Fine.", True)
    use_model(project, model.entry(), policy={"confirm_above": 5})
    assert "unknown" in project.run(workflow(ASK))["waiting"][0]["message"]
