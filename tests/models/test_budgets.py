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


@pytest.mark.parametrize("keys", [{}, {"budget": {}}, {"budget": {"cost": 100}}])
def test_an_agent_with_no_budget_for_turns_stops_at_fifty(project, model, keys):
    model.says(call("list_files", glob="*.none"))
    waiting = project.run(one("agent", tools=["list_files"], max_history_bytes=1000, **keys))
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
    assert estimate({**ASK, "type": "agent"}, budget={"cost": 20})["cost"] == 20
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


def test_a_retry_goes_on_with_what_was_spent_and_raised_and_a_reuse_does_not(project, model):
    def again():
        project.call("workflow_control", run=run, action="cancel")
        return project.call("workflow_control", run=run, action="retry")

    run = project.run(workflow({**ASK, "for_each": list(range(6)), "concurrency": 1}, budget={"turns": 2}))["run"]
    assert ("turns 2 of 2" in again()["waiting"][0]["message"], len(model.asked)) == (True, 2)
    as_person(project, {"run": run}, turns=4)
    project.restart()
    assert ("turns 4 of 4" in again()["waiting"][0]["message"], len(model.asked)) == (True, 4)
    assert project.call("workflow_control", run=run, action="cancel")["usage"]["turns"] == 4
    reused = project.call("workflow_start", workflow="job1", reuse=run)
    assert (reused["status"], reused["usage"]["turns"], len(model.asked)) == ("succeeded", 2, 6)


def test_a_spent_budget_does_not_hold_up_what_a_retry_keeps(project, model):
    gate = {"type": "script", "run": ["test", "-e", "ok"]}
    failed = project.run(workflow({**ASK, "for_each": [1, 2, 3], "budget": {"turns": 3}}, gate))
    project.write("ok", "")
    reply = project.call("workflow_control", run=failed["run"], action="retry")
    assert (reply["status"], reply["usage"]["turns"], len(model.asked)) == ("succeeded", 3, 3)


def test_a_turn_that_has_queued_is_held_to_what_is_left_by_then(project, model):
    items = {**ASK, "for_each": list(range(12)), "concurrency": 12}
    waiting = project.run(workflow(items, budget={"tokens": 100}, concurrency=1))
    assert (waits(waiting), len(model.asked)) == ([("budget", "budget")], 1)
    assert as_person(project, waiting, tokens=5000)["usage"]["turns"] == 12


@pytest.mark.parametrize(
    ("steps", "keys", "turns"),
    [
        ([{**ASK, "for_each": list(range(40)), "concurrency": 40}], {}, 16),
        ([{**ASK, "for_each": list(range(40))}], {}, 4),
        ([{**ASK, "for_each": list(range(40))}], {"concurrency": 2}, 2),
        ([{**ASK, "for_each": list(range(40))}], {"budget": {"cost": 0.01, "turns": 3}}, 3),
        ([{**ASK, "needs": []}] * 3, {}, 3),
        ([ASK] * 3, {}, 1),
    ],
)
def test_a_small_budget_is_estimated_at_the_requests_that_start_together(project, model, steps, keys, turns):
    use_model(project, model.default, policy={"confirm_above": 1})
    text = workflow(*steps, **{"budget": {"cost": 0.01}, **keys})
    estimate = project.call("workflow_compose", definition=text, dry_run=True)["estimate"]
    assert (estimate["turns"], estimate["cost"]) == (turns, pytest.approx(4 * turns, rel=0.01))
    assert (project.run(text)["waiting"][0]["kind"], model.asked) == ("consent", [])


def test_a_cost_budget_on_a_call_refuses_an_unknown_price_below_it(project, model):
    use_model(project, model.entry())
    project.workflow("grandchild", workflow(ASK))
    project.workflow("child", workflow({"type": "workflow", "workflow": "grandchild"}))
    calling = {"type": "workflow", "workflow": "child"}
    assert [each["code"] for each in project.issues(workflow({**calling, "budget": {"cost": 1}}))] == ["unknown_price"]
    assert project.result(workflow(calling, {"type": "value", "value": 1, "budget": {"cost": 1}})) == 1


def test_a_budgets_wait_gives_way_to_a_step_of_that_id(project, model):
    steps = {"id": "budget", "type": "ask", "message": "How much?"}, {**ASK, "needs": []}
    waiting = project.run(workflow(*steps, budget={"turns": 0}))
    assert sorted(waits(waiting)) == [("budget", "question"), ("budget-2", "budget")]
