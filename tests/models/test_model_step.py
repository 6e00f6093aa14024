import json
import socket
from pathlib import Path

import pytest

from support.models import KEY, MODELS, Data, Turn, call, failure, one, use_model
from support.project import eventually
from support.web import Reply, Web, redirect

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
}
ADA = {"name": "Ada", "age": 36}


@pytest.fixture(params=MODELS)
def provider(request, project, model):
    use_model(project, model.entry(request.param))
    return request.param


def test_each_provider_gives_text_and_a_receipt(project, model, provider):
    model.says("1.10")
    reply = project.run(one("model", prompt="Which version?", system="Be brief."))
    assert reply["result"] == "1.10"
    assert "Which version?" in model.heard()
    assert "Be brief." in model.heard()
    assert KEY in str(model.requests[0].headers)
    receipt = project.receipts(reply["run"])["it"]
    assert receipt["usage"] == {
        "tokens": 120,
        "input_tokens": 100,
        "output_tokens": 20,
        "turns": 1,
        "tool_calls": 0,
        "cost": None,
        "models": [MODELS[provider][0]],
    }
    assert [each["text"] for each in json.loads(Path(receipt["transcript"]).read_text())] == [
        "Be brief.",
        "Which version?",
        "1.10",
    ]


def test_each_provider_extracts_and_is_sent_back_what_does_not_fit(project, model, provider):
    model.says(Data({"name": "Ada", "age": "old"}), Data(ADA))
    assert project.result(one("model", output_schema=PERSON)) == ADA
    assert len(model.asked) == 2
    assert "is not of type" in model.heard()


def test_each_provider_calls_tools(project, model, provider):
    project.write("note.txt", "Ada is 36")
    model.says(call("read_file", path="note.txt"), Data(ADA))
    assert project.result(one("agent", tools=["read_file", "script", "http", "ask"], output_schema=PERSON)) == ADA
    assert "Ada is 36" in model.heard()


def test_each_provider_is_tried_three_times_when_busy_or_down(project, model, provider):
    model.says(failure(429), failure(503), "At last.", failure(429), failure(429), failure(429), failure(500))
    assert project.result(one("model")) == "At last."
    assert project.error(one("model"))["code"] == "rate_limited"
    assert project.error(one("model"))["code"] == "model_down"
    assert len(model.asked) == 9


@pytest.mark.parametrize(("ending", "code"), [("cut", "cut_off"), ("refused", "model_refused")])
def test_a_cut_off_or_refused_reply_is_paid_for_and_is_no_answer(project, model, provider, ending, code):
    model.says(Turn("I would rather", ending=ending))
    reply = project.run(one("model"))
    assert reply["error"]["code"] == code
    assert project.receipts(reply["run"])["it"]["usage"]["turns"] == len(model.asked) == 1


def test_a_refused_key_is_not_retried_or_shown(project, model, provider):
    model.says(failure(401, message=f"{KEY} is not valid"))
    error = project.error(one("model"))
    assert (error["code"], len(model.asked)) == ("model_error", 1)
    assert "*** is not valid" in error["message"]


def test_a_redirect_does_not_take_the_key_elsewhere(project, model, provider):
    with Web() as elsewhere:
        model.says(redirect(elsewhere.url, 307))
        assert project.error(one("model"))["code"] in ("model_error", "bad_reply")
        assert elsewhere.requests == []


def test_a_page_in_place_of_a_reply_is_an_error_that_names_the_model(project, model, provider):
    model.says(Reply(b"<html>Welcome</html>", headers={"Content-Type": "text/html"}))
    error = project.error(one("model"))
    assert error["code"] in ("bad_reply", "model_error")
    assert MODELS[provider][0] in error["message"]


def test_a_long_retry_after_is_left_to_the_steps_retry(project, model):
    model.says(failure(429, retry_after=3600))
    project.workflow("patient", one("model", retry=2))
    run = project.call("workflow_start", workflow="patient", wait=0)["run"]
    eventually(lambda: "wake_at" in project.call("workflow_status", run=run))
    assert (len(model.asked), project.receipts(run)["it"]["attempts"]) == (1, 1)


def test_the_steps_timeout_ends_a_request(project, model):
    model.says(lambda _: model.closing.wait() and None)
    assert project.error(one("model", timeout="200ms"))["code"] == "timeout"


def test_a_server_that_is_not_there_is_named(project):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        use_model(project, {"model": "openai-chat:gone", "base_url": f"http://127.0.0.1:{unused.getsockname()[1]}"})
        error = project.error(one("model"))
    assert error["code"] == "model_down"
    assert "openai-chat:gone" in error["message"]


@pytest.mark.parametrize("said", ["not JSON", Data({"name": "Ada"})])
def test_output_that_never_fits_fails_after_three_tries(project, model, said):
    model.says(said)
    assert project.error(one("model", output_schema=PERSON))["code"] == "schema_mismatch"
    assert len(model.asked) == 3


def test_an_empty_reply_is_no_answer(project, model):
    model.says("")
    assert project.error(one("model"))["code"] == "bad_reply"


TREE = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}, "required": ["kids"]}


@pytest.mark.parametrize(
    ("schema", "said", "result"),
    [
        ({"type": "array", "items": {"$ref": "#/$defs/p"}, "$defs": {"p": PERSON}}, {"value": [ADA]}, [ADA]),
        ("boolean", {"value": False}, False),
        ({"type": ["string", "null"]}, {"value": None}, None),
        ("integer", {"value": 12345678901234567890}, 12345678901234567890),
        ("object", {}, {}),
        (TREE, {"kids": [{"kids": []}]}, {"kids": [{"kids": []}]}),
    ],
)
def test_any_schema_can_be_extracted(project, model, schema, said, result):
    model.says(Data(said))
    assert project.result(one("model", output_schema=schema)) == result


def test_settings_go_with_the_request_and_choose_how_data_is_asked_for(project, model):
    use_model(project, model.entry(settings={"max_tokens": 50, "output_mode": "tool"}))
    model.says(Data(ADA))
    assert project.result(one("model", output_schema=PERSON)) == ADA
    assert (model.asked[0]["max_tokens"], list(model.offered())) == (50, ["final_result"])


def test_a_prompt_over_the_limit_is_not_sent(project, model):
    error = project.error(one("model", prompt="é" * 8200))
    assert (error["code"], model.asked) == ("too_large", [])
    assert "max_input_bytes" in error["message"]
    project.result(one("model", prompt="é" * 8200, max_input_bytes=20_000))
    assert "é" * 8200 in model.heard()


def test_reuse_does_not_pay_again(project, model):
    model.says("not JSON", Data(ADA))
    project.workflow("twice", one("model", output_schema=PERSON))
    again = project.call("workflow_start", workflow="twice", reuse=project.call("twice")["run"])
    assert (again["result"], len(model.asked)) == (ADA, 2)


@pytest.mark.parametrize(
    ("inner", "value"),
    [
        ({"type": "object"}, {"a": 1}),
        ({"type": "object", "additionalProperties": {"type": "integer"}}, {"a": 1}),
        ({"type": "array", "items": {"type": "object"}}, [{"a": 1}]),
        ({"description": "Anything"}, 1),
        ({"$ref": "#"}, {}),
    ],
)
def test_an_open_schema_reaches_each_provider_open(project, model, provider, inner, value):
    model.says(Data({"found": value}))
    reply = project.run(one("model", output_schema={"type": "object", "properties": {"found": inner}}))
    assert reply["result"] == {"found": value}
    # A model that is held to this can give only `{}`.
    assert '"properties": {}, "additionalProperties": false' not in model.heard().replace("\\", "")
