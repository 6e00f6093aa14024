"""Between the SDK's types and the ones that steps see."""

from mcp import types

from flowtool.errors import FlowError
from flowtool.step.tools import ToolInfo, ToolReply
from flowtool.values import Json


def tool_info(server: str, tool: types.Tool) -> ToolInfo:
    hints = tool.annotations
    return ToolInfo(
        name=f"{server}.{tool.name}",
        description=tool.description or "",
        input_schema=tool.input_schema,
        output_schema=tool.output_schema,
        idempotent=bool(hints and (hints.read_only_hint or hints.idempotent_hint)),
    )


def tool_reply(result: types.CallToolResult | types.InputRequiredResult) -> ToolReply:
    if isinstance(result, types.CallToolResult):
        content = [block.model_dump(by_alias=True, exclude_none=True) for block in result.content]
        return ToolReply(content, result.structured_content, result.is_error)
    questions = {}
    for key, request in (result.input_requests or {}).items():
        if not isinstance(request, types.ElicitRequest):
            raise FlowError("tool_error", f"the tool needs {request.method}, which flowtool does not offer")
        questions[key] = question(request.params)
    return ToolReply(needs_input={"questions": questions, "state": result.request_state})


def question(params: types.ElicitRequestParams) -> dict[str, Json]:
    """The message and schema to ask with. Null is a valid answer too: it declines."""
    if isinstance(params, types.ElicitRequestURLParams):
        message = f"{params.message}\nOpen {params.url} and then answer {{}}."
        return {"message": message, "schema": {"type": ["object", "null"], "maxProperties": 0}}
    return {"message": params.message, "schema": {**params.requested_schema, "type": ["object", "null"]}}


def elicit_result(answer: Json) -> types.ElicitResult:
    if answer is None:
        return types.ElicitResult(action="decline")
    return types.ElicitResult(action="accept", content=answer)


def progress_line(progress: float, total: float | None, message: str | None) -> str:
    return message or (f"{progress:g} of {total:g}" if total else f"{progress:g}")
