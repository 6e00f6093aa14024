import json

import pytest

from support.models import Scripted
from support.project import eventually


@pytest.fixture
def model(console):
    with Scripted() as model:
        console.project.configure(json.dumps({"models": {"default": model.entry(price={"input": 2, "output": 10})}}))
        yield model


def test_a_model_step_shows_its_usage_verdict_and_transcript_and_can_be_reviewed(console, model):
    model.says("Far too long.")
    run = console.start(
        "judged",
        "steps: [{id: say, type: model, prompt: Be brief., verify: {check: size(steps.say.text) < 5, attempts: 1}}]",
    )
    text = console.text(f"/runs/{run}", step="say", tab="transcript")
    assert "Tokens 120 Cost $0.0004" in text
    assert "Verdict Fail" in text
    assert "User Be brief. Model Far too long." in text
    console.answer(run, action="accept", output="Ok.")
    eventually(lambda: console.status(run) == "succeeded")
    assert console.project.call("workflow_status", run=run)["result"] == "Ok."


def test_a_spent_budget_is_raised_from_its_form(console, model):
    run = console.start(
        "thrifty", "budget: {turns: 1}\nsteps: [{id: a, type: model, prompt: One}, {id: b, type: model, prompt: Two}]"
    )
    assert "Budget thrifty" in console.text("/")
    console.answer(run, turns="2")
    eventually(lambda: console.status(run) == "succeeded")
    assert len(model.asked) == 2
