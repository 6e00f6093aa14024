"""A conversation's messages: as a transcript, and cut down when they grow long."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai import messages as kinds
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, UserPromptPart

from flowtool.step import Json, as_text, clip

_DIGEST = "Earlier turns were removed to save room. In outline, oldest first:\n"
_LINE_LENGTH = 200


def transcript(messages: Sequence[ModelMessage]) -> list[dict[str, Json]]:
    """In plain `str`, where the library has subclasses of its own."""
    entries: list[dict[str, Json]] = []
    for part in (part for message in messages for part in message.parts):
        match part:
            case kinds.UserPromptPart(content) | kinds.SystemPromptPart(content):
                text = str(content) if isinstance(content, str) else "".join(map(_text, content))
                entries.append({"role": "user", "text": text})
            case kinds.RetryFeedbackPart():
                entries.append({"role": "user", "text": str(part.model_response())})
            case kinds.TextPart():
                entries.append({"role": "model", "text": part.content})
            case kinds.ToolCallPart():
                entries.append({"role": "model", "tool": part.tool_name, "arguments": part.args_as_dict()})
            case kinds.ToolReturnPart():
                entries.append({"role": "tool", "tool": part.tool_name, "text": str(part.model_response_str())})
    return entries


def size(messages: Sequence[ModelMessage]) -> int:
    return len(as_text(transcript(messages)).encode())


def compacted(history: list[ModelMessage], room: int) -> list[ModelMessage]:
    """The task, an outline of the oldest exchanges, and the latest as they were, in about `room` bytes.

    No model writes the outline, so it costs nothing, and it keeps the names by which results can be read again.
    """
    starts = [index for index, each in enumerate(history) if isinstance(each, ModelResponse)]
    if len(starts) < 2:
        return history
    kept = next((start for start in starts[1:] if size(history[start:]) <= room * 3 // 4), starts[-1])
    first = history[0]
    assert isinstance(first, ModelRequest)
    task, *earlier = first.parts
    lines = [line for each in transcript([replace(first, parts=earlier)]) for line in each["text"].splitlines()[1:]]
    lines += map(_outline, transcript(history[1:kept]))
    digest = "\n".join(lines[-max(room // 4 // _LINE_LENGTH, 10) :])
    return [replace(first, parts=[task, UserPromptPart(_DIGEST + digest)]), *history[kept:]]


def _outline(entry: dict[str, Json]) -> str:
    who = {"user": "user:", "model": "you:", "tool": "result:"}[entry["role"]]
    what = f"{entry['tool']} {as_text(entry['arguments'])}" if "arguments" in entry else entry["text"]
    return clip(" ".join([who, *what[:1000].split()]), _LINE_LENGTH)


def _text(content: object) -> str:
    return str(getattr(content, "content", content))
