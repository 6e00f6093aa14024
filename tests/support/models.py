"""A model that follows a script, in the wire formats of OpenAI (chat and responses), Anthropic and Google."""

import json
from dataclasses import dataclass, field

from support.people import Person
from support.web import Reply, Web

KEY = "scripted-key-0123456789"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 20
MODELS = {
    "openai-chat": ("openai-chat:scripted", "/v1"),
    "openai": ("openai:gpt-4o", "/v1"),
    "anthropic": ("anthropic:claude-sonnet-5-5", ""),
    "google": ("google:gemini-3.5-flash-lite", ""),
}


@dataclass
class Turn:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each a tool's name and its arguments."""
    ending: str = "done"
    """Or `cut`, or `refused`."""
    items: list = field(default_factory=list)
    """Further output, in the responses format only."""


@dataclass
class Data:
    """A structured answer, given through the output tool if the request has one, and else as text."""

    value: object


def call(tool, /, **arguments):
    return Turn(calls=[(tool, arguments)])


def verdicts(*said):
    return Data(
        {f"claim_{number}": {"reason": f"it is a {each}", "verdict": each} for number, each in enumerate(said, 1)}
    )


def failure(status, retry_after=0, message="not now"):
    return Reply({"error": {"code": status, "type": "error", "message": message}}, status, {"Retry-After": retry_after})


class Scripted(Web):
    def __init__(self):
        super().__init__()
        self.says("Fine.")

    def says(self, *turns):
        """Each is text, a Turn, Data, a raw Reply, or a function from the request to one. The last repeats."""
        wires = {
            "/v1/chat/completions": _chat,
            "/v1/responses": _responses,
            "/v1/messages": _messages,
            "/v1beta/models/gemini-3.5-flash-lite:generateContent": _gemini,
        }
        script = list(turns)
        for path, wire in wires.items():
            self.on(path, lambda request, wire=wire: self._reply(wire, script, json.loads(request.body)))

    def entry(self, provider="openai-chat", **keys):
        model, path = MODELS[provider]
        return {"model": model, "base_url": self.url + path, "api_key": KEY, **keys}

    @property
    def asked(self):
        return [json.loads(request.body) for request in self.requests if request.body]

    def heard(self, number=-1):
        """A request, as text to search."""
        return json.dumps(self.asked[number], ensure_ascii=False)

    def results(self, number=-1):
        """What a request in the chat format holds of tools' results."""
        return [each["content"] for each in self.asked[number]["messages"] if each["role"] == "tool"]

    def offered(self, number=0):
        return {each["function"]["name"]: each["function"] for each in self.asked[number].get("tools", ())}

    def _reply(self, wire, script, sent):
        turn = script.pop(0) if len(script) > 1 else script[0]
        turn = turn(sent) if callable(turn) else turn
        if isinstance(turn, Data):
            has_tool = '"final_result"' in json.dumps(sent.get("tools"))
            turn = call("final_result", **turn.value) if has_tool else json.dumps(turn.value)
        if turn is None or isinstance(turn, Reply):
            return turn
        turn = Turn(turn) if isinstance(turn, str) else turn
        calls = [(f"call_{len(self.requests)}_{number}", *each) for number, each in enumerate(turn.calls)]
        return wire(sent, turn, calls)


def _events(events):
    body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    return Reply(body.encode(), headers={"Content-Type": "text/event-stream"})


def _chat(sent, turn, calls):
    message = {"role": "assistant", "content": turn.text or None}
    if turn.ending == "refused":
        message |= {"content": None, "refusal": turn.text}
    if calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for id, name, arguments in calls
        ]
    reason = "length" if turn.ending == "cut" else "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": 120}
    choices = [{"index": 0, "message": message, "finish_reason": reason}]
    return Reply(
        {
            "id": "c1",
            "object": "chat.completion",
            "created": 1,
            "model": sent["model"],
            "choices": choices,
            "usage": usage,
        }
    )


def _responses(sent, turn, calls):
    part = {"type": "output_text", "text": turn.text, "annotations": []}
    if turn.ending == "refused":
        part = {"type": "refusal", "refusal": turn.text}
    said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}
    output = (
        [said] * bool(turn.text)
        + turn.items
        + [
            {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": json.dumps(arguments)}
            for id, name, arguments in calls
        ]
    )
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": 120}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    response = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": sent["model"],
        "status": "completed",
        "output": output,
        "usage": usage,
    }
    if turn.ending == "cut":
        response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if not sent.get("stream"):
        return Reply(response)
    items = [{"type": "response.output_item.done", "item": item} for item in output]
    return _events(
        [
            {"type": "response.created", "response": {"id": "resp_1"}},
            *items,
            {"type": f"response.{response['status']}", "response": response},
        ]
    )


def _messages(sent, turn, calls):
    blocks = [{"type": "text", "text": turn.text}] * bool(turn.text)
    blocks += [{"type": "tool_use", "id": id, "name": name, "input": arguments} for id, name, arguments in calls]
    reason = {"cut": "max_tokens", "refused": "refusal"}.get(turn.ending, "tool_use" if calls else "end_turn")
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": sent["model"],
        "content": [],
        "usage": usage,
    }
    if not sent.get("stream"):
        return Reply(message | {"content": blocks, "stop_reason": reason})
    events = [{"type": "message_start", "message": message}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = (
                block | {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    return _events(
        [*events, {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}, {"type": "message_stop"}]
    )


def _gemini(sent, turn, calls):
    parts = [{"text": turn.text}] * bool(turn.text)
    parts += [{"functionCall": {"name": name, "args": arguments}} for _, name, arguments in calls]
    reason = {"cut": "MAX_TOKENS", "refused": "SAFETY"}.get(turn.ending, "STOP")
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": 120}
    candidates = [{"content": {"role": "model", "parts": parts}, "finishReason": reason}]
    return Reply({"candidates": candidates, "usageMetadata": usage, "modelVersion": "gemini-3.5-flash-lite"})


def use_model(project, entry, **config):
    """Make it the default, in the user's config."""
    project.configure(json.dumps({"models": {"default": entry}, **config}))


def one(kind, /, **keys):
    """A workflow whose only step, `it`, is of this type."""
    return json.dumps({"description": "Asks a model.", "steps": [{"id": "it", "type": kind, "prompt": "Go.", **keys}]})


def as_person(project, waiting, **answer):
    """Answers the run's wait in the host's dialog, and gives the next reply."""
    with project.in_process(elicitation_callback=Person("accept", answer)) as session:
        return session.call("workflow_answer", run=waiting["run"])
