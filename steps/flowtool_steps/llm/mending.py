"""Puts an odd reply into a shape from which the conversation can go on."""

import json
from dataclasses import replace
from uuid import uuid4

from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models import ModelRequestParameters

from flowtool.step import Json


def mended(response: ModelResponse, offered: ModelRequestParameters) -> ModelResponse:
    tools = {each.name for each in offered.function_tools}
    answers = {each.name for each in offered.output_tools}
    has_calls = any(isinstance(part, ToolCallPart) and part.tool_name not in answers for part in response.parts)
    parts: list[ModelResponsePart] = []
    ids: set[str] = set()
    for part in response.parts:
        if isinstance(part, TextPart | ThinkingPart):
            part = replace(part, content=_encodable(part.content))
        elif isinstance(part, ToolCallPart):
            if has_calls and part.tool_name in answers:  # the calls come first, and it answers when it has seen them
                continue
            part = _call(part, is_repeated=part.tool_call_id in ids, is_tool=part.tool_name in tools)
            ids.add(part.tool_call_id)
        parts.append(part)
    return replace(response, parts=parts, provider_details=_encodable(response.provider_details))


def _call(call: ToolCallPart, *, is_repeated: bool, is_tool: bool) -> ToolCallPart:
    is_empty = isinstance(call.args, str) and call.args.strip() in ("", "null")
    call = replace(
        call,
        tool_name=_encodable(call.tool_name),
        args={} if is_empty else _encodable(call.args),
        tool_call_id=f"call_{uuid4().hex}" if is_repeated else _encodable(call.tool_call_id),
    )
    # What does not parse becomes `{INVALID_JSON: text}`, for the agent to refuse.
    return replace(call, args=call.args_as_dict()) if is_tool and "INVALID_JSON" in call.args_as_dict() else call


def _encodable(value: Json) -> Json:
    """JSON can spell half of a surrogate pair, and UTF-8 can't."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value if whole == text else json.loads(whole)
