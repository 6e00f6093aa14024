import json
import re
import subprocess
import sys

import pytest

from support.models import KEY, one, use_model
from support.people import consent


@pytest.mark.parametrize(
    "step",
    [
        "{id: b, type: model, prompt: Hi}",
        "{id: b, type: agent, prompt: Hi}",
        "{id: b, type: value, value: 1, verify: {judge: It is odd}}",
        "{id: b, type: branch, input: 1, cases: [{judge: It is odd, steps: [{id: c, type: value, value: 1}]}]}",
    ],
)
def test_with_no_model_the_checker_says_how_to_set_one_before_any_step_runs(project, step):
    text = f"description: Needs a model.\nsteps:\n- {{id: a, type: write_file, path: ran, content: x}}\n- {step}\n"
    for issues in (project.issues(text), project.call("workflow_compose", definition=text)["issues"]):
        [issue] = issues
        assert (issue["code"], issue["line"]) == ("no_model", 4)
        assert "models: {default: PROVIDER:MODEL}" in issue["message"]
    assert not project.read("ran")


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("anthropic:claude-sonnet-5-5", "ANTHROPIC_API_KEY"),
        ("gpt-4o", "PROVIDER:MODEL"),
        ("groq:llama", "openai-chat:MODEL"),
        ("codex", "not on PATH"),
        ({"model": "openai-chat:x", "base_url": "localhost:8089"}, "http://"),
        ({"model": "openai-chat:x", "base_url": "http://127.0.0.1", "api_key": "${NOT_SET}"}, "NOT_SET"),
    ],
)
def test_a_model_that_cannot_be_called_stops_the_run_before_it_starts(project, entry, said):
    project.env["PATH"] = str(project.home)
    use_model(project, entry)
    [issue] = project.issues(one("model"))
    assert said in issue["message"]


def test_the_usual_key_comes_from_secrets_env_and_a_listed_price_is_used(project, model):
    project.env["ANTHROPIC_BASE_URL"] = model.url
    project.write(project.home / "secrets.env", f"ANTHROPIC_API_KEY={KEY}\n")
    reply = project.run(one("model", model="anthropic:claude-sonnet-5-5"))
    assert KEY in str(model.requests[0].headers)
    assert reply["usage"]["cost"] == pytest.approx((100 * 2 + 20 * 10) / 1e6)


@pytest.mark.parametrize("provider", ["anthropic", "openai", "google"])
def test_the_usual_key_never_goes_to_an_entrys_own_address(project, model, provider, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "GOOGLE_API_KEY"):
        project.env[name] = KEY
        monkeypatch.setenv(name, KEY)
    use_model(project, model.entry(provider, api_key=None))
    assert project.result(one("model")) == "Fine."
    assert KEY not in str(model.requests[0].headers)


def test_a_projects_endpoint_serves_a_composed_workflow_only_once_trusted(project, model):
    project.env["MY_KEY"] = KEY
    project.configure("policy: {grant: [model]}")
    project.write("flowtool.yaml", json.dumps({"models": {"default": model.entry(api_key="${MY_KEY}")}}))
    draft = project.call("workflow_compose", definition=one("model"))["draft"]
    waiting = project.call("workflow_start", draft=draft)
    assert (waiting["waiting"][0]["kind"], model.requests) == ("consent", [])
    reply, shown = consent(project, waiting)
    assert reply["result"] == "Fine."
    assert model.url in shown
    assert KEY not in shown


def test_the_policy_can_deny_models(project, model):
    use_model(project, model.default, policy={"deny": ["model"]})
    assert "denied" in json.dumps(project.run(one("model")))
    assert model.requests == []


def test_other_tools_words_are_repaired(project, model):
    [issue] = project.issues(one("llm"))
    assert issue["repair"] == [{"op": "replace", "path": "/steps/0/type", "value": "model"}]
    [issue] = project.issues(one("agent", instructions="Be brief."))
    assert issue["repair"] == [{"op": "move", "from": "/steps/0/instructions", "path": "/steps/0/system"}]


def test_only_a_run_that_calls_a_model_imports_its_libraries(project, model):
    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "flowtool", *arguments]
        done = subprocess.run(
            command, cwd=project.dir, env=project.env, input="", capture_output=True, text=True, check=True
        )
        return set(
            re.findall(
                r"\| +(pydantic_ai|genai_prices|openai|anthropic|google\.genai|flowtool_steps\.llm)\b", done.stderr
            )
        )

    project.workflow("plain", "{description: Plain., steps: [{id: a, type: script, run: [echo]}]}")
    assert imported("run", "plain") == imported("serve") == set()
    project.workflow("asks", one("agent", verify={"judge": "It is polite"}))
    assert imported("list") == {"flowtool_steps.llm"}
