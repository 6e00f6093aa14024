"""Replies that are malformed, and what reaches a server besides the request."""

import json

import pytest

from support.models import KEY, Data, Turn, call, one, use_model
from support.web import Reply


def chat(**message):
    choices = [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}]
    body = {"id": "c", "object": "chat.completion", "created": 1, "model": "scripted", "choices": choices}
    return Reply(json.dumps(body).encode(), headers={"Content-Type": "application/json"})


def reads(*arguments):
    functions = [{"name": "read_file", "arguments": each} for each in arguments]
    return chat(tool_calls=[{"id": "same", "type": "function", "function": each} for each in functions])


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ('{"path": ', "not a valid JSON object"),
        ("[1]", "not a valid JSON object"),
        ('{"path": "\\ud83d"}', "not a valid JSON object"),
        ('{"path": "\ud83d"}', "No such file"),
        ("null", "`path` is required"),
    ],
    ids=["cut", "list", "escaped surrogate", "surrogate", "null"],
)
def test_an_agent_is_told_of_arguments_that_make_no_sense(project, model, arguments, told):
    model.says(reads(arguments), "Done.")
    assert project.result(one("agent", tools=["read_file"])) == "Done."
    assert told in model.results()[0]


def test_two_calls_with_one_id_both_run(project, model):
    project.write("a", "A")
    project.write("b", "B")
    model.says(reads('{"path": "a"}', '{"path": "b"}'), "Done.")
    assert project.result(one("agent", tools=["read_file"])) == "Done."
    assert [json.loads(each)["result"] for each in model.results()] == ["A", "B"]


def test_calls_that_come_with_an_answer_run_before_it_is_asked_for_again(project, model):
    model.says(Turn(calls=[("script", {"run": "echo x >> log"}), ("final_result", {"a": 1})]), Data({"a": 2}))
    schema = {"type": "object", "properties": {"a": {"type": "integer"}}}
    assert project.result(one("agent", tools=["script"], output_schema=schema)) == {"a": 2}
    assert project.read("log") == "x\n"


def test_half_a_character_is_replaced(project, model):
    model.says(chat(content="Hi \ud83d"))
    assert project.result(one("model")) == "Hi \ufffd"


@pytest.mark.parametrize("provider", ["openai-chat", "openai", "anthropic", "google"])
def test_an_empty_object_is_a_bad_reply(project, model, provider):
    use_model(project, model.entry(provider))
    model.says(Reply({}))
    assert project.error(one("model"))["code"] == "bad_reply"


def test_a_stream_that_stops_short_is_asked_for_again(project, model):
    message = {"id": "m", "type": "message", "role": "assistant", "model": "claude-sonnet-5-5", "content": []}
    events = [
        {"type": "message_start", "message": message | {"usage": {"input_tokens": 100, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "The first half"}},
    ]
    body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    use_model(project, model.entry("anthropic"))
    model.says(Reply(body.encode(), headers={"Content-Type": "text/event-stream"}), "The whole.")
    reply = project.run(one("model"))
    assert (reply["result"], reply["usage"]["turns"]) == ("The whole.", 2)


@pytest.mark.parametrize("provider", ["openai-chat", "openai", "anthropic"])
def test_an_entrys_own_address_gets_no_header_from_the_environment(project, model, monkeypatch, provider):
    headers = "Authorization: Bearer ambient\nX-Api-Key: ambient\nX-Gateway: ambient"
    variables = dict.fromkeys(("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"), headers)
    variables |= dict.fromkeys(("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_AUTH_TOKEN"), "ambient")
    project.env |= variables
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    use_model(project, model.entry(provider))
    assert project.result(one("model")) == "Fine."
    sent = str(dict(model.requests[-1].headers))
    assert (KEY in sent, "ambient" in sent) == (True, False)


def test_a_guardrails_error_shows_the_provider_no_changed_secret(project, model):
    project.write(project.home / "secrets.env", "MINE=hidden-value-abcdef\n")
    project.write("file", "key=hidden-value-abcdef")
    model.says(call("read_file", path="file"), "Done.")
    rule = {"deny": "read_file", "when": "int(steps.read.text.upperAscii()) > 0"}
    agent = {"id": "it", "type": "agent", "prompt": "Go.", "tools": ["read_file"], "guardrails": [rule]}
    project.result(json.dumps({"steps": [{"id": "read", "type": "read_file", "path": "file"}, agent]}))
    assert ("KEY=***" in model.heard(), "HIDDEN" in model.heard()) == (True, False)
